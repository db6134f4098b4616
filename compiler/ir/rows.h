#pragma once

#include <optional>
#include <vector>

#include "compiler/ir/task.h"

namespace tunefarm {

/// Whether `stages`, of which the last is the result, work row by row, as a softmax or a layer
/// normalisation does:
///
///   peak[i]   = maximum(k) x[i, k]
///   exp[i, j] = exp(x[i, j] - peak[i])
///   total[i]  = sum(k) exp[i, k]
///   y[i, j]   = exp[i, j] / total[i]
///
/// Each reduction runs along memory and gives one value for each row, and no row needs another's
/// values. Returns how many of the result's leading axes number the rows.
std::optional<std::size_t> row_axes(const std::vector<const Stage*>& stages);

}  // namespace tunefarm
