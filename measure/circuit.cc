#include "measure/circuit.h"

#include <cmath>
#include <ranges>

#include "compiler/ir/sizes.h"
#include "measure/inputs.h"
#include "support/text.h"

namespace tunefarm::measure {

Circuit::Circuit(const Task& task, Machine& machine)
    : task_(task), machine_(machine), constants_(seeded_inputs(task, &Input::constant)) {
  std::ranges::for_each(constants_, &Buffer::seal);
  const std::vector<SizeValues> points = timing_sizes(task);
  for (const SizeValues& sizes : points) {
    benches_.emplace_back(at_sizes(task, sizes), constants_, machine,
                          Oracle::kTerms / std::ssize(points));
  }
}

std::unique_ptr<LoadedKernel> Circuit::load(const std::string& artifact) {
  std::unique_ptr<LoadedKernel> kernel = benches_.front().load(artifact);
  for (Bench& bench : benches_ | std::views::drop(1)) {
    bench.check(*kernel);
  }
  return kernel;
}

Milliseconds Circuit::time(const LoadedKernel& kernel, bool cold_weights) {
  double product = 1;
  for (Bench& bench : benches_) {
    product *= bench.time(kernel, cold_weights).count();
  }
  return Milliseconds(std::pow(product, 1 / static_cast<double>(benches_.size())));
}

void Circuit::check_timed_outputs() {
  std::ranges::for_each(benches_, &Bench::check_timed_outputs);
}

std::int64_t Circuit::bytes() const {
  std::int64_t bytes = 0;
  for (const Buffer& constant : constants_) {
    bytes += constant.size();
  }
  for (const Bench& bench : benches_) {
    bytes += bench.bytes();
  }
  return bytes;
}

void Circuit::check_across_sizes(const LoadedKernel& kernel, const std::string& reference,
                                 Seconds patience) {
  const std::ptrdiff_t always = 3 + std::ssize(task_.sizes);
  if (task_.sizes.empty()) {
    return;
  }
  const auto standard = reference.empty() ? nullptr : benches_.front().load(reference);
  const auto started = Clock::now();
  int checked = 0;
  for (const SizeValues& sizes : checking_sizes(task_)) {
    if (checked++ >= always && Clock::now() - started > patience) {
      return;
    }
    try {
      Bench bench(at_sizes(task_, sizes), constants_, machine_, 0);
      if (standard) {
        bench.check(*standard);
      }
      bench.check(kernel);
    } catch (const WrongOutput& error) {
      throw WrongOutput("at the sizes {}, {}", bracketed(sizes), error.what());
    }
  }
}

}  // namespace tunefarm::measure
