#include "measure/oracle.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <random>

#include "support/text.h"

namespace tunefarm::measure {
namespace {

/// About 30 ms of the interpreter's time.
constexpr std::int64_t kTermsToEvaluate = 300'000;

/// How many times the estimated rounding noise an element may be off. One dropped term of a sum of
/// K is at least 0.25 / sqrt(K), and this allows about 2e-6 * sqrt(K): apart until K is 100,000.
constexpr double kSafety = 8;

std::int64_t longest_reduction(const Task& task) {
  std::int64_t longest = 1;
  for (const Stage& stage : task.stages) {
    longest = std::max(longest, most_points(stage.reduction_axes, ranges_of(task.sizes)));
  }
  return longest;
}

/// Each coordinate is often at an end of its axis, where tails and padding are.
std::set<std::int64_t> sample_positions(const std::vector<std::int64_t>& shape,
                                        std::int64_t elements, std::int64_t count) {
  std::set<std::int64_t> positions{0, elements - 1};
  std::mt19937_64 random(elements);
  for (std::int64_t sample = 0; sample < std::min(count, elements); ++sample) {
    std::int64_t position = 0;
    for (const std::int64_t extent : shape) {
      const std::uint64_t kind = random() % 4;
      const auto anywhere = static_cast<std::int64_t>(random() % extent);
      position = position * extent + (kind == 0 ? 0 : (kind == 1 ? extent - 1 : anywhere));
    }
    positions.insert(count >= elements ? sample : position);
  }
  return positions;
}

}  // namespace

Oracle::Oracle(const Task& task, const std::string& output, Interpreter& interpreter)
    : tensor_(find_stage(task, output)->tensor()),
      shape_(interpreter.shape(output)),
      elements_(most_elements({shape_.begin(), shape_.end()}, {})) {
  const std::int64_t terms = longest_reduction(task);
  const std::int64_t count = std::clamp<std::int64_t>(kTermsToEvaluate / terms, 64, 4096);
  for (const std::int64_t position : sample_positions(shape_, elements_, count)) {
    const Value truth = interpreter.at(output, position);
    samples_.emplace_back(position, truth);
    if (std::isfinite(truth.noise)) {
      absolute_tolerance_ = std::max(absolute_tolerance_, kSafety * truth.noise);
    }
  }
  relative_tolerance_ = 2 * std::numeric_limits<float>::epsilon() * std::sqrt(terms);
}

bool Oracle::close_enough(double actual, double expected) const {
  if (const auto single = static_cast<float>(expected); !std::isfinite(single)) {
    return actual == single || (std::isnan(actual) && std::isnan(expected));
  }
  return std::abs(actual - expected) <=
         absolute_tolerance_ + relative_tolerance_ * std::abs(expected);
}

std::optional<std::int64_t> Oracle::first_difference(const std::byte* actual) const {
  if (!is_float(tensor_.type)) {
    const auto differs = std::mismatch(accepted_.begin(), accepted_.end(), actual).first;
    return differs == accepted_.end()
               ? std::nullopt
               : std::optional((differs - accepted_.begin()) / bytes_of(tensor_.type));
  }
  const auto* found = reinterpret_cast<const float*>(actual);
  const auto* expected = reinterpret_cast<const float*>(accepted_.data());
  for (std::int64_t position = 0; position < elements_; ++position) {
    if (!close_enough(found[position], expected[position])) {
      return position;
    }
  }
  return std::nullopt;
}

std::string Oracle::complain(std::int64_t position, const Value& actual, const Value& expected,
                             const char* authority) const {
  std::vector<std::int64_t> point(shape_.size());
  for (std::size_t axis = shape_.size(); axis-- > 0; position /= shape_[axis]) {
    point[axis] = position % shape_[axis];
  }
  const auto show = [&](const Value& value) {
    return is_float(tensor_.type) ? fmt::format("{:.7g}", value.real)
                                  : std::to_string(value.integer);
  };
  return fmt::format("{}{} is {}, but {} gives {}", tensor_.name, bracketed(point), show(actual),
                     authority, show(expected));
}

std::optional<std::string> Oracle::check(const std::byte* actual) {
  for (const auto& [position, truth] : samples_) {
    const Value value = load_value(tensor_.type, actual, position);
    if (value.integer != truth.integer || !close_enough(value.real, truth.real)) {
      return complain(position, value, truth, "the interpreter");
    }
  }
  if (accepted_.empty()) {
    accepted_.assign(actual, actual + elements_ * bytes_of(tensor_.type));
  } else if (const auto position = first_difference(actual)) {
    return complain(*position, load_value(tensor_.type, actual, *position),
                    load_value(tensor_.type, accepted_.data(), *position), "the default schedule");
  }
  return std::nullopt;
}

}  // namespace tunefarm::measure
