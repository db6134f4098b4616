#include "compiler/onnx/relations.h"

#include <algorithm>
#include <numeric>
#include <ranges>

#include "compiler/ir/affine.h"
#include "support/advice.h"
#include "support/basics.h"
#include "support/text.h"

namespace tunefarm::importer {

std::optional<Solutions> solve(const Expr& gap, const std::string& size, Range range,
                               bool (*may_hold)(Range gap)) {
  constexpr std::int64_t kTried = 1 << 12;
  const auto holds_in = [&](Range part) { return may_hold(range_of(gap, {{size, part}})); };
  const std::int64_t first = *std::ranges::partition_point(
      std::views::iota(range.low, range.high),
      [&](std::int64_t last) { return !holds_in({range.low, last}); });
  Integers found = axes_between(first, std::min(first + kTried, range.high + 1));
  const std::int64_t last_tried = found.back();
  const Integers gaps = values_at(gap, found);
  std::erase_if(found,
                [&](std::int64_t at) { return !may_hold({gaps[at - first], gaps[at - first]}); });
  if (found.empty()) {
    return std::nullopt;
  }
  const std::int64_t step = found.size() > 1 ? found[1] - found[0] : 1;
  if (std::ranges::adjacent_find(
          found, [&](std::int64_t a, std::int64_t b) { return b - a != step; }) != found.end()) {
    return std::nullopt;
  }
  const std::int64_t most_steps =
      found.back() + step > last_tried ? (range.high - found.back()) / step : 0;
  const auto steps = *std::ranges::partition_point(
      std::views::iota(std::int64_t{0}, most_steps), [&](std::int64_t taken) {
        const std::int64_t next = found.back() + (taken + 1) * step;
        return holds_in({next, next});
      });
  return Solutions{{found.front(), found.back() + steps * step}, step};
}

Expr Relations::value(std::size_t axis) {
  return variable(fmt::format("a{}", axis));
}

Shape Relations::declare(SizeTable& sizes) {
  owners_.clear();
  Bindings values;
  for (std::size_t number = 0; number < axes.size(); ++number) {
    const Axis& axis = axes[number];
    const auto [low, high] = axis.range;
    if (axis.tie || low == high) {
      values.emplace(value(number).name(), axis.tie.value_or(low));
      continue;
    }
    const std::int64_t offset = low % axis.step;
    const auto in_steps = [&](Range range) {
      return Range{range.low / axis.step, range.high / axis.step};
    };
    std::optional<Range> usual = axis.usual;
    if (constexpr std::int64_t kLong = 128; usual && axis.is_guessed && low > kLong) {
      usual = {low, low * kLong};  // Such as the samples of a recording.
    }
    const Expr size = sizes.add(
        simplify((variable(printable(axis.name)) - offset) / axis.step, {}), in_steps(axis.range),
        usual ? std::optional(in_steps(*usual)) : std::nullopt, axis.is_guessed);
    owners_.emplace(size.name(), number);
    values.emplace(value(number).name(), size * axis.step + offset);
  }
  Shape extents;
  for (std::size_t number = 0; number < axes.size(); ++number) {
    Expr extent = value(number);
    for (Expr before = 0; extent != before;) {  // A tie may name an axis that was tied later.
      before = std::exchange(extent, substitute(extent, values));
    }
    extents.push_back(sizes.canonical(extent));
  }
  return extents;
}

std::vector<std::string> Relations::sizes_of(const Expr& expr) const {
  std::set<std::string> names;
  visit(expr, [&](const Expr& node) {
    if (node.op() == Op::variable) {
      names.insert(node.name());
    }
  });
  const bool are_ours =
      std::ranges::all_of(names, [&](const std::string& name) { return owners_.contains(name); });
  return are_ours ? std::vector(names.begin(), names.end()) : std::vector<std::string>();
}

Expr Relations::in_values(const Expr& expr) const {
  Bindings sizes;
  for (const auto& [size, axis] : owners_) {
    sizes.emplace(size, value(axis) / axes[axis].step);
  }
  return substitute(expr, sizes);
}

void Relations::tie(std::size_t axis, const Expr& extent) {
  Axis& tied = axes[axis];
  tied.tie = in_values(extent);
  if (const auto other = owners_.find(extent.name());
      other != owners_.end() && axes[other->second].is_guessed && !tied.is_guessed) {
    axes[other->second].usual = tied.usual.value_or(tied.range);
    axes[other->second].is_guessed = false;
  }
}

void Relations::narrow(const std::string& size, const Expr& gap, Test may_hold,
                       const SizeTable& sizes) {
  const Range all = sizes.ranges().at(size);
  const std::optional<Solutions> found = solve(gap, size, all, may_hold);
  if (!found || (found->range == all && found->step == 1)) {
    return;
  }
  Axis& axis = axes[owners_.at(size)];
  const std::int64_t offset = axis.range.low % axis.step;
  const Range range{found->range.low * axis.step + offset, found->range.high * axis.step + offset};
  const std::int64_t step = axis.step * found->step;
  if (const bool is_too_long = axis.range.high - range.high >= step;
      !axis.usual && (is_too_long || range.low - axis.range.low >= step)) {
    throw InputError(
        "it needs {} to be {}, but its range is {}..{}\ngive {}, or leave that out",
        printable(axis.name),
        is_too_long ? fmt::format("at most {}", range.high) : fmt::format("at least {}", range.low),
        axis.range.low, axis.range.high,
        advice::entry("dim", axis.name, fmt::format("{}..{}", range.low, range.high)));
  }
  axis.needs_low |= range.low > axis.range.low;
  axis.range = range;
  axis.step = step;
  throw Learned();
}

void Relations::tie_namesakes(const Expr& gap, SizeTable& sizes) {
  std::map<std::string, std::string> first_named;
  Bindings ties;
  std::vector<std::string> names = sizes_of(gap);
  std::ranges::sort(names, {}, [&](const std::string& size) { return owners_.at(size); });
  for (const std::string& size : names) {
    const std::string& first = first_named.emplace(axes[owners_.at(size)].name, size).first->second;
    const Axis& other = axes[owners_.at(first)];
    if (first != size && axes[owners_.at(size)].step == 1) {
      ties.emplace(size, simplify(variable(first) * other.step + other.range.low % other.step, {}));
    }
  }
  if (!ties.empty() && sizes.canonical(substitute(gap, ties)) == 0) {
    for (const auto& [size, extent] : ties) {
      tie(owners_.at(size), extent);
    }
    throw Learned();
  }
}

void Relations::make_zero(const Expr& gap, const SizeTable& sizes) {
  std::vector<std::string> names = sizes_of(gap);
  if (names.size() == 1) {
    narrow(names[0], gap, may_be_zero, sizes);
    return;
  }
  // The axes that the user has said least about go first.
  std::ranges::sort(names, std::greater(), [&](const std::string& size) {
    const Axis& axis = axes[owners_.at(size)];
    return std::tuple(axis.usual.has_value(), axis.is_guessed, owners_.at(size));
  });
  for (const std::string& size : names) {
    const Axis& axis = axes[owners_.at(size)];
    const std::int64_t stride = stride_in(affine_form(gap, sizes.ranges()), size).value_or(0);
    const Expr solution = simplify(variable(size) - gap * stride, sizes.ranges());
    if (std::abs(stride) == 1 && range_of(solution, sizes.ranges()).low >= 0) {
      tie(owners_.at(size), simplify(solution * axis.step + axis.range.low % axis.step, {}));
      throw Learned();
    }
  }
}

void Relations::make_natural(const Expr& gap, const SizeTable& sizes) {
  if (const std::vector<std::string> names = sizes_of(gap); names.size() == 1) {
    narrow(names[0], gap, may_be_natural, sizes);
  }
}

void Relations::allow_empty(const Expr& extent) {
  if (const auto owner = owners_.find(extent.name()); owner != owners_.end()) {
    if (Axis& axis = axes[owner->second];
        axis.usual && axis.range.low == 1 && axis.step == 1 && !axis.needs_low) {
      axis.range.low = 0;
      throw Learned();
    }
  }
}

}  // namespace tunefarm::importer
