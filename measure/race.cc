#include "measure/race.h"

#include "measure/machine.h"

namespace tunefarm::measure {
namespace {

/// Whether a race has enough pairs of samples, given the candidate's time over the holder's in
/// each.
bool is_decided(const std::vector<double>& ratios, bool confirm, Seconds elapsed) {
  const std::size_t pairs = ratios.size();
  if (confirm) {
    return pairs >= 32 || (pairs >= 12 && elapsed > Seconds(0.1)) ||
           (pairs >= 5 && median(ratios) >= 1);
  }
  const double closest = std::ranges::min(ratios);
  return closest > 1.25 || (pairs >= 2 && closest > 1) || pairs >= 3;
}

}  // namespace

bool race(const Timer& candidate, const Timer& holder, bool confirm, wire::Result& result,
          const std::function<void()>& check) {
  const auto started = Clock::now();
  std::vector<double> ratios;
  bool holder_first = true;
  do {
    const double first = (holder_first ? holder : candidate)().count();
    const double second = (holder_first ? candidate : holder)().count();
    result.add_samples_ms(holder_first ? second : first);
    result.add_holder_samples_ms(holder_first ? first : second);
    ratios.push_back(holder_first ? second / first : first / second);
    if (ratios.size() == 1) {
      check();
    }
    holder_first = !holder_first;
  } while (!is_decided(ratios, confirm, Clock::now() - started));
  return median(ratios) < 1;
}

wire::Result current_failure() {
  try {
    throw;
  } catch (const WrongOutput& error) {
    return failure(wire::WRONG, error.what());
  } catch (const InputError& error) {
    return failure(wire::ILLEGAL, error.what());
  } catch (const std::bad_alloc&) {
    return failure(wire::CRASHED, "it needs more memory than the worker's --memory-limit");
  } catch (const std::exception& error) {
    return failure(wire::CRASHED, error.what());
  }
}

}  // namespace tunefarm::measure
