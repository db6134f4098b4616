#include "compiler/onnx/size_table.h"

#include <algorithm>

#include "compiler/ir/text.h"
#include "support/basics.h"
#include "support/text.h"

namespace tunefarm::importer {

Expr SizeTable::next() const {
  return variable(fmt::format("s{}", sizes_.size()));
}

Expr SizeTable::add(const Expr& shown, Range range, std::optional<Range> usual, bool guess) {
  Expr size = next();
  module_.size_names.emplace(size.name(), shown);
  sizes_.push_back({size.name(), range, usual});
  narrow(size.name(), range);
  if (guess) {
    guessed_.insert(size.name());
  }
  return size;
}

Expr SizeTable::add_computed(const std::string& role, const std::string& origin, const Shape& like,
                             Range limits) {
  constexpr std::int64_t kUsualHigh = 512;
  Range range = like.empty() ? limits : Range{limits.high, limits.low};
  std::int64_t usual_high = like.empty() ? kUsualHigh : 1;
  for (const Expr& extent : like) {
    const Range own = range_of(extent, ranges_);
    range = {std::min(range.low, std::max(own.low, limits.low)),
             std::max(range.high, std::min(own.high, limits.high))};
    const std::int64_t high = range_of(extent, usual_).high;
    usual_high = std::max(usual_high, high > kMaxElements ? kUsualHigh : high);
  }
  range.high = std::max(range.high, range.low + 1);
  module_.size_origins.emplace(next().name(), origin);
  return add(variable(fmt::format("{}{}", role, sizes_.size())), range, Range{1, usual_high}, true);
}

std::vector<Size*> SizeTable::used_by(const Expr& expr) const {
  std::vector<Size*> used;
  visit(expr, [&](const Expr& node) {
    if (node.op() == Op::variable && ranges_.contains(node.name())) {
      used.push_back(&sizes_[std::stoul(node.name().substr(1))]);
    }
  });
  return used;
}

bool SizeTable::is_computed(const Expr& extent) const {
  return std::ranges::any_of(
      used_by(extent), [&](const Size* size) { return module_.size_origins.contains(size->name); });
}

bool SizeTable::is_newer(const Expr& extent, std::size_t count) const {
  return std::ranges::any_of(used_by(extent),
                             [&](const Size* size) { return size >= sizes_.data() + count; });
}

void SizeTable::narrow(const std::string& size, Range range) {
  Size& own = *std::ranges::find(sizes_, size, &Size::name);
  own = {size, range, own.usual ? std::optional(own.within(range).mostly()) : std::nullopt};
  ranges_[size] = range;
  usual_[size] = own.mostly();
}

void SizeTable::narrow_until(const Expr& expr, const std::function<bool(const Ranges&)>& holds) {
  const std::vector<Size*> used = used_by(expr);
  const auto slack = [](const Size* size) {
    return real(size->range.high) / real(size->mostly().high + 1);
  };
  if (used.empty() || holds(ranges_) || !holds(usual_)) {
    return;
  }
  while (!holds(ranges_)) {
    const Size& widest = *std::ranges::max(used, {}, slack);
    if (widest.range.high == widest.mostly().high) {
      return;
    }
    narrow(widest.name,
           {widest.range.low, std::max((widest.range.high + 1) / 2, widest.mostly().high)});
  }
}

void SizeTable::make_room(const Shape& shape) {
  constexpr std::int64_t kQuickToCheck = 1 << 26;
  const Expr all(Expr::Node{.operands = shape});
  std::vector<Size*> guesses = used_by(all);
  std::erase_if(guesses, [&](const Size* size) { return !guessed_.contains(size->name); });
  const auto room = [](const Size* size) {
    return size->mostly().high / std::max<std::int64_t>(size->mostly().low, 2);
  };
  while (!guesses.empty() && most_elements(shape, usual_) > kQuickToCheck) {
    Size& widest = *std::ranges::max(guesses, {}, room);
    if (room(&widest) < 2) {
      break;
    }
    widest.usual = usual_[widest.name] = {widest.mostly().low, widest.mostly().high / 2};
  }
  narrow_until(
      all, [&](const Ranges& ranges) { return most_elements(shape, ranges) <= kMaxOpenElements; });
}

std::string SizeTable::text(const Expr& extent) const {
  return to_text(substitute(extent, module_.size_names));
}

std::string SizeTable::text(const Shape& shape) const {
  return "[" + join(shape, ", ", [&](const Expr& extent) { return text(extent); }) + "]";
}

}  // namespace tunefarm::importer
