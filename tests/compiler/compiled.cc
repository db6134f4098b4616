#include "tests/compiler/compiled.h"

#include <unistd.h>

#include <cmath>
#include <csignal>

#include "compiler/driver/artifact.h"
#include "compiler/ir/text.h"
#include "measure/bench.h"
#include "measure/inputs.h"

namespace tunefarm {
namespace {

constexpr int kThreads = 3;

/// A stray access or a hang kills the process, so the case in hand is printed from the handler.
class CrashNote {
 public:
  explicit CrashNote(std::string text) {
    note = std::move(text);
    for (const int signal : {SIGSEGV, SIGALRM}) {
      std::signal(signal, [](int) {
        ::_exit(::write(STDERR_FILENO, note.data(), note.size()) < 0 ? 2 : 1);
      });
    }
    ::alarm(60);
  }
  CrashNote(const CrashNote&) = delete;
  CrashNote& operator=(const CrashNote&) = delete;
  ~CrashNote() {
    ::alarm(0);
    std::signal(SIGSEGV, SIG_DFL);
  }

 private:
  static inline std::string note;
};

bool agree(const Value& actual, const Value& expected) {
  if (const auto single = static_cast<float>(expected.real); !std::isfinite(single)) {
    return actual.real == single || (std::isnan(actual.real) && std::isnan(expected.real));
  }
  return actual.integer == expected.integer &&
         std::abs(actual.real - expected.real) <=
             8 * expected.noise + std::numeric_limits<float>::denorm_min();
}

testing::AssertionResult run_at(Task task, const abi::Kernel& kernel,
                                const std::vector<std::int64_t>& sizes) {
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    task.sizes[i].range = {sizes[i], sizes[i]};
  }
  std::vector<measure::Buffer> buffers = measure::seeded_inputs(task);
  for (const std::string& output : task.outputs) {
    buffers.emplace_back(most_bytes(find_stage(task, output)->tensor(), ranges_of(task.sizes)))
        .poison();
  }
  buffers.emplace_back(kernel.prepared_bytes).poison();
  const measure::Buffer workspace(kernel.workspace_for(kThreads));
  std::vector<void*> pointers;
  std::ranges::transform(buffers, std::back_inserter(pointers), &measure::Buffer::data);

  static runtime::ThreadPool pool(kThreads);
  for (const abi::Function function : {kernel.prepare, kernel.run}) {
    workspace.poison();
    EXPECT_EQ(function(pointers.data(), sizes.data(), workspace.data(), pool.context()), 0);
  }

  Interpreter interpreter(task, sizes, {pointers.begin(), pointers.end()});
  for (std::size_t i = 0; i < task.outputs.size(); ++i) {
    const measure::Buffer& output = buffers[task.inputs.size() + i];
    const Type type = find_stage(task, task.outputs[i])->body.type();
    for (std::int64_t position = 0; position < output.size() / bytes_of(type); ++position) {
      const Value actual = load_value(type, output.data(), position);
      const Value expected = interpreter.at(task.outputs[i], position);
      if (!agree(actual, expected)) {
        return testing::AssertionFailure() << task.outputs[i] << " at " << position << " is "
                                           << actual.real << " / " << actual.integer << ", not "
                                           << expected.real << " / " << expected.integer << ", in\n"
                                           << to_text(task);
      }
    }
  }
  return testing::AssertionSuccess();
}

}  // namespace

testing::AssertionResult matches_interpreter(
    const Task& task, const Schedule& schedule,
    const std::vector<std::vector<std::int64_t>>& all_sizes) {
  const CrashNote note("crashed or hung on:\n" + to_text(task) + to_text(schedule));
  const measure::CheckedKernel kernel(build_artifact(task, schedule, {native_instruction_set()}));
  for (const std::vector<std::int64_t>& sizes : all_sizes) {
    if (testing::AssertionResult result = run_at(task, *kernel.code, sizes); !result) {
      return result << to_text(schedule);
    }
  }
  return testing::AssertionSuccess();
}

Task task_from(const std::string& text) {
  return parse_task("task 1\n" + text);
}

Schedule schedule_from(const std::string& text) {
  return parse_schedule("schedule 1\n" + text);
}

}  // namespace tunefarm
