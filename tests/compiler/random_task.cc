#include "tests/compiler/random_task.h"

#include <fmt/core.h>

#include "compiler/graph/rewrites.h"
#include "compiler/ir/affine.h"

namespace tunefarm {
namespace {

Expr element(const Tensor& tensor, const std::vector<Expr>& indices) {
  return read(tensor.name, tensor.type, indices);
}

class TaskInventor {
 public:
  TaskInventor(Dice& dice, std::int64_t largest)
      : dice_(dice),
        largest_(largest),
        type_(dice.one_in(4) ? dice.pick<Type>({Type::int32, Type::int8, Type::uint8, Type::int16,
                                                Type::int64, Type::float64})
                             : Type::float32) {}

  Task make() {
    std::vector<Expr> shape(dice_.between(1, 3));
    std::ranges::generate(shape, [&] { return extent(); });
    if (dice_.one_in(4)) {
      task_.sizes.push_back({"m", {1, largest_}});
      shape[dice_.between(0, std::ssize(shape) - 1)] = variable("m");
    }
    Tensor last = input(shape, false);
    using Maker = Stage (TaskInventor::*)(const Tensor&);
    const std::vector<Maker> makers{&TaskInventor::pointwise, &TaskInventor::pointwise,
                                    &TaskInventor::product,   &TaskInventor::product,
                                    &TaskInventor::stencil,   &TaskInventor::fold,
                                    &TaskInventor::transpose, &TaskInventor::reshape,
                                    &TaskInventor::centre,    &TaskInventor::choose};
    for (std::int64_t stages = dice_.between(1, 4); stages > 0; --stages) {
      last = add((this->*dice_.pick(makers))(last));
    }
    task_.outputs = {last.name};
    if (task_.stages.size() > 1 && dice_.one_in(8)) {
      task_.outputs.push_back(task_.stages[0].name);
    }
    validate(task_);
    return remove_unused(task_);
  }

 private:
  Expr extent() { return dice_.between(1, largest_); }

  Tensor input(const std::vector<Expr>& shape, bool may_be_constant) {
    const bool fixed =
        std::ranges::all_of(shape, [](const Expr& e) { return e.constant().has_value(); });
    task_.inputs.push_back({{fmt::format("x{}", task_.inputs.size()), type_, shape},
                            may_be_constant && fixed && !dice_.one_in(3)});
    return task_.inputs.back();
  }

  Tensor add(Stage stage) {
    stage.name += std::to_string(task_.stages.size());
    for (Axis& axis : stage.axes) {
      axis.extent = simplify(axis.extent, ranges_of(task_.sizes));
    }
    return task_.stages.emplace_back(std::move(stage)).tensor();
  }

  static std::vector<Axis> axes_of(const std::vector<Expr>& shape) {
    std::vector<Axis> axes;
    for (const Expr& size : shape) {
      axes.push_back({fmt::format("i{}", axes.size()), size});
    }
    return axes;
  }

  Stage pointwise(const Tensor& x) {
    const std::vector<Axis> axes = axes_of(x.shape);
    const std::vector<Expr> point = variables_of(axes);
    Expr other = element(input({x.shape.back()}, true), {point.back()});
    for (const Stage& earlier : task_.stages) {
      if (earlier.tensor().shape == x.shape && dice_.one_in(2)) {
        other = element(earlier.tensor(), point);
      }
    }
    const Op op = dice_.pick<Op>(
        {Op::add, Op::sub, Op::mul, Op::max, Op::min, is_float(type_) ? Op::add : Op::div});
    return {"map", axes, binary(op, element(x, point), other)};
  }

  Stage product(const Tensor& x) {
    std::vector<Axis> axes = axes_of(x.shape);
    axes.back().extent = !task_.sizes.empty() && dice_.one_in(2) ? variable("m") : extent();
    std::vector<Expr> point = variables_of(axes);
    const Expr column = std::exchange(point.back(), variable("k"));
    const Expr weight =
        dice_.one_in(2)
            ? element(input({x.shape.back(), axes.back().extent}, true), {variable("k"), column})
            : element(input({axes.back().extent, x.shape.back()}, true), {column, variable("k")});
    return {"product", axes, element(x, point) * weight, {{"k", x.shape.back()}}};
  }

  Stage stencil(const Tensor& x) {
    const std::int64_t along = dice_.between(0, std::ssize(x.shape) - 1);
    const std::int64_t stride = dice_.between(1, 2);
    std::vector<Axis> axes = axes_of(x.shape);
    std::vector<Expr> point = variables_of(axes);
    const Expr i = point[along];
    axes[along].extent = x.shape[along] + 2;
    point[along] = i - 1;
    const Expr inside = all_of({less_equal(1, i), less_equal(i, x.shape[along])});
    const Tensor padded = add({"pad", axes, select(inside, element(x, point), literal(type_, 0))});

    axes[along].extent = (x.shape[along] - 1) / stride + 1;
    point[along] = i * stride + variable("k");
    if (dice_.one_in(3)) {
      return {"pool", axes, element(padded, point), {{"k", 3}}, Op::max};
    }
    const Expr weight =
        element(input({axes.back().extent, 3}, true), {variable(axes.back().name), variable("k")});
    return {"filter", axes, element(padded, point) * weight, {{"k", 3}}};
  }

  /// Reduces all the axes but one.
  Stage fold(const Tensor& x) {
    std::vector<Axis> reduced = axes_of(x.shape);
    const std::vector<Expr> point = variables_of(reduced);
    const auto kept = reduced.begin() + dice_.between(0, std::ssize(reduced) - 1);
    const std::vector<Axis> axes{*kept};
    reduced.erase(kept);
    return {"fold", axes, element(x, point), reduced, dice_.pick<Op>({Op::add, Op::min, Op::max})};
  }

  /// Takes from each row its own sum or extreme.
  Stage centre(const Tensor& x) {
    const std::vector<Axis> axes = axes_of(x.shape);
    std::vector<Expr> point = variables_of(axes);
    std::vector<Axis> rows = axes;
    rows.back() = {"one", 1};
    const Tensor total = add({"total",
                              rows,
                              element(x, point),
                              {axes.back()},
                              dice_.pick<Op>({Op::add, Op::min, Op::max})});
    const Expr value = element(x, point);
    point.back() = 0;
    return {"centre", axes, value - element(total, point)};
  }

  Stage choose(const Tensor& x) {
    const std::vector<Axis> axes = axes_of(x.shape);
    const std::vector<Expr> point = variables_of(axes);
    const Expr other = element(input({x.shape.back()}, true), {point.back()});
    const Expr condition = dice_.one_in(2) ? less(point.back(), 8) : less(other, literal(type_, 1));
    return {"choose", axes, select(condition, element(x, point), other)};
  }

  Stage transpose(const Tensor& x) {
    std::vector<Axis> axes = axes_of(x.shape);
    std::vector<Expr> point = variables_of(axes);
    if (dice_.one_in(3)) {
      point[0] = x.shape[0] - 1 - point[0];
    }
    std::ranges::shuffle(axes, dice_.engine());
    return {"turn", axes, element(x, point)};
  }

  Stage reshape(const Tensor& x) {
    const std::vector<Axis> axes = axes_of({x.shape.rbegin(), x.shape.rend()});
    Expr position = row_major(variables_of(axes), {x.shape.rbegin(), x.shape.rend()});
    std::vector<Expr> point(axes.size());
    for (std::size_t axis = point.size(); axis-- > 0; position = position / x.shape[axis]) {
      point[axis] = position % x.shape[axis];
    }
    return {"reshape", axes, element(x, point)};
  }

  Dice& dice_;
  std::int64_t largest_;
  Type type_;
  Task task_;
};

}  // namespace

Task random_task(Dice& dice, std::int64_t largest) {
  return TaskInventor(dice, largest).make();
}

std::vector<std::vector<std::int64_t>> sizes_to_try(const Task& task, Dice& dice) {
  if (task.sizes.empty()) {
    return {{}};
  }
  const Range range = task.sizes[0].range;
  return {{range.low}, {dice.between(range.low, range.high)}, {range.high}};
}

}  // namespace tunefarm
