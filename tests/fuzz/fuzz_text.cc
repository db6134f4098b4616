// Any text is refused with an InputError, or else prints as one that reads the same. Its schedules
// are then refused, or lower. As a formula, it is refused or has a value, within the span that it
// is said to have.

#include <array>
#include <cstdint>

#include "compiler/foreign/formula.h"
#include "compiler/ir/bounds.h"
#include "compiler/schedule/task_file.h"

namespace tunefarm {
namespace {

void try_as_formula(std::string text) try {
  const foreign::Formula formula(std::move(text), {"a", "b"});
  const std::array<foreign::Datum, 2> values{std::int64_t{3}, std::int64_t{-2}};
  const std::array<foreign::Span, 2> spans{{{1, 8}, {-4, 4}}};
  std::int64_t steps = 0;
  ensure(formula.may_hold(values, 0, spans, steps) || !formula.evaluate(values).truth(),
         "no solution is ruled out");
} catch (const InputError&) {  // NOLINT(bugprone-empty-catch): most texts are refused.
}

}  // namespace
}  // namespace tunefarm

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace tunefarm;
  try_as_formula({reinterpret_cast<const char*>(data), size});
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
