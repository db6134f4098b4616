#include <algorithm>

#include "compiler/ir/bounds.h"

namespace tunefarm {
namespace {

class SelectMarker {
 public:
  SelectMarker(const Task& task, const Stage& stage)
      : task_(task), axes_(stage.all_axes()), ranges_(ranges_of(task.sizes, stage)) {}

  Expr mark(const Expr& expr) const {
    Expr marked = map_operands(expr, [&](const Expr& operand) { return mark(operand); });
    return expr.op() == Op::select && is_safe(marked[1]) && is_safe(marked[2]) ? eager(marked)
                                                                               : marked;
  }

 private:
  bool is_within(const Expr& index, const Expr& extent) const {
    const auto axis = std::ranges::find(axes_, index.name(), &Axis::name);
    const Range range = range_of(index, ranges_);
    return (index.op() == Op::variable && axis != axes_.end() && axis->extent == extent) ||
           (range.low >= 0 && range.high < range_of(extent, ranges_).low);
  }

  bool is_safe(const Expr& arm) const {
    return std::ranges::all_of(reads_in(arm), [&](const Expr& access) {
      const std::vector<Expr> shape = find_tensor(task_, access.name())->shape;
      return std::ranges::equal(
          access.operands(), shape,
          [&](const Expr& index, const Expr& extent) { return is_within(index, extent); });
    });
  }

  const Task& task_;
  std::vector<Axis> axes_;
  Ranges ranges_;
};

}  // namespace

Stage with_eager_selects(const Task& task, Stage stage) {
  stage.body = SelectMarker(task, stage).mark(stage.body);
  return stage;
}

}  // namespace tunefarm
