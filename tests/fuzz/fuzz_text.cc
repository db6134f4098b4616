// Any text is refused with an InputError, or else prints as one that reads the same. Its schedules
// are then refused, or lower.

#include <cstdint>

#include "compiler/ir/bounds.h"
#include "compiler/schedule/task_file.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace tunefarm;
  TaskFile file;
  try {
    file = parse_task_file({reinterpret_cast<const char*>(data), size});
  } catch (const InputError&) {
    return 0;
  }
  const std::string printed = to_text(file);
  ensure(to_text(parse_task_file(printed)) == printed, "a printed file reads the same");
  if (!file.task || find_stray_read(*file.task)) {
    return 0;
  }
  file.task->intrinsics = file.intrinsics;
  for (const HandSchedule& hand : file.schedules) {
    try {
      hand.checked_steps(*file.task, std::vector<std::size_t>(hand.decisions(*file.task).size()),
                         target_named("x86-64-v3", 1));
    } catch (const InputError&) {
      return 0;
    }
  }
  return 0;
}
