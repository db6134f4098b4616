#include "measure/oracle.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <random>

#include "compiler/ir/links.h"
#include "support/basics.h"
#include "support/text.h"

namespace tunefarm::measure {
namespace {

/// Past this many differences from the default schedule, it is not rounding.
constexpr int kMostAppeals = 256;

/// The largest noise among the samples, but for outliers such as those that a mask makes huge.
double usual_noise(const std::vector<std::pair<std::int64_t, Value>>& samples) {
  std::vector<double> noises;
  for (const auto& [position, truth] : samples) {
    if (truth.noise > 0 && std::isfinite(truth.noise)) {
      noises.push_back(truth.noise);
    }
  }
  std::ranges::sort(noises);
  return noises.empty() ? 0
                        : *(std::ranges::upper_bound(noises, 1000 * noises[noises.size() / 8]) - 1);
}

std::int64_t longest_reduction(const Task& task) {
  std::int64_t longest = 1;
  for (const Stage& stage : task.stages) {
    longest = std::max(longest, most_points(stage.reduction_axes, ranges_of(task.sizes)));
  }
  return longest;
}

/// The terms that one result of a chain takes, if it shares none with an earlier one. Those of the
/// middle links count only through the first link's, since a row of them is computed once.
double terms_behind(const std::vector<Task>& links) {
  return real(longest_reduction(links.front())) * real(longest_reduction(links.back())) *
         (links.size() > 2 ? std::min(real(longest_reduction(links[1])), 4.0) : 1);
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

/// The results of one row of a chain share most of their terms, so a few rows are taken at length.
std::set<std::int64_t> sample_rows(std::vector<std::int64_t> shape, std::int64_t elements,
                                   std::int64_t rows) {
  constexpr std::int64_t kMostInRow = 48;
  const std::int64_t length = std::exchange(shape.back(), 1);
  std::set<std::int64_t> positions;
  for (const std::int64_t row : sample_positions(shape, elements / length, rows)) {
    for (const std::int64_t column : sample_positions({length}, length, kMostInRow)) {
      positions.insert(row * length + column);
    }
  }
  return positions;
}

}  // namespace

Oracle::Oracle(const Task& task, const std::string& output, Interpreter& interpreter,
               std::int64_t terms, Look look)
    : is_glance_(look == Look::glance),
      tensor_(find_stage(task, output)->tensor()),
      shape_(interpreter.shape(output)),
      elements_(most_elements({shape_.begin(), shape_.end()}, {})) {
  const std::int64_t depth = longest_reduction(task);
  const std::int64_t count = is_glance_ ? std::min<std::int64_t>(terms / depth, 128)
                                        : std::clamp<std::int64_t>(terms / depth, 64, 4096);
  const std::vector<Task> links = links_of(task);
  const double rows =
      std::clamp(real(terms) / terms_behind(links), is_glance_ ? 0.0 : 8.0, real(count));
  for (const std::int64_t position : links.size() > 1 && !shape_.empty() && elements_ > count
                                         ? sample_rows(shape_, elements_, std::llround(rows))
                                         : sample_positions(shape_, elements_, count)) {
    samples_.emplace_back(position, interpreter.at(output, position));
  }
  absolute_tolerance_ = std::max(absolute_tolerance_, kNoiseMargin * usual_noise(samples_));
  relative_tolerance_ = 4 * kRounding * std::sqrt(depth);
}

bool Oracle::close_enough(double actual, double expected) const {
  if (const auto single = static_cast<float>(expected); !std::isfinite(single)) {
    return actual == single || (std::isnan(actual) && std::isnan(expected));
  }
  return std::abs(actual - expected) <=
         absolute_tolerance_ + relative_tolerance_ * std::abs(expected);
}

bool Oracle::could_be(const Value& actual, const Value& truth) const {
  const double reach = kNoiseMargin * truth.noise;
  if (!is_float(tensor_.type)) {
    return actual.integer == truth.integer ||
           (reach >= 1 && std::abs(real(actual.integer) - real(truth.integer)) <= reach);
  }
  return std::isinf(reach) || close_enough(actual.real, truth.real) ||
         std::abs(actual.real - truth.real) <= reach;
}

std::int64_t Oracle::next_difference(const std::byte* actual, std::int64_t from) const {
  if (tensor_.type == Type::float32) {
    const auto* found = reinterpret_cast<const float*>(actual);
    const auto* expected = reinterpret_cast<const float*>(accepted_.data());
    while (from < elements_ && close_enough(found[from], expected[from])) {
      ++from;
    }
    return from;
  }
  const std::int64_t bytes = bytes_of(tensor_.type);
  for (;; ++from) {
    const auto rest = accepted_.begin() + from * bytes;
    from += (std::mismatch(rest, accepted_.end(), actual + from * bytes).first - rest) / bytes;
    if (from == elements_ || !could_be(load_value(tensor_.type, actual, from),
                                       load_value(tensor_.type, accepted_.data(), from))) {
      return from;
    }
  }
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

std::optional<std::string> Oracle::find_unwritten(const std::byte* actual,
                                                  Interpreter& interpreter) const {
  constexpr int kMostNans = 4;  // A task may have many by right.
  const auto* values = reinterpret_cast<const float*>(actual);
  int nans = 0;
  for (std::int64_t at = 0; tensor_.type == Type::float32 && at < elements_ && nans < kMostNans;
       ++at) {
    if (std::isnan(values[at])) {
      ++nans;
      const Value value = load_value(tensor_.type, actual, at);
      if (const Value truth = interpreter.at(tensor_.name, at); !could_be(value, truth)) {
        return complain(at, value, truth, "the interpreter");
      }
    }
  }
  return std::nullopt;
}

std::optional<std::string> Oracle::check(const std::byte* actual, Interpreter& interpreter) {
  for (const auto& [position, truth] : samples_) {
    if (const Value value = load_value(tensor_.type, actual, position); !could_be(value, truth)) {
      return complain(position, value, truth, "the interpreter");
    }
  }
  if (is_glance_) {
    return find_unwritten(actual, interpreter);
  }
  if (accepted_.empty()) {
    accepted_.assign(actual, actual + elements_ * bytes_of(tensor_.type));
    return std::nullopt;
  }
  int appeals = 0;
  for (std::int64_t at = next_difference(actual, 0); at < elements_;
       at = next_difference(actual, at + 1)) {
    const Value value = load_value(tensor_.type, actual, at);
    if (++appeals > kMostAppeals || !could_be(value, interpreter.at(tensor_.name, at))) {
      return complain(at, value, load_value(tensor_.type, accepted_.data(), at),
                      "the default schedule");
    }
  }
  return std::nullopt;
}

}  // namespace tunefarm::measure
