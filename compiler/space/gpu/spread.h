#pragma once

#include <cstdint>

#include "compiler/space/step_writer.h"

namespace tunefarm {

/// How a stage's elements are dealt out to a GPU's threads.
struct Spread {
  std::int64_t threads = 256;  ///< In a block.
  std::int64_t team = 1;       ///< The threads that share each reduction, or each row.
  std::int64_t lanes = 1;      ///< Of each thread's vectors.
};

/// Gives each thread a vector along `axes`, and returns the loops that it made, outermost first.
Loops spread_elements(StepWriter& writer, const Loops& axes, const Spread& spread);

/// Gives each team one step of `rows`, and has its threads take turns along `across`, whose typical
/// length is `length`. With `in_blocks`, the rows are shared among blocks, whose loop is returned.
Loops spread_rows(StepWriter& writer, const Loops& rows, const Loops& across, std::int64_t length,
                  const Spread& spread, bool in_blocks);

/// The sizes of team worth trying on a row of `length`.
std::vector<std::int64_t> team_sizes(std::int64_t length);

}  // namespace tunefarm
