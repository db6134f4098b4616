#include "cli/progress.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>

#include "cli/gpus.h"
#include "cli/output.h"
#include "support/error.h"
#include "support/text.h"

namespace tunefarm::cli {
namespace {

constexpr const char* kClearLine = "\r\x1b[K";

bool is_smart_terminal() {
  const char* name = std::getenv("TERM");
  return ::isatty(STDERR_FILENO) != 0 && (name == nullptr || std::string_view(name) != "dumb");
}

std::size_t terminal_width() {
  winsize size{};
  return ::ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

}  // namespace

Totals::Totals(const Model& model, const wire::JobStatus& status) {
  for (int i = 0; i < std::ssize(model.tasks()); ++i) {
    const wire::TaskStatus task = i < status.tasks_size() ? status.tasks(i) : wire::TaskStatus();
    const double weight = model.tasks()[i].weight;
    default_time += Milliseconds(task.default_ms() * weight);
    best_time += Milliseconds(task.best_ms() * weight);
    untimed += task.best_ms() > 0 ? 0 : 1;
  }
}

std::string Totals::text() const {
  return fmt::format("{} ms -> {} ms ({:.2f}x)", time_text(default_time), time_text(best_time),
                     default_time / best_time);
}

Progress::Progress(const Model& model, Clock::time_point started, Seconds budget,
                   std::int64_t trials)
    : model_(model),
      started_(started),
      budget_(budget),
      trials_(trials),
      on_terminal_(is_smart_terminal()),
      last_line_(started) {}

Progress::~Progress() {
  if (on_terminal_) {
    std::fputs(kClearLine, stderr);
  }
}

std::string Progress::describe(const wire::JobStatus& status) const {
  const Totals totals(model_, status);
  std::string text = fmt::format("{:.0f} s, {}", Seconds(Clock::now() - started_).count(),
                                 counted(status.trials(), "trial"));
  if (status.failures() > 0) {
    text += fmt::format(", {} failed", status.failures());
  }
  if (!status.note().empty()) {
    return text + ", " + status.note();
  }
  text += is_emulator(status.device()) ? ", emulated" : "";
  return text + (totals.best_time.count() > 0 ? ", " + totals.text() : ", timing the defaults");
}

std::string Progress::bar(const wire::JobStatus& status) const {
  constexpr int kWidth = 20;
  const double by_time = budget_.count() > 0 ? (Clock::now() - started_) / budget_ : 0;
  const double by_trials =
      trials_ > 0 ? static_cast<double>(status.trials()) / static_cast<double>(trials_) : 0;
  const auto filled =
      static_cast<std::size_t>(kWidth * std::min(std::max(by_time, by_trials), 1.0));
  return fmt::format("[{:<{}}] ", std::string(filled, '='), kWidth);
}

void Progress::show(const wire::JobStatus& status) {
  if (on_terminal_) {
    const std::string line =
        printable(bar(status) + describe(status)).substr(0, terminal_width() - 1);
    std::fprintf(stderr, "%s%s", kClearLine, line.c_str());
  } else if (const auto now = Clock::now();
             now - last_line_ >= Seconds(now - started_ < Seconds(6) ? 2 : 5)) {
    last_line_ = now;
    print_note(describe(status));
  }
}

}  // namespace tunefarm::cli
