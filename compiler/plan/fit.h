#pragma once

#include "compiler/graph/partition.h"

namespace tunefarm {

/// Throws InputError unless `partition` can stand in for `program`: every call reads tensors that
/// are there by then, in their types and within their bytes; a call's bands cover each size once;
/// the outputs are all written; and no task brings a declaration of its own.
///
/// That makes it safe to lay out. Only running it shows that it computes the same.
void check_fit(const Partition& partition, const Task& program);

}  // namespace tunefarm
