// Operators that read an image at places that are data.

#include <array>
#include <cmath>

#include "compiler/onnx/operators/lookup.h"
#include "compiler/onnx/operators/window.h"

namespace tunefarm::importer {
namespace {

/// The pixels along one axis that go into each sample, and their weights. Both have the shape of
/// the samples' coordinates, and then an axis of taps.
class Taps {
 public:
  /// Gives the pixel that stands for an index, or -1 for a zero.
  using Edge = std::function<Expr(const Expr& index)>;

  /// One tap takes the nearest pixel, two a line between, and four a cubic.
  Taps(const Node& node, const Operand& coordinates, std::int64_t count, const Edge& edge) {
    const Shape shape = joined(coordinates.shape, {count});
    const auto coordinate = [&](const Point& p) {
      return coordinates.at(part(p, 0, coordinates.rank()));
    };
    const auto base = [&](const Point& p) {
      return unary(count == 1 ? Op::round : Op::floor, coordinate(p));
    };
    const auto offset = [&](const Point& p) { return p.back() - (count - 1) / 2; };
    places_ = node.define("places", shape, [&](const Point& p) {
      return edge(cast(Type::int64, cast(Type::int32, base(p))) + offset(p));
    });
    weights_ = node.define("weights", shape, [&](const Point& p) {
      const Expr distance = coordinate(p) - base(p) - cast(coordinates.type, offset(p));
      return count == 4
                 ? cubic_weight(distance, -0.75)
                 : number(distance, 1) - (count == 2 ? absolute(distance) : number(distance, 0));
    });
  }

  Expr is_inside(const Point& p) const { return less_equal(0, places_.at(p)); }
  Expr place(const Point& p, const Expr& extent) const { return clamped(places_.at(p), extent); }
  Expr weight(const Point& p) const { return weights_.at(p); }

 private:
  Operand places_;
  Operand weights_;
};

Taps::Edge zeros_outside(const Expr& extent) {
  return [=](const Expr& index) { return select(less(index, extent), index, -1); };
}

/// One term of a sample of `x`. `lead` are its first indices, and each of `taps` has its own point.
Expr tapped(const Operand& x, Point lead, const std::vector<Taps>& taps,
            const std::vector<Point>& points, bool has_zeros = true) {
  std::vector<Expr> inside;
  Expr weight = literal(x.type, 1);
  for (std::size_t i = 0; i < taps.size(); ++i) {
    lead.push_back(taps[i].place(points[i], x.shape[lead.size()]));
    inside.push_back(taps[i].is_inside(points[i]));
    weight = i == 0 ? taps[i].weight(points[i]) : weight * taps[i].weight(points[i]);
  }
  return has_zeros ? select(all_of(inside), x.at(lead) * weight, literal(x.type, 0))
                   : x.at(lead) * weight;
}

Taps::Edge grid_edge(const Node& node, const Expr& extent) {
  const std::string padding = node.choice("padding_mode", {"zeros", "border", "reflection"});
  const std::int64_t repeated = node.flag("align_corners") ? 0 : 1;  // Of the pixel at a mirror.
  if (padding == "zeros") {
    return zeros_outside(extent);
  }
  return [=](const Expr& index) {
    const Expr period = 2 * (extent - 1 + repeated);
    return padding == "border" ? clamped(index, extent)
                               : minimum(index % period, period - repeated - index % period);
  };
}

Outputs grid_sample(const Node& node) {
  const Operand& x = image_input(node);
  const Operand& grid = node.float_input(1);
  const std::int64_t rank = x.rank() - 2;
  if (grid.rank() != x.rank() ||
      !node.fit(1, with_axis(with_axis(grid.shape, 0, x.shape[0]), rank + 1, rank))) {
    throw InputError("its grid must be [batch, points..., coordinates], but {}, and {}",
                     node.describe(1), node.describe(0));
  }
  const std::string mode =
      node.choice("mode", {"linear", "bilinear", "nearest", "cubic", "bicubic"});
  const std::int64_t count = mode == "nearest" ? 1 : (mode.ends_with("cubic") ? 4 : 2);
  Stage sum{"sample", axes_for(joined(part(x.shape, 0, 2), part(grid.shape, 1, rank + 1))), {}};
  const Point p = variables_of(sum.axes);
  std::vector<Taps> taps;
  std::vector<Point> points;
  for (std::int64_t axis = 0; axis < rank; ++axis) {
    const Expr& extent = x.shape[axis + 2];
    const Operand coordinates =
        node.define("coordinate", part(grid.shape, 0, rank + 1), [&](const Point& q) {
          const Expr given =
              cast(x.type, grid.at(joined(q, {rank - 1 - axis}))) + literal(x.type, 1);
          const Expr half = number(given, 0.5);
          return node.flag("align_corners")
                     ? given * half * converted(x.type, extent - 1)
                     : (given * converted(x.type, extent) - number(given, 1)) * half;
        });
    taps.emplace_back(node, coordinates, count, grid_edge(node, extent));
    sum.reduction_axes.push_back({fmt::format("k{}", axis), count});
    points.push_back(
        joined(joined({p[0]}, part(p, 2, rank + 2)), {variable(sum.reduction_axes.back().name)}));
  }
  sum.body = tapped(x, {p[0], p[1]}, taps, points,
                    !node.has("padding_mode") || node.text("padding_mode") == "zeros");
  return node.define(sum);
}

Outputs affine_grid(const Node& node) {
  const Shape size = node.sizes(1);
  const std::int64_t rank = std::ssize(size) - 2;
  if (rank < 1 || node.input(0).rank() != 3 || !node.fit(0, {size[0], rank, rank + 1})) {
    throw InputError("its theta {}, which does not fit the size {}", node.describe(0),
                     node.builder().text(size));
  }
  const Operand& theta = node.input(0);
  return node.define(
      "grid", joined(joined({size[0]}, part(size, 2, rank + 2)), {rank}), [&](const Point& p) {
        Expr sum = theta.at({p[0], p.back(), rank});
        for (std::int64_t axis = 0; axis < rank; ++axis) {
          const Expr steps =
              node.flag("align_corners") ? maximum(size[axis + 2] - 1, 1) : size[axis + 2];
          const Expr place =
              cast(theta.type, 2 * p[axis + 1] + (node.flag("align_corners") ? 0 : 1) - steps) /
              converted(theta.type, steps);
          sum = sum + theta.at({p[0], p.back(), rank - 1 - axis}) * place;
        }
        return sum;
      });
}

/// How the bins of each region are sampled along one axis of the image.
struct Bins {
  Bins(const Node& node, std::int64_t axis)
      : count(node.integer(axis == 0 ? "output_height" : "output_width", 1)) {
    const Operand& regions = node.input_like(1);
    const Expr extent = node.input(0).shape[axis + 2];
    const auto real = [&](double value) { return literal(regions.type, value); };
    const bool is_centred = node.choice("coordinate_transformation_mode",
                                        {node.opset() < 16 ? "output_half_pixel" : "half_pixel",
                                         "half_pixel", "output_half_pixel"}) == "half_pixel";
    const auto edge = [&](const Expr& region, std::int64_t side) {
      return regions.at({region, 2 * side + 1 - axis}) * real(node.real("spatial_scale", 1)) -
             real(is_centred ? 0.5 : 0);
    };
    const auto bin = [&](const Expr& region) {
      return maximum(edge(region, 1) - edge(region, 0), real(is_centred ? -INFINITY : 1)) /
             converted(regions.type, count);
    };
    const std::int64_t ratio = node.integer("sampling_ratio", 0);
    samples = node.define("samples", {regions.shape[0]}, [&](const Point& p) {
      return ratio > 0 ? ratio
                       : maximum(0 - cast(Type::int64,
                                          cast(Type::int32, unary(Op::floor, real(0) - bin(p[0])))),
                                 0);
    });
    most = ratio > 0
               ? ratio
               : node.extent(maximum(reduced(node, {"max", Op::max, samples.shape, {0}, false},
                                             [&](const Point& p) { return samples.at(p); })
                                         .at({}),
                                     1));
    const Operand coordinates =
        node.define("coordinate", {regions.shape[0], count, most}, [&](const Point& p) {
          const Expr place = edge(p[0], 0) + cast(regions.type, p[1]) * bin(p[0]) +
                             (cast(regions.type, p[2]) + real(0.5)) * bin(p[0]) /
                                 cast(regions.type, samples.at({p[0]}));
          const Expr is_near = all_of(
              {less_equal(real(-1), place), less_equal(place, converted(regions.type, extent))});
          return select(is_near, clamp(place, real(0), converted(regions.type, extent - 1)),
                        real(-2));
        });
    taps.emplace(node, coordinates, 2, zeros_outside(extent));
  }

  Expr count;
  Operand samples;  ///< In each bin of each region.
  Expr most;
  std::optional<Taps> taps;
};

/// The channels come last, so that each tap is a whole vector of them.
Outputs roi_align(const Node& node) {
  if (node.input(0).rank() != 4 || node.input(1).rank() != 2 || !node.fit_axis(1, 1, 4) ||
      !node.fit(2, {node.input(1).shape[0]})) {
    throw InputError(
        "it needs images, four corners for each region, and the image of each, but {}, and {}",
        node.describe(0), node.describe(1));
  }
  const Operand x = moved(node, node.input(0), 1, 3);
  const Lookup image{0, node.input(2).shape, indices_of(node, 2), 0, 2};
  check(node, image);
  const std::array bins{Bins(node, 0), Bins(node, 1)};
  const bool averages = node.choice("mode", {"avg", "max"}) == "avg";
  Stage all{"sample",
            axes_for({image.shape[0], bins[0].count, bins[1].count, x.shape[3]}),
            {},
            {{"ky", bins[0].most}, {"kx", bins[1].most}, {"ty", 2}, {"tx", 2}},
            averages ? Op::add : Op::max};
  const Point p = variables_of(all.axes);
  const Point k = variables_of(all.reduction_axes);
  const std::array<Point, 2> at{Point{p[0], p[1], k[0], k[2]}, Point{p[0], p[2], k[1], k[3]}};
  const auto& [rows, columns] = std::tie(*bins[0].taps, *bins[1].taps);
  const Expr pixel = x.at({safe_index(image.index({p[0]}), x.shape[0]),
                           rows.place(at[0], x.shape[1]), columns.place(at[1], x.shape[2]), p[3]});
  const Expr term = select(all_of({rows.is_inside(at[0]), columns.is_inside(at[1])}),
                           pixel * (rows.weight(at[0]) * columns.weight(at[1])), number(pixel, 0));
  const bool is_even = node.integer("sampling_ratio", 0) > 0;
  all.body = is_even ? term
                     : select(all_of({less(k[0], bins[0].samples.at({p[0]})),
                                      less(k[1], bins[1].samples.at({p[0]}))}),
                              term, identity_of(all.reducer, x.type));
  const Operand total = node.define(all);
  const Expr samples = is_even ? bins[0].most * bins[1].most
                               : bins[0].samples.at({p[0]}) * bins[1].samples.at({p[0]});
  return moved(node,
               node.define({"mean", all.axes,
                            select(less(0, samples),
                                   averages ? total.at(p) / cast(x.type, samples) : total.at(p),
                                   number(pixel, 0))}),
               3, 1);
}

Outputs deformed_conv(const Node& node) {
  enum : std::uint8_t { kFilters = 1, kOffsets, kBias, kMask };
  const Operand& x = image_input(node);
  const Operand& w = node.input_like(kFilters);
  const std::int64_t groups = node.integer("group", 1);
  const std::int64_t sets = node.integer("offset_group", 1);
  const auto fixed = [&](std::size_t axis) {
    return node.fixed(w.shape[axis], "an extent of its weights");
  };
  if (x.rank() != 4 || w.rank() != 4 || groups < 1 || sets < 1 || groups > fixed(0) ||
      fixed(0) % groups != 0 || fixed(1) * groups % sets != 0 ||
      !node.fit_axis(0, 1, fixed(1) * groups)) {
    throw InputError("it needs 2-D images, and weights and groups that fit them, but {}, and {}",
                     node.describe(0), node.describe(kFilters));
  }
  const Window window = window_of(node, {fixed(2), fixed(3)});
  const std::int64_t area = window[0].taps * window[1].taps;
  const Shape places{x.shape[0], sets * area, window[0].output, window[1].output};
  if (window[0].taps != fixed(2) || window[1].taps != fixed(3) ||
      !node.fit(kOffsets, with_axis(places, 1, 2 * sets * area)) ||
      (node.has_input(kMask) && !node.fit(kMask, places)) ||
      (node.has_input(kBias) && !node.fit(kBias, {w.shape[0]}))) {
    throw InputError("its offsets, its mask and its bias must fit the places {}, but {}",
                     node.builder().text(places), node.describe(kOffsets));
  }
  std::vector<Taps> taps;
  for (const std::int64_t axis : {0, 1}) {
    const Slide& slide = window[axis];
    taps.emplace_back(
        node,
        node.define("coordinate", places,
                    [&](const Point& p) {
                      const Expr tap =
                          axis == 0 ? p[1] % area / window[1].taps : p[1] % window[1].taps;
                      return cast(x.type, p[axis + 2] * slide.stride - slide.before +
                                              tap * slide.dilation) +
                             node.input_like(kOffsets).at(with_axis(p, 1, 2 * p[1] + axis));
                    }),
        2, zeros_outside(slide.input));
  }
  const Operand samples =
      reduced(node,
              {"sample",
               Op::add,
               {x.shape[0], x.shape[1], area, places[2], places[3], 2, 2},
               {5, 6},
               false},
              [&](const Point& p) {
                const Point place{p[0], p[1] / (x.shape[1] / sets) * area + p[2], p[3], p[4]};
                const Expr term =
                    tapped(x, {p[0], p[1]}, taps, {joined(place, {p[5]}), joined(place, {p[6]})});
                return node.has_input(kMask) ? term * node.input_like(kMask).at(place) : term;
              });
  Operand sum = reduced(node,
                        {"conv",
                         Op::add,
                         joined(with_axis(places, 1, w.shape[0]), part(w.shape, 1, 4)),
                         {4, 5, 6},
                         false},
                        [&](const Point& p) {
                          return samples.at({p[0], p[1] / (w.shape[0] / groups) * w.shape[1] + p[4],
                                             p[5] * w.shape[3] + p[6], p[2], p[3]}) *
                                 w.at({p[1], p[4], p[5], p[6]});
                        });
  return node.has_input(kBias) ? node.define("bias", sum.shape,
                                             [&](const Point& p) {
                                               return sum.at(p) + node.input_like(kBias).at({p[1]});
                                             })
                               : sum;
}

}  // namespace

Operators sampling_operators() {
  using enum Takes;
  return {
      {"AffineGrid", {affine_grid, 20, 2, floats, "align_corners"}},
      {"DeformConv",
       {deformed_conv, 19, 5, floats, "dilations group kernel_shape offset_group pads strides",
        "Of 2-D images."}},
      {"GridSample", {grid_sample, 16, 2, floats, "align_corners mode padding_mode"}},
      {"RoiAlign",
       {roi_align, 10, 3, floats,
        "coordinate_transformation_mode mode output_height output_width sampling_ratio "
        "spatial_scale"}},
  };
}

}  // namespace tunefarm::importer
