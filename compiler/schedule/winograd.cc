#include "compiler/schedule/winograd.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "compiler/ir/affine.h"
#include "compiler/ir/window.h"
#include "compiler/schedule/primitives.h"
#include "support/advice.h"

namespace tunefarm {
namespace {

constexpr std::int64_t kWindow = SlidingWindow::kSide;

using Row = std::vector<double>;
using Matrix = std::vector<Row>;

/// Toom and Cook's method for one dimension: result = output x ((filter x g) * (input x d)).
struct Transforms {
  Matrix input;
  Matrix filter;
  Matrix output;
};

/// The coefficients, from the constant one up, of the product of (x - root) for all but one root.
Row polynomial_without(const Row& roots, std::size_t left_out) {
  Row product(roots.size() + 1);
  product[0] = 1;
  for (std::size_t root = 0; root < roots.size(); ++root) {
    for (std::size_t power = product.size(); root != left_out && power-- > 0;) {
      product[power] = (power > 0 ? product[power - 1] : 0) - roots[root] * product[power];
    }
  }
  return product;
}

/// It interpolates at infinity and at these points, whose powers are exact in float32. The usual 1
/// and 2 would round about twice as badly.
Transforms transforms_for(std::int64_t size) {
  const Row points = size == 2 ? Row{0, 1, -1} : Row{0, 0.625, -0.625, 1.5, -1.5};
  Transforms all{{}, {}, Matrix(size, Row(points.size() + 1))};
  for (std::size_t k = 0; k < points.size(); ++k) {
    const Row& polynomial = all.input.emplace_back(polynomial_without(points, k));
    double value = 0;
    for (std::size_t power = polynomial.size(); power-- > 0;) {
      value = value * points[k] + polynomial[power];
    }
    all.filter.push_back({1 / value, points[k] / value, points[k] * points[k] / value});
    for (std::int64_t i = 0; i < size; ++i) {
      all.output[i][k] = std::pow(points[k], i);
    }
  }
  all.input.push_back(polynomial_without(points, points.size()));
  all.filter.push_back({0, 0, 1});
  all.output.back().back() = 1;
  return all;
}

using Terms = std::function<Expr(std::int64_t)>;

/// Terms are first summed in groups, so that the rows of opposite points share those sums.
using Grouping = std::int64_t (*)(std::int64_t);

std::int64_t by_parity(std::int64_t term) {
  return term % 2;
}

std::int64_t in_pairs(std::int64_t term) {
  return (term + 1) / 2;
}

Expr scaled(double factor, const Expr& value) {
  return factor == 1 ? value : literal(Type::float32, factor) * value;
}

Expr dot(const Row& row, const Terms& terms, Grouping group_of) {
  std::map<std::int64_t, std::pair<double, Expr>> groups;  // A common factor, and the rest.
  for (std::int64_t k = std::ssize(row); k-- > 0;) {
    if (row[k] == 0) {
      continue;
    }
    if (const auto [group, is_new] = groups.try_emplace(group_of(k), row[k], terms(k)); !is_new) {
      auto& [factor, sum] = group->second;
      sum = sum + scaled(row[k] / factor, terms(k));
    }
  }
  std::optional<Expr> total;
  for (const auto& [number, group] : groups) {
    const Expr term = scaled(group.first, group.second);
    total = total ? *total + term : term;
  }
  return *total;
}

/// What `arms` gives for the value of `index`. Unrolling leaves just that arm.
Expr pick(const Expr& index, std::int64_t count, const Terms& arms) {
  Expr chain = arms(count - 1);
  for (std::int64_t arm = count - 1; arm-- > 0;) {
    chain = eager(select(equal(index, arm), arms(arm), chain));
  }
  return chain;
}

/// Element `index` of the matrix times the terms.
Expr transformed(const Matrix& matrix, const Expr& index, const Terms& terms, Grouping groups) {
  return pick(index, std::ssize(matrix),
              [&](std::int64_t row) { return dot(matrix[row], terms, groups); });
}

/// The same with each term written once.
Expr weighted(const Matrix& matrix, const Expr& index, const Terms& terms) {
  std::optional<Expr> total;
  for (std::int64_t k = 0; k < kWindow; ++k) {
    const auto weight = [&](std::int64_t row) { return literal(Type::float32, matrix[row][k]); };
    const Expr term = pick(index, std::ssize(matrix), weight) * terms(k);
    total = total ? *total + term : term;
  }
  return *total;
}

/// Gives `axes` the indices of `position` in them.
void bind_axes(Bindings& values, const std::vector<Axis>& axes, const Expr& position) {
  const std::vector<Expr> indices = indices_at(position, extents_of(axes));
  for (std::size_t i = 0; i < axes.size(); ++i) {
    values[axes[i].name] = indices[i];
  }
}

/// Writes the stages, in which `a` and `b` run down and across a tile.
class Rewriter {
 public:
  Rewriter(LoopPlan& plan, const Winograd& step, SlidingWindow sliding)
      : plan_(plan),
        step_(step),
        sliding_(std::move(sliding)),
        names_(step.stage),
        transforms_(transforms_for(step.size)),
        grid_(sliding_.batch) {
    for (const Axis& pixels : sliding_.pixels) {
      grid_.push_back({pixels.name, (pixels.extent + (step.size - 1)) / step.size});
    }
  }

  void rewrite() {
    const Axis tile = flat("tile", grid_);
    const Axis channel = flat("channel", sliding_.channels);
    const Axis filter = flat("filter", sliding_.filters);
    const Axis down{"a", step_.size + kWindow - 1};
    const Axis across{"b", down.extent};
    const Expr a = variable(down.name);
    const Expr b = variable(across.name);
    const auto at = [](const std::string& name, const Expr& i, const Expr& j, const Axis& row,
                       const Axis& column) {
      return read(name, Type::float32, {i, j, variable(row.name), variable(column.name)});
    };
    const auto down_of = [&](const std::string& name, const Axis& column) -> Terms {
      return [=](std::int64_t k) { return at(name, k, b, tile, column); };
    };
    const auto spread = [&](std::int64_t k) { return at(names_.spread, a, k, tile, channel); };
    const Matrix& input = transforms_.input;

    add({names_.filters, {down, across, channel, filter}, filter_value(a, b)});
    add({names_.patches, {down, across, tile, channel}, patch_value({a, b})});
    add({names_.spread,
         {down, across, tile, channel},
         transformed(input, a, down_of(names_.patches, channel), by_parity)});
    add({names_.tiles, {down, across, tile, channel}, transformed(input, b, spread, by_parity)});
    add({names_.sums,
         {down, across, tile, filter},
         at(names_.tiles, a, b, tile, channel) * at(names_.filters, a, b, channel, filter),
         {channel}});
    add({names_.gathered,
         {{down.name, step_.size}, across, tile, filter},
         transformed(transforms_.output, a, down_of(names_.sums, filter), in_pairs)});

    Stage& result = stage_named(plan_, step_.stage);
    result.reduction_axes.clear();
    result.body = simplify(result_value(), ranges_of(plan_.task.sizes, result));
    plan_.nests.at(result.name) = plain_nest(result);
    validate(plan_.task, kMaxStoredElements);
  }

 private:
  Axis flat(std::string name, const std::vector<Axis>& axes) const {
    return {std::move(name), simplify(product_of(extents_of(axes)), ranges_of(plan_.task.sizes))};
  }

  void add(Stage stage) {
    stage.body = simplify(stage.body, ranges_of(plan_.task.sizes, stage));
    insert_before(plan_, step_.stage, std::move(stage));
  }

  Expr filter_value(const Expr& a, const Expr& b) const {
    Bindings values;
    bind_axes(values, sliding_.channels, variable("channel"));
    bind_axes(values, sliding_.filters, variable("filter"));
    return weighted(transforms_.filter, a, [&](std::int64_t i) {
      return weighted(transforms_.filter, b, [&](std::int64_t j) {
        values[sliding_.window[0].name] = i;
        values[sliding_.window[1].name] = j;
        return substitute(sliding_.filter, values);
      });
    });
  }

  /// Zeros fill up the tiles that overhang the image.
  Expr patch_value(const std::array<Expr, 2>& place) const {
    Bindings values;
    bind_axes(values, grid_, variable("tile"));
    bind_axes(values, sliding_.channels, variable("channel"));
    std::vector<Expr> inside;
    for (const std::size_t side : {0, 1}) {
      Expr& pixel = values.at(sliding_.pixels[side].name);
      pixel = pixel * step_.size + place[side];
      values[sliding_.window[side].name] = 0;
      inside.push_back(less(pixel, sliding_.pixels[side].extent + (kWindow - 1)));
    }
    return select(all_of(inside), substitute(sliding_.image, values), literal(Type::float32, 0));
  }

  Expr result_value() const {
    const Expr y = variable(sliding_.pixels[0].name);
    const Expr x = variable(sliding_.pixels[1].name);
    std::vector<Expr> cell = variables_of(sliding_.batch);
    cell.insert(cell.end(), {y / step_.size, x / step_.size});
    const Expr tile = row_major(cell, extents_of(grid_));
    const Expr filter = row_major(variables_of(sliding_.filters), extents_of(sliding_.filters));
    const auto gathered = [&](std::int64_t k) {
      return read(names_.gathered, Type::float32, {y % step_.size, k, tile, filter});
    };
    return transformed(transforms_.output, x % step_.size, gathered, in_pairs);
  }

  LoopPlan& plan_;
  const Winograd& step_;
  SlidingWindow sliding_;
  WinogradNames names_;
  Transforms transforms_;
  std::vector<Axis> grid_;  ///< Of tiles: the batch, and then down and across an image.
};

}  // namespace

void edit(LoopPlan& plan, const Winograd& step) {
  const Stage& stage = stage_named(plan, step.stage);
  std::optional<SlidingWindow> sliding = sliding_window_of(plan.task, stage);
  if (!sliding) {
    throw ScheduleError("{} is no float32 convolution of 3 x 3 with stride 1 and one group",
                        stage.name);
  }
  if (step.size != 2 && step.size != 4) {
    throw ScheduleError("a tile's side must be 2 or 4");
  }
  if (plan.task.forbids_winograd) {
    throw ScheduleError("{}, or a line 'forbid winograd', forbids it",
                        advice::turned_on("no-winograd"));
  }
  require_plain_nest(plan, stage.name);
  Rewriter(plan, step, std::move(*sliding)).rewrite();
}

}  // namespace tunefarm
