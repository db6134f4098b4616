#include "coordinator/timing.h"

#include <fmt/core.h>

#include <cmath>

namespace tunefarm::coordinator {
namespace {

/// Twenty times the best core's peak: matrix units and Winograd beat the nominal figure.
constexpr double kMostFlopsPerMillisecond = 5e9;
constexpr double kShortestCallMilliseconds = 1e-6;

std::vector<double> ratios_of(const wire::Result& result) {
  std::vector<double> ratios(result.samples_ms().size());
  std::ranges::transform(result.samples_ms(), result.holder_samples_ms(), ratios.begin(),
                         std::divides());
  return ratios;
}

}  // namespace

wire::Result vet(wire::Result result, const Plausibility& limits) {
  if (result.outcome() != wire::OK) {
    return result;
  }
  if (result.samples_ms().empty() ||
      result.holder_samples_ms().size() != (limits.has_holder ? result.samples_ms().size() : 0)) {
    return failure(wire::WRONG, "the worker's samples are incomplete");
  }
  const double least =
      std::max(limits.flops / limits.threads / kMostFlopsPerMillisecond, kShortestCallMilliseconds);
  for (const auto* samples : {&result.samples_ms(), &result.holder_samples_ms()}) {
    for (const double sample : *samples) {
      if (std::isnan(sample) || sample < least || Milliseconds(sample) > limits.timeout) {
        return failure(wire::WRONG,
                       fmt::format("the worker reported an impossible time of {} ms", sample));
      }
    }
  }
  return result;
}

Milliseconds median_time(const wire::Result& result) {
  return Milliseconds(median(std::vector(result.samples_ms().begin(), result.samples_ms().end())));
}

double versus_holder(const wire::Result& result) {
  return median(ratios_of(result));
}

bool is_confirmed_win(const wire::Result& result) {
  const std::vector<double> ratios = ratios_of(result);
  const auto pairs = static_cast<double>(ratios.size());
  const auto wins =
      static_cast<double>(std::ranges::count_if(ratios, [](double r) { return r < 1; }));
  // A sign test: two standard deviations above what a coin would give.
  return median(ratios) <= kWinningRatio && wins >= pairs / 2 + std::sqrt(pairs);
}

}  // namespace tunefarm::coordinator
