#include "compiler/schedule/task_file.h"

#include "compiler/ir/text.h"
#include "support/text.h"

namespace tunefarm {

TaskFile parse_task_file(std::string_view text) {
  TaskFile file;
  Tokens tokens(text, "task");
  do {
    const Position start = tokens.position();
    if (tokens.peek() == "schedule") {
      file.schedules.emplace_back(tokens);
    } else if (tokens.peek() == "intrinsic") {
      auto intrinsic = read_intrinsic(tokens);
      try {
        declare(file.intrinsics, std::move(intrinsic));
      } catch (const InputError& error) {
        tokens.fail_at(start, error.what());
      }
    } else if (tokens.peek() != "task") {
      tokens.expected("a first line such as 'task 1', 'schedule 1' or 'intrinsic 1'");
    } else if (file.task) {
      tokens.fail("a file holds one task, which may have several stages and outputs");
    } else {
      file.task = read_task(tokens, file.places);
    }
  } while (tokens.kind() != Tokens::Kind::text_end);
  return file;
}

std::string to_text(const TaskFile& file) {
  return (file.task ? to_text(*file.task) : "") +
         join(file.intrinsics, "", [](const auto& intrinsic) { return to_text(*intrinsic); }) +
         join(file.schedules, "", std::mem_fn(&HandSchedule::text));
}

}  // namespace tunefarm
