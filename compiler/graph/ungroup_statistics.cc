#include <algorithm>
#include <ranges>

#include "compiler/graph/rewrites.h"
#include "compiler/graph/views.h"
#include "compiler/ir/affine.h"
#include "support/basics.h"

namespace tunefarm {
namespace {

/// What is looked up in a program.
struct Index {
  explicit Index(const Task& task)
      : program(task),
        aliases(find_aliases(task)),
        constants(constants_of(task)),
        readers(readers_of(task)) {
    for (const Stage& stage : task.stages) {
      stages.emplace(stage.name, &stage);
    }
  }

  const Task& program;
  Aliases aliases;
  std::set<std::string> constants;
  std::map<std::string, std::vector<std::string>> readers;
  std::map<std::string, const Stage*> stages;
};

/// Follows one reshape of `[n, channels, pixels...]` to `[n, groups, members...]`, up to the
/// reshapes that undo it. In between, each stage is as big as the image, or is one of its
/// statistics.
class Ungrouper {
 public:
  Ungrouper(const Index& index, const Stage& image, const Stage& grouped)
      : index_(index),
        program_(index.program),
        image_(image),
        grouped_(grouped),
        width_(image.axes[1].extent.integer() / grouped.axes[1].extent.integer()) {
    std::ranges::for_each(statistic_ | std::views::drop(2), [](Axis& axis) { axis.extent = 1; });
  }

  /// For each of those stages, the ones that take its place. Nothing if one is of another kind.
  std::map<std::string, std::vector<Stage>> rewritten() {
    std::map<std::string, std::vector<Stage>> changes{{grouped_.name, {copy_of(grouped_, image_)}}};
    take_in(grouped_);
    while (!waiting_.empty()) {
      const Stage* stage = waiting_.extract(waiting_.begin()).value();
      if (index_.aliases.contains(stage->name) &&
          extents_of(stage->axes) == extents_of(image_.axes)) {
        changes[stage->name] = {copy_of(*stage, *inside_.at(stage->body.name()))};
      } else if (!convert(*stage, changes[stage->name])) {
        return {};
      }
    }
    return std::ranges::any_of(inside_ | std::views::values, &Stage::reduces) ? changes
                                                                              : decltype(changes)();
  }

 private:
  void take_in(const Stage& stage) {
    inside_.emplace(stage.name, &stage);
    for (const std::string& reader : index_.readers.at(stage.name)) {
      waiting_.insert(index_.stages.at(reader));
    }
  }

  Stage copy_of(const Stage& stage, const Stage& source) const {
    return {stage.name, image_.axes,
            read(source.name, stage.body.type(), variables_of(image_.axes))};
  }

  bool is_whole(const std::vector<Axis>& axes) const {
    return extents_of(axes) == extents_of(grouped_.axes);
  }

  /// The stage's axes that run over the grouped image, or over its groups alone.
  std::optional<std::vector<Axis>> span_of(const Stage& stage) const {
    if (stage.axes.size() != grouped_.axes.size() || contains(program_.outputs, stage.name)) {
      return std::nullopt;
    }
    std::vector<Axis> span(stage.axes.begin(), stage.axes.begin() + 2);
    const std::vector<Expr> extents = extents_of(stage.axes);
    const bool is_statistic =
        extents[0] == grouped_.axes[0].extent && extents[1] == grouped_.axes[1].extent &&
        std::ranges::count(extents | std::views::drop(2), Expr(1)) == std::ssize(extents) - 2;
    if (!stage.reduces()) {
      return is_statistic || is_whole(stage.axes) ? std::optional(stage.axes) : std::nullopt;
    }
    span.insert(span.end(), stage.reduction_axes.begin(), stage.reduction_axes.end());
    return is_statistic && is_whole(span) ? std::optional(span) : std::nullopt;
  }

  bool convert(const Stage& stage, std::vector<Stage>& made) {
    const std::optional<std::vector<Axis>> span = span_of(stage);
    if (!span) {
      return false;
    }
    Stage own{stage.name, is_whole(stage.axes) ? image_.axes : statistic_, {}, {}, stage.reducer};
    std::vector<Expr> point = variables_of(own.axes);
    for (std::size_t axis = 2; stage.reduces() && axis < point.size(); ++axis) {
      own.reduction_axes.push_back({"k" + std::to_string(axis), image_.axes[axis].extent});
      point[axis] = variable(own.reduction_axes.back().name);
    }
    bool fits = !uses_axes_itself(stage.body);
    own.body = replace_reads(stage.body, [&](const Expr& access) {
      const std::optional<Expr> moved = inside_.contains(access.name())
                                            ? inner_read(access, stage, *span, point)
                                            : outer_read(access, stage, *span, made);
      fits &= moved.has_value();
      return moved.value_or(access);
    });
    if (stage.reduces()) {  // Each channel first, and then for each the others of its group.
      own.name += "c";
      made.push_back(own);
      point = variables_of(own.axes);
      point[1] = point[1] / width_ * width_ + variable("k");
      own = {stage.name,
             own.axes,
             read(own.name, own.body.type(), point),
             {{"k", width_}},
             stage.reducer};
    }
    made.push_back(std::move(own));
    take_in(stage);
    return fits;
  }

  /// Besides in the indices of its reads. A size is no axis.
  bool uses_axes_itself(const Expr& body) const {
    if (body.op() == Op::variable) {
      return std::ranges::count(program_.sizes, body.name(), &Size::name) == 0;
    }
    return body.op() != Op::read &&
           std::ranges::any_of(body.operands(), [&](const Expr& e) { return uses_axes_itself(e); });
  }

  /// It must be at the reader's own point, or of that point's group.
  std::optional<Expr> inner_read(const Expr& access, const Stage& reader,
                                 const std::vector<Axis>& span, std::vector<Expr> point) const {
    std::vector<Expr> expected = variables_of(span);
    if (!is_whole(inside_.at(access.name())->axes)) {
      std::fill(expected.begin() + 2, expected.end(), 0);
      std::fill(point.begin() + 2, point.end(), 0);
    } else if (!is_whole(span)) {
      return std::nullopt;
    }
    const Ranges ranges = ranges_of(program_.sizes, reader);
    return simplify(access, ranges) == simplify(access.with(expected), ranges)
               ? std::optional(access.with(point))
               : std::nullopt;
  }

  /// It must be a scale or the like, which a new stage spreads over the channels.
  std::optional<Expr> outer_read(const Expr& access, const Stage& reader,
                                 const std::vector<Axis>& span, std::vector<Stage>& made) const {
    const Expr channel = variable(image_.axes[1].name);
    Bindings known{{span[1].name, channel / width_}};
    if (span[2].extent == width_ && span.size() == image_.axes.size() + 1) {
      known.emplace(span[2].name, channel % width_);
    }
    const Expr plain = simplify(access, ranges_of(program_.sizes, reader));
    const auto is_unknown = [&](const Axis& axis) {
      return !known.contains(axis.name) && uses_variable(plain, axis.name);
    };
    if (!index_.constants.contains(access.name()) || std::ranges::any_of(span, is_unknown) ||
        std::ranges::any_of(plain.operands(), &Expr::reads_memory)) {
      return std::nullopt;
    }
    made.push_back({"spread_" + reader.name + "_" + std::to_string(made.size()),
                    {image_.axes[1]},
                    substitute(plain, known)});
    return read(made.back().name, access.type(), {channel});
  }

  const Index& index_;
  const Task& program_;
  const Stage& image_;
  const Stage& grouped_;
  std::int64_t width_;  ///< The channels of a group.
  std::vector<Axis> statistic_ = image_.axes;
  std::map<std::string, const Stage*> inside_;
  std::set<const Stage*> waiting_;  ///< Their other readers, in the program's order.
};

bool splits_channels(const Stage& image, const Stage& grouped) {
  if (image.axes.size() < 3 || grouped.axes.size() < 3 ||
      image.axes[0].extent != grouped.axes[0].extent ||
      extents_of(image.axes) == extents_of(grouped.axes)) {
    return false;
  }
  const auto channels = image.axes[1].extent.constant();
  const auto groups = grouped.axes[1].extent.constant();
  return channels && groups && *channels % *groups == 0;
}

}  // namespace

Task ungroup_statistics(Task program) {
  program = remove_unused(std::move(program));
  const Index index(program);
  std::map<std::string, std::vector<Stage>> changes;
  for (const Stage& stage : program.stages) {
    const auto image = index.stages.find(stage.body.name());
    if (index.aliases.contains(stage.name) && image != index.stages.end() &&
        !index.constants.contains(stage.name) && !changes.contains(stage.name) &&
        !contains(program.outputs, stage.name) && splits_channels(*image->second, stage)) {
      changes.merge(Ungrouper(index, *image->second, stage).rewritten());
    }
  }
  std::vector<Stage> stages;
  for (Stage& stage : program.stages) {
    if (!changes.contains(stage.name)) {
      stages.push_back(std::move(stage));
      continue;
    }
    for (Stage& made : changes.at(stage.name)) {
      made.body = simplify(made.body, ranges_of(program.sizes, made));
      stages.push_back(std::move(made));
    }
  }
  program.stages = std::move(stages);
  return program;
}

}  // namespace tunefarm
