#include <algorithm>
#include <numeric>
#include <ranges>

#include "compiler/ir/affine.h"
#include "compiler/ir/sizes.h"
#include "compiler/schedule/loop_plan.h"
#include "compiler/space/intrinsic_sketch.h"
#include "compiler/space/tiling.h"
#include "support/basics.h"

namespace tunefarm {
namespace {

/// A match, and what follows from it.
struct Mapping : Match {
  std::map<std::string, std::int64_t> steps = {};  ///< Of the tile, by the stage's axes.
  std::vector<std::optional<CacheRead>> copies = {};
  std::string columns = {};  ///< Tiles stand side by side along it. It may be empty.
  std::string rows = {};     ///< And above each other along this, sharing an operand. Likewise.
  double cycles = 0;         ///< Of copying, for each call.
};

struct Choices {
  std::int64_t mapping = 0;
  std::int64_t rows = 1;
  std::int64_t vectors = 1;
  std::int64_t unroll = 1;
  Direction inner = Direction::rows;
};

/// The stage's axis along `index` of an operand, if that is a plain one.
std::optional<std::string> axis_along(const Match& match, const Expr& index) {
  const auto found = match.axes.find(index.op() == Op::variable ? index.name() : "");
  return found == match.axes.end() ? std::nullopt : std::optional(found->second.name());
}

/// The layout of a copy of `access` in which each tile of `operand` is dense. The tile's first axis
/// may slide, as an image's width does under a window, and then stays whole.
std::optional<std::vector<LayoutAxis>> dense_layout(const Stage& stage, const Match& match,
                                                    const Intrinsic::Operand& operand,
                                                    const Expr& access) {
  std::vector<LayoutAxis> blocks;
  std::vector<LayoutAxis> tile;
  for (std::size_t own = 0; own < operand.shape.size(); ++own) {
    const std::int64_t extent = operand.shape[own].integer();
    if (extent == 1) {
      continue;
    }
    const std::optional<std::string> axis = axis_along(match, operand.indices[own]);
    const auto moves = [&](const Expr& index) { return uses_variable(index, *axis); };
    if (!axis || std::ranges::count_if(access.operands(), moves) != 1) {
      return std::nullopt;
    }
    const auto found = std::ranges::find_if(access.operands(), moves);
    const auto index = static_cast<std::size_t>(found - access.operands().begin());
    if (*found == variable(*axis)) {
      tile.push_back({index, LayoutAxis::Part::within, extent});
      if (std::ranges::count(stage.axes, *axis, &Axis::name) > 0) {
        blocks.push_back(
            {index, LayoutAxis::Part::block, extent});  // So that the sum runs along memory.
      }
    } else if (tile.empty() && stride_in(affine_form(*found, {}), *axis) == 1) {
      tile.push_back({index});
    } else {
      return std::nullopt;
    }
  }
  for (std::size_t index = 0; index < access.operands().size(); ++index) {
    const auto own = std::ranges::find(tile, index, &LayoutAxis::axis);
    if (own == tile.end()) {
      blocks.push_back({index});
    } else if (own->part == LayoutAxis::Part::within &&
               std::ranges::count(blocks, index, &LayoutAxis::axis) == 0) {
      blocks.push_back({index, LayoutAxis::Part::block, own->block});
    }
  }
  blocks.insert(blocks.end(), tile.begin(), tile.end());
  return blocks.size() <= kMaxRank ? std::optional(blocks) : std::nullopt;
}

class RoutineSketch {
 public:
  using Settings = Choices;

  RoutineSketch(MappedStage mapped, Intrinsic intrinsic, const Target& target)
      : task_(std::move(mapped.task)),
        stage_(std::move(mapped.stage)),
        reader_(std::move(mapped.reader)),
        intrinsic_(std::move(intrinsic)),
        target_(target) {
    constexpr std::size_t kMostMappings = 3;
    flatten();
    for (const Axis& axis : stage_.all_axes()) {
      extents_[axis.name] = range_of(axis.extent, typical_ranges(task_)).high;
    }
    for (Match& found : match(intrinsic_, stage_)) {
      mappings_.push_back(study(std::move(found)));
    }
    std::ranges::stable_sort(mappings_, {},
                             [&](const Mapping& mapping) { return cycles(mapping, {}); });
    mappings_.resize(std::min(mappings_.size(), kMostMappings));
  }

  std::vector<Choice<Choices>> choices() const {
    constexpr std::int64_t kMostRows = 14;
    const std::int64_t registers = target_.instructions.vector_registers;
    const auto vectors_in = [&](const Tensor& tensor) {
      return ceil_div(most_bytes(tensor, {}), target_.instructions.vector_bytes);
    };
    Choice<Choices> tiles{"tile", {}};
    for (const std::int64_t vectors : {1, 2, 3, 4}) {
      for (std::int64_t rows = 1; rows <= kMostRows; ++rows) {
        const std::int64_t needed = (rows + 1) * vectors * vectors_in(intrinsic_.output) + 2;
        if (rows * vectors == 1 ||
            (stage_.reduces() && needed <= registers && 3 * needed > 2 * registers)) {
          tiles.options.push_back({fmt::format("{}x{}", rows, vectors), [=](Choices& all) {
                                     all.rows = rows;
                                     all.vectors = vectors;
                                   }});
        }
      }
    }
    std::vector<std::int64_t> numbers(mappings_.size());
    std::iota(numbers.begin(), numbers.end(), 0);
    std::vector<Choice<Choices>> all{tiles, numbered("mapping", &Choices::mapping, numbers)};
    if (stage_.reduces()) {
      all.push_back(numbered("unroll", &Choices::unroll, {1, 2, 3, 4}));
      all.push_back(named<Direction>("inner_tiles", &Choices::inner,
                                     {{"rows", Direction::rows}, {"columns", Direction::columns}}));
    }
    return all;
  }

  double cycles(const Choices& choices) const {
    return cycles(mappings_.at(choices.mapping), choices);
  }

  Schedule steps(const Choices& choices) const {
    const Mapping& mapping = mappings_.at(choices.mapping);
    StepWriter writer;
    writer.fuse(flattened_, "element");
    for (const std::optional<CacheRead>& copy : mapping.copies) {
      if (copy) {
        write_copy(writer, *copy);
      }
    }
    Nests nests;
    for (const Axis& axis : stage_.axes) {
      split_result(writer, mapping, choices, axis.name, nests);
    }
    for (const Axis& axis : stage_.reduction_axes) {
      const std::string loop = loop_name(stage_.name, axis.name);
      const Halves halves = mapping.steps.contains(axis.name)
                                ? writer.split(loop, mapping.steps.at(axis.name), Tail::peel)
                                : Halves{{loop}, {}};
      nests.depth = nests.depth + halves.outer;
      nests.tile = nests.tile + halves.inner;
    }
    const Halves depth = choices.unroll > 1
                             ? writer.split_last(nests.depth, choices.unroll, Tail::peel)
                             : Halves{nests.depth, {}};
    const Loops unrolled = depth.inner + nests.rows + nests.vectors;
    writer.reorder(nests.outer + nests.innermost + depth.outer + unrolled + nests.tile);
    writer.bind(unrolled, LoopKind::unrolled);
    if (!nests.outer.empty() || !nests.innermost.empty()) {
      writer.bind({shared_loop(nests)}, LoopKind::parallel);
    }
    writer.take(Tensorize{nests.tile.at(0), intrinsic_.name, true, true});
    if (reader_) {
      writer.take(Finish{stage_.name, *reader_});
    }
    return writer.written();
  }

 private:
  /// The loops, sorted by where they go.
  struct Nests {
    Loops outer;
    Loops innermost;  ///< The outer loop that changes fastest.
    Loops depth;
    Loops rows;
    Loops vectors;
    Loops tile;
    std::map<std::string, std::int64_t> steps;  ///< Of the outer loops.
  };

  /// A routine on one run of elements can go on from one row into the next.
  void flatten() {
    const std::vector<Expr> point = variables_of(stage_.axes);
    const auto is_pointwise = [&](const Expr& access) {
      const Expr here = simplify(access.with(point), ranges_of(task_.sizes, stage_));
      return access == here && find_tensor(task_, access.name())->shape == extents_of(stage_.axes);
    };
    const auto is_sum = [&](const std::string& name) { return find_stage(task_, name)->reduces(); };
    if (!stage_.reduces() && moving_axes(intrinsic_).size() == 1 && point.size() > 1 &&
        intrinsic_.output.scope == Intrinsic::Scope::anywhere &&
        std::ranges::all_of(reads_in(stage_.body), is_pointwise) &&
        std::ranges::none_of(readers_of(task_)[stage_.name], is_sum)) {
      flattened_ = loops_of(stage_.name, stage_.axes);
      StepWriter writer;
      writer.fuse(flattened_, "element");
      task_ = plan_loops(task_, writer.written()).task;
      stage_ = *find_stage(task_, stage_.name);
    }
  }

  /// The copy that suits input `number`, or nothing. Adds what it costs to do without one.
  std::optional<CacheRead> copy_for(Mapping& mapping, std::size_t number) const {
    const Intrinsic::Operand& operand = intrinsic_.inputs[number];
    const Expr& value = mapping.inputs[number];
    const Expr& access = value.op() == Op::cast ? value[0] : value;
    const auto is_same = [&](const Expr& other) { return other.name() == access.name(); };
    const bool is_plain = flattened_.empty() && access.op() == Op::read &&
                          holds(operand.type, access.type()) && reads_in(access).size() == 1 &&
                          std::ranges::count_if(reads_in(stage_.body), is_same) == 1;
    const auto layout = is_plain ? dense_layout(stage_, mapping, operand, access) : std::nullopt;
    if (!layout) {
      mapping.cycles +=
          flattened_.empty() ? static_cast<double>(most_elements(operand.shape, {})) : 0;
      return std::nullopt;
    }
    CacheRead copy{access.name(), stage_.name, fmt::format("{}_{}", stage_.name, operand.name)};
    if (!std::ranges::is_sorted(*layout, {}, &LayoutAxis::axis)) {
      copy.layout = *layout;
    } else if (value == access && operand.scope == Intrinsic::Scope::anywhere &&
               operand.alignment <= bytes_of(operand.type)) {
      return std::nullopt;
    }
    copy.type = value == access ? std::nullopt : std::optional(operand.type);
    return copy;
  }

  Mapping study(Match found) const {
    Mapping mapping{std::move(found)};
    for (const Axis& axis : moving_axes(intrinsic_)) {
      const std::string& own = mapping.axes.at(axis.name).name();
      mapping.steps[own] = axis.extent.integer();
      mapping.columns =
          std::ranges::count(stage_.axes, own, &Axis::name) > 0 ? own : mapping.columns;
    }
    for (std::size_t number = 0; number < mapping.inputs.size(); ++number) {
      mapping.copies.push_back(copy_for(mapping, number));
    }
    for (const Axis& axis : stage_.axes) {
      const auto shares = [&](const Expr& input) { return !uses_variable(input, axis.name); };
      const auto is_wide = [&](const Expr& input) { return uses_variable(input, mapping.columns); };
      if (axis.name != mapping.columns && extents_.at(axis.name) > 1 &&
          std::ranges::all_of(mapping.inputs | std::views::filter(is_wide), shares)) {
        mapping.rows = axis.name;
      }
    }
    return mapping;
  }

  std::int64_t tiles_along(const Mapping& mapping, const std::string& axis) const {
    return ceil_div(extents_.at(axis), mapping.steps.contains(axis) ? mapping.steps.at(axis) : 1);
  }

  double cycles(const Mapping& mapping, const Choices& choices) const {
    constexpr double kLatency = 4;
    double calls = 1;
    double results = 1;
    for (const Axis& axis : stage_.all_axes()) {
      calls *= static_cast<double>(tiles_along(mapping, axis.name));
    }
    for (const Axis& axis : stage_.axes) {
      results *= static_cast<double>(extents_.at(axis.name));
    }
    const auto mean = [&](const std::string& axis, std::int64_t group) {
      const std::int64_t tiles = axis.empty() ? 1 : tiles_along(mapping, axis);
      return static_cast<double>(tiles) / static_cast<double>(ceil_div(tiles, group));
    };
    const double rows = mean(mapping.rows, choices.rows);
    const double vectors = mean(mapping.columns, choices.vectors);
    const double step =
        std::max(rows * vectors / 2 + (rows + vectors) / 8, kLatency) / (rows * vectors);
    const bool scatters = !stage_.axes.empty() && mapping.columns != stage_.axes.back().name;
    return calls * (step + mapping.cycles) + (scatters ? 2 * results : 0);
  }

  void write_copy(StepWriter& writer, const CacheRead& copy) const {
    const bool is_constant = constants_of(task_).contains(copy.tensor);
    writer.take(is_constant ? Step(Pack{copy}) : Step(copy));
    const std::vector<Axis> axes = find_stage(plan_loops(task_, {copy}).task, copy.copy)->axes;
    const Loops loops = loops_of(copy.copy, axes);
    if (axes.empty() || is_constant) {
      return;
    }
    const auto steps = [&](const Axis& axis) {
      return range_of(axis.extent, typical_ranges(task_)).high;
    };
    const auto shared =
        std::ranges::find_if(axes, [&](const Axis& axis) { return steps(axis) >= 8; });
    if (shared < axes.end() - 1) {
      writer.bind({loops[shared - axes.begin()]}, LoopKind::parallel);
    }
    if (copy.layout.empty()) {
      const std::int64_t lanes = lanes_for(Type::int32, target_);
      writer.bind(writer.split(loops.back(), lanes, Tail::peel).inner, LoopKind::vectorized);
    } else if (axes.back().extent.constant().value_or(64) <= 4) {
      writer.bind({loops.back()}, LoopKind::unrolled);
    }
  }

  void split_result(StepWriter& writer, const Mapping& mapping, const Choices& choices,
                    const std::string& axis, Nests& nests) const {
    const bool is_rows = axis == mapping.rows;
    const std::int64_t own = mapping.steps.contains(axis) ? mapping.steps.at(axis) : 1;
    const std::int64_t group =
        is_rows ? choices.rows : (axis == mapping.columns ? choices.vectors : 1);
    const std::string loop = loop_name(stage_.name, axis);
    Halves halves =
        own * group > 1 ? writer.split(loop, own * group, Tail::peel) : Halves{{loop}, {}};
    const std::string& fastest = choices.inner == Direction::rows ? mapping.rows : mapping.columns;
    (axis == fastest ? nests.innermost : nests.outer).push_back(halves.outer[0]);
    nests.steps[halves.outer[0]] = ceil_div(extents_.at(axis), own * group);
    if (group > 1) {
      halves = own > 1 ? writer.split(halves.inner[0], own, Tail::mask) : Halves{halves.inner, {}};
      (is_rows ? nests.rows : nests.vectors) = halves.outer;
    }
    nests.tile = nests.tile + halves.inner;
  }

  /// The first outer loop that gives every thread several steps, or else the longest.
  std::string shared_loop(const Nests& nests) const {
    return std::ranges::max(nests.outer + nests.innermost, {}, [&](const std::string& loop) {
      return std::min<std::int64_t>(nests.steps.at(loop), 4 * target_.threads);
    });
  }

  Task task_;
  Stage stage_;
  std::optional<std::string> reader_;
  Intrinsic intrinsic_;
  Target target_;
  Loops flattened_;  ///< The stage's own loops, if they are fused first.
  std::map<std::string, std::int64_t> extents_;
  std::vector<Mapping> mappings_;
};

}  // namespace

Sketch routine_sketch(const MappedStage& mapped, const Intrinsic& intrinsic, const Target& target) {
  return make_sketch(mapped.stage.name, RoutineSketch(mapped, intrinsic, target));
}

}  // namespace tunefarm
