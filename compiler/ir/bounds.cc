#include "compiler/ir/bounds.h"

#include <algorithm>
#include <ranges>

#include "compiler/ir/affine.h"
#include "compiler/ir/text.h"
#include "support/text.h"

namespace tunefarm {
namespace {

/// Shows that one index is in bounds, by cutting the box of its variables into pieces on which
/// ranges alone can tell.
class Prover {
 public:
  /// `guards` hold wherever the index is used.
  Prover(const Task& task, const Stage& stage, const Expr& index, Expr extent,
         const std::vector<Expr>& guards)
      : sizes_(task.sizes), box_(ranges_of(task.sizes, stage)), extent_(std::move(extent)) {
    index_ = without_data(index);
    add_variables(index_ + extent_);
    for (const Expr& guard : guards) {
      const Expr plain = without_data(guard);
      const auto is_used = [&](const std::string& name) { return uses_variable(plain, name); };
      if (std::ranges::any_of(variables_, is_used)) {
        guards_.push_back(plain);
      }
    }
    add_variables(all_of(guards_));
    for (const Axis& axis : stage.all_axes()) {
      if (variables_.contains(axis.name)) {
        axes_.push_back(axis);
        add_variables(axis.extent);
      }
    }
  }

  std::optional<std::string> objection() { return is_plainly_inside() ? std::nullopt : look(box_); }

 private:
  void add_variables(const Expr& expr) {
    visit(expr, [&](const Expr& node) {
      if (node.op() == Op::variable) {
        variables_.insert(node.name());
      }
    });
  }

  /// Puts a variable in the place of each part that index arithmetic cannot see into.
  Expr without_data(const Expr& expr) {
    constexpr std::int64_t kFar = std::int64_t{1} << 40;
    const bool is_opaque = expr.op() == Op::read || expr.op() == Op::cast ||
                           (expr.op() == Op::select && expr.reads_memory());
    if (!is_opaque || expr.type() != Type::int64) {
      return is_opaque ? expr : map_operands(expr, [&](const Expr& e) { return without_data(e); });
    }
    const Type type =
        expr.op() == Op::cast && !is_float(expr[0].type()) ? expr[0].type() : expr.type();
    box_[to_text(expr)] = {std::max(lowest(type), -kFar), std::min(highest(type), kFar)};
    return variable(to_text(expr));
  }

  /// With each axis at its worst end, symbolic extents cancel.
  bool is_plainly_inside() const {
    const auto is_never_negative = [&](Expr room) {
      for (const Axis& axis : axes_) {
        if (const auto stride = stride_in(affine_form(room, box_), axis.name)) {
          room = substitute(room, {{axis.name, *stride < 0 ? axis.extent - 1 : Expr(0)}});
        }
      }
      return range_of(simplify(room, box_), box_).low >= 0;
    };
    return is_never_negative(index_) && is_never_negative(extent_ - 1 - index_);
  }

  std::optional<std::string> look(Ranges box) {
    for (const Axis& axis : axes_) {
      Range& range = box.at(axis.name);
      range.high = std::min(range.high, range_of(axis.extent, box).high - 1);
      if (range.low > range.high) {
        return std::nullopt;
      }
    }
    const Expr index = simplify(index_, box);
    if (simplify(all_of({less(-1, index), less(index, extent_)}), box).constant() == 1 ||
        simplify(all_of(guards_), box).constant() == 0) {
      return std::nullopt;
    }
    if (variables_.empty()) {
      return fmt::format("reads index {} of an axis of {}", to_text(index), to_text(extent_));
    }
    const std::string& cut =
        *std::ranges::max_element(variables_, {}, [&](const std::string& name) {
          const std::int64_t width = box.at(name).high - box.at(name).low;
          return std::pair(width > 0 && std::ranges::count(sizes_, name, &Size::name) > 0, width);
        });
    const Range whole = box.at(cut);
    if (whole.low == whole.high) {
      return fmt::format("can read index {} of an axis of {}, where {}", to_text(index),
                         to_text(simplify(extent_, box)),
                         join(variables_, ", ", [&](const std::string& name) {
                           return fmt::format("{} = {}", name, box.at(name).low);
                         }));
    }
    if (--patience_ < 0) {
      return "cannot be shown to stay in bounds";
    }
    const std::int64_t middle = whole.low + (whole.high - whole.low) / 2;
    box[cut] = {whole.low, middle};
    if (auto found = look(box)) {
      return found;
    }
    box[cut] = {middle + 1, whole.high};
    return look(std::move(box));
  }

  const std::vector<Size>& sizes_;
  Ranges box_;
  Expr index_;
  Expr extent_;
  std::vector<Expr> guards_;
  std::vector<Axis> axes_;
  std::set<std::string> variables_;
  int patience_ = 100'000;
};

/// Adds what is known where `condition` is `value`, in pieces.
void assume(const Expr& condition, bool value, std::vector<Expr>& guards) {
  if (condition.op() == (value ? Op::logical_and : Op::logical_or)) {
    assume(condition[0], value, guards);
    assume(condition[1], value, guards);
  } else if (condition.op() == Op::equal && condition[1] == integer_literal(Type::boolean, 0)) {
    assume(condition[0], !value, guards);
  } else {
    const Expr no = integer_literal(Type::boolean, 0);
    guards.push_back(value ? condition : select(condition, no, all_of({})));
  }
}

std::optional<StrayRead> find_in(const Task& task, const Stage& stage, const Expr& expr,
                                 const std::vector<Expr>& guards) {
  for (std::size_t i = 0; i < expr.operands().size(); ++i) {
    std::vector<Expr> known = guards;
    if (expr.op() == Op::select && i > 0) {
      assume(expr[0], i == 1, known);
    }
    if (auto found = expr[i].reads_memory() ? find_in(task, stage, expr[i], known) : std::nullopt) {
      return found;
    }
    if (expr.op() != Op::read) {
      continue;
    }
    const Expr extent = find_tensor(task, expr.name())->shape[i];
    if (const auto objection = Prover(task, stage, expr[i], extent, guards).objection()) {
      return StrayRead{stage.name, expr, fmt::format("{} {}", to_text(expr), *objection)};
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<StrayRead> find_stray_read(const Task& task) {
  for (const Stage& stage : task.stages) {
    if (auto found = find_in(task, stage, stage.body, {})) {
      return found;
    }
  }
  return std::nullopt;
}

}  // namespace tunefarm
