#pragma once

#include "compiler/ir/task.h"
#include "runtime/extent.h"

namespace tunefarm {

/// The position of the size called `size`.
std::int64_t number_of(const std::string& size, const std::vector<Size>& sizes);

/// A formula of `sizes`, as the runtime takes it.
runtime::Extent extent_of(const Expr& expr, const std::vector<Size>& sizes);

}  // namespace tunefarm
