#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "compiler/ir/task.h"

/// The text form of tasks, in which they travel and are stored. See docs/formats.md.
///
///   task 1
///   size m = 1..256
///   input x: float32[m, 64]
///   constant w: float32[64, 32]
///   product[i < m, j < 32] = sum(k < 64) x[i, k] * w[k, j]
///   relu[i < m, j < 32] = max(product[i, j], 0.0)
///   output relu
namespace tunefarm {

inline constexpr std::int64_t kTaskFormatVersion = 1;

std::string to_text(const Expr& expr);
std::string to_text(const Stage& stage);
/// It ends with a section for each of the task's intrinsics.
std::string to_text(const Task& task);

/// "float32[m, 64]".
std::string type_text(const Tensor& tensor);

/// Gives a valid task, or throws InputError.
Task parse_task(std::string_view text);

/// What a task's trials and winners are stored under: the hash of its text.
std::string key_of(const Task& task);

}  // namespace tunefarm
