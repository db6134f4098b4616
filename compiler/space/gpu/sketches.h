#pragma once

#include <optional>

#include "compiler/ir/gpu.h"
#include "compiler/space/anatomy.h"
#include "compiler/space/choice.h"

/// The GPU's sketches. Every point of each fits the architecture that it was made for.
namespace tunefarm {

/// Together they schedule every stage. It takes any valid task.
Sketches gpu_sketches(const Task& task, const Gpu& gpu);

/// For a unit whose reduction is a product or a convolution. `task` has its feeders inlined.
///
///   blocks of rows x columns, and of parts of the depth:
///     for each tile of the depth, in a pipeline:
///       threads:  copy both operands' tiles to shared memory
///       threads:  accumulators[rows][columns] += ...
///     threads:  root = f(accumulators)
std::optional<Sketch> product_sketch(const Task& task, const Unit& unit, const Gpu& gpu);

/// For any unit: each element, or each vector of them, goes to a thread or a team of threads.
Sketch spread_sketch(const Task& task, const Unit& unit, const Gpu& gpu);

/// For a task that works row by row: one launch, in which a team of threads takes each row through
/// all the stages. Only the reductions' results are stored, in shared memory.
std::optional<Sketches> team_sketch(const Task& task, const Gpu& gpu);

}  // namespace tunefarm
