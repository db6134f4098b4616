#include "compiler/driver/extents.h"

#include <algorithm>

namespace tunefarm {

std::int64_t number_of(const std::string& size, const std::vector<Size>& sizes) {
  return std::ranges::find(sizes, size, &Size::name) - sizes.begin();
}

runtime::Extent extent_of(const Expr& expr, const std::vector<Size>& sizes) {
  using Kind = runtime::Extent::Kind;
  if (expr.operands().empty()) {
    return expr.constant() ? runtime::Extent{Kind::constant, expr.integer()}
                           : runtime::Extent{Kind::dimension, number_of(expr.name(), sizes)};
  }
  static const std::map<Op, Kind> kKinds{
      {Op::add, Kind::add}, {Op::sub, Kind::sub}, {Op::mul, Kind::mul}, {Op::div, Kind::div},
      {Op::mod, Kind::mod}, {Op::min, Kind::min}, {Op::max, Kind::max}};
  return {kKinds.at(expr.op()), 0, {extent_of(expr[0], sizes), extent_of(expr[1], sizes)}};
}

}  // namespace tunefarm
