#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/ir/parser.h"
#include "compiler/schedule/hand.h"

namespace tunefarm {

/// The sections of a file that a person writes, in any order. A job's program has the same form.
struct TaskFile {
  std::optional<Task> task = {};  ///< It has no intrinsics of its own.
  Intrinsics intrinsics = {};
  std::vector<HandSchedule> schedules = {};
  Places places = {};
};

/// Throws TextError.
TaskFile parse_task_file(std::string_view text);

std::string to_text(const TaskFile& file);

}  // namespace tunefarm
