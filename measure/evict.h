#pragma once

#include <cstdint>

#include "runtime/thread_pool.h"

namespace tunefarm::measure {

/// Drops `bytes` at `data`, which is aligned to 64, from every cache. The pool does the work, so
/// its threads are awake afterwards, as they are between two kernels of a model.
void evict(runtime::ThreadPool& pool, void* data, std::int64_t bytes);

}  // namespace tunefarm::measure
