#pragma once

#include "compiler/graph/extract.h"
#include "coordinator/workload.h"

namespace tunefarm::coordinator {

/// A run's calls, with their activations placed as a compiled model places them. The model must
/// have no symbolic sizes.
ModelCalls calls_of(const Partition& partition);

}  // namespace tunefarm::coordinator
