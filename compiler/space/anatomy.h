#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "compiler/ir/target.h"
#include "compiler/schedule/loop_plan.h"
#include "compiler/space/dots.h"

namespace tunefarm {

/// An axis as a sketch sees it: a symbolic extent counts at its typical size.
struct SizedAxis {
  std::size_t position = 0;  ///< Among its stage's parallel axes, or its reduction axes.
  std::int64_t extent = 1;
  std::int64_t most = extent;  ///< At the largest sizes.
};

/// How a panel is made of narrower constants, which each run decodes.
struct Decoder {
  std::vector<Expr> reads;  ///< As the sum would make them, one of each tensor. The codes lead.
  std::int64_t codes_in_byte = 1;  ///< Neighbours along the innermost depth axis that share one.
  double operations = 1;           ///< For each vector.
};

/// An operand that varies along the columns but not the rows, such as the weights of a product.
struct Panel {
  Expr access;
  std::size_t column_index = 0;  ///< Which of its indices is the column.
  bool constant = false;
  bool contiguous = false;  ///< Its columns are neighbours in memory as it is.
  std::int64_t bytes = 0;
  double sharers = 1;                   ///< The strips that one whole copy of it serves.
  std::optional<Decoder> decoder = {};  ///< With one, `bytes` are those of the codes.
  bool is_shared = false;  ///< All tilings pack it alike, so that a task's bands share one copy.
};

/// A stage that is stored whole, together with what is computed on the way to it. A sketch views
/// it as a batch of matrices: vectors run along the columns, and a register tile spans some rows.
struct Unit {
  Stage root;
  std::optional<Stage> reduction = {};  ///< The root reads it point by point.
  std::vector<Stage> feeders = {};      ///< Copies and arithmetic that only the reduction reads.

  std::optional<SizedAxis> columns = {};  ///< Absent only if the stage has a single element.
  std::vector<SizedAxis> rows = {};       ///< Up to two neighbours, the outer one first.
  std::int64_t batches = 1;

  /// The reduction's axes, ordered so that the innermost has the smallest stride in memory.
  std::vector<SizedAxis> depth = {};

  std::optional<Panel> panel = {};

  /// The reduction's other operands are the same in every column, or in each group of columns, as
  /// in a product or an ordinary convolution. In a stencil, such as a pooling or a depthwise
  /// convolution, they are not.
  bool broadcasts = false;
  std::optional<std::int64_t> group = {};  ///< Its columns, if there are several groups.

  /// The innermost depth axis has a fixed extent, and runs along the memory of what is broadcast,
  /// and of a panel that is no constant.
  bool has_dense_depth = false;

  std::optional<double> unpadded = {};  ///< As `unpadded_share` gives it.

  /// If the innermost depth axis is a window that slides along the last row axis, the step from one
  /// row's window to the next. Then rows read some of the same elements. Otherwise 0.
  std::int64_t slide = 0;

  /// That window has changed places with the members of a narrow group, which come just before it.
  bool slides_within_members = false;

  bool has_strided_columns = false;  ///< In the first operand besides the panel.
  bool has_scattered_feed = false;   ///< A feeder divides its last axis up, as a shuffle does.

  std::optional<Dots> dots = {};  ///< For a constant panel, along the innermost depth axis.

  std::int64_t row_stride = 0;  ///< In bytes, of the first operand besides the panel; 0 if unknown.
  std::int64_t streamed_bytes = 0;  ///< Of all that it reads except the panel.
};

struct Anatomy {
  Schedule prelude;  ///< Inlines what needs no storage, and gives each reduction a root.
  std::vector<Unit> units;
  Task task;  ///< After the prelude.
};

/// Finds the structure that sketches build on. It takes any valid task.
Anatomy dissect(const Task& task, const Target& target);

}  // namespace tunefarm
