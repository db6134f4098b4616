#include <fmt/core.h>

#include <algorithm>

#include "compiler/graph/lanes.h"
#include "compiler/graph/rewrites.h"
#include "compiler/ir/affine.h"
#include "compiler/ir/contraction.h"
#include "compiler/ir/window.h"
#include "support/basics.h"

namespace tunefarm {
namespace {

class Turner {
 public:
  explicit Turner(const Task& program)
      : program_(program), constants_(constants_of(program)), sizes_(ranges_of(program.sizes)) {
    for (const Input& input : program.inputs) {
      shapes_.emplace(input.name, input.shape);
    }
  }

  void add(Stage stage) {
    shapes_.emplace(stage.name, extents_of(stage.axes));
    if (const std::optional<Expr> reshaped = turned_back(stage)) {
      stage.body = *reshaped;
    } else if (loads_vectors(stage)) {
      stage.body = replace_reads(stage.body, [&](const Expr& access) {
        const std::optional<std::size_t> index = index_across(stage, access);
        return index ? read(turned(access, *index), access.type(),
                            with_last(access.operands(), *index))
                     : access;
      });
    }
    stages_.push_back(std::move(stage));
  }

  std::vector<Stage> stages() && { return std::move(stages_); }

 private:
  /// Where `stage` flattens an image that now lies with its channels last, reads a copy that has
  /// them back in their place. That is turned in squares, and `stage` is then the same memory.
  std::optional<Expr> turned_back(const Stage& stage) {
    const Expr& access = stage.body;
    if (stage.reduces() || access.op() != Op::read || constants_.contains(stage.name) ||
        reads_in(access).size() > 1 || reads_plainly(stage) || bytes_of(access.type()) != 4) {
      return std::nullopt;
    }
    const std::vector<Axis> axes = numbered_axes(shapes_.at(access.name()));
    const Expr position = row_major(variables_of(stage.axes), extents_of(stage.axes));
    for (std::size_t place = 0; place + 1 < axes.size(); ++place) {
      const auto moved = [&](auto items) {
        std::rotate(items.begin() + place, items.end() - 1, items.end());
        return items;
      };
      const Stage copy{"turn_" + stage.name, moved(axes), access.with(variables_of(axes))};
      const Expr there = row_major(moved(access.operands()), extents_of(copy.axes));
      if (turns_over(copy) && most_points(axes, sizes_) == most_points(stage.axes, sizes_) &&
          simplify(there - position, ranges_of(program_.sizes, stage)) == 0) {
        stages_.push_back(copy);
        return read(copy.name, access.type(), moved(access.operands()));
      }
    }
    return std::nullopt;
  }

  /// A plain copy turns its operand itself, and a product takes one by scalars and packs the other.
  /// But Winograd's method loads vectors of channels.
  bool loads_vectors(const Stage& stage) const {
    if (stage.axes.empty() || constants_.contains(stage.name) || reads_plainly(stage)) {
      return false;
    }
    const auto product = contraction_of(stage, stage.axes.size() - 1, program_.sizes, constants_);
    return !stage.reduces() || slides(stage, stage.body) ||
           (product && product->right.is_constant &&
            (product->group || suits_winograd(program_, stage)));
  }

  /// The index that should be last and is not, if the stage reads enough to pay for a copy.
  std::optional<std::size_t> index_across(const Stage& stage, const Expr& access) const {
    const std::vector<Expr>& shape = shapes_.at(access.name());
    const auto index = index_for_lanes(stage, stage.axes.size() - 1, access);
    const auto is_long = [&](const Expr& extent) {
      return range_of(extent, sizes_).high >= kFewestLanes;
    };
    const bool pays = index && *index + 1 < shape.size() && is_long(shape[*index]) &&
                      is_long(shape.back()) && is_long(stage.axes.back().extent) &&
                      bytes_of(access.type()) == 4 && !constants_.contains(access.name()) &&
                      most_points(stage.all_axes(), sizes_) >= most_elements(shape, sizes_) / 2;
    return pays ? index : std::nullopt;
  }

  /// The name of a copy of what `access` reads, with that index last.
  const std::string& turned(const Expr& access, std::size_t index) {
    const auto [copy, is_new] = copies_.try_emplace(
        {access.name(), index}, fmt::format("turn_{}_{}", index, access.name()));
    if (is_new) {
      const std::vector<Axis> axes = numbered_axes(shapes_.at(access.name()));
      stages_.push_back({copy->second, with_last(axes, index), access.with(variables_of(axes))});
    }
    return copy->second;
  }

  const Task& program_;
  std::set<std::string> constants_;
  Ranges sizes_;
  std::map<std::string, std::vector<Expr>> shapes_;
  std::map<std::pair<std::string, std::size_t>, std::string> copies_;
  std::vector<Stage> stages_;
};

}  // namespace

Task turn_operands(Task program) {
  Turner turner(program);
  for (const Stage& stage : program.stages) {
    turner.add(stage);
  }
  program.stages = std::move(turner).stages();
  return program;
}

}  // namespace tunefarm
