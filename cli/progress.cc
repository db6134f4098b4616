#include "cli/progress.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>

#include "cli/gpus.h"
#include "cli/json.h"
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

std::string gain_text(Milliseconds before, Milliseconds after) {
  return fmt::format("{} ms -> {} ms ({:.2f}x)", time_text(before), time_text(after),
                     before / after);
}

std::string progress_text(const Model& model, const wire::JobStatus& status, Seconds elapsed) {
  const Totals totals(model, status);
  std::string text =
      fmt::format("{:.0f} s, {}", elapsed.count(), counted(status.trials(), "trial"));
  if (status.failures() > 0) {
    text += fmt::format(", {} failed", status.failures());
  }
  if (!status.note().empty()) {
    return text + ", " + status.note();
  }
  text += is_emulator(status.device()) ? ", emulated" : "";
  return text + (totals.best_time.count() > 0 ? ", " + totals.text() : ", timing the defaults");
}

StatusLine::StatusLine(Clock::time_point started)
    : started_(started), on_terminal_(is_smart_terminal()), last_line_(started) {}

StatusLine::~StatusLine() {
  if (on_terminal_) {
    std::fputs(kClearLine, stderr);
  }
}

void StatusLine::show(double share_done, const std::string& text) {
  constexpr int kWidth = 20;
  if (const char* format = std::getenv("TUNEFARM_PROGRESS");
      format && std::string_view(format) == "json") {
    print_note(Json{{"share", std::min(share_done, 1.0)}, {"text", printable(text)}}.dump());
  } else if (on_terminal_) {
    const std::string bar(static_cast<std::size_t>(kWidth * std::min(share_done, 1.0)), '=');
    const std::string line = printable(fmt::format("[{:<{}}] {}", bar, kWidth, text));
    std::fprintf(stderr, "%s%s", kClearLine, line.substr(0, terminal_width() - 1).c_str());
  } else if (const auto now = Clock::now();
             now - last_line_ >= Seconds(now - started_ < Seconds(6) ? 2 : 5)) {
    last_line_ = now;
    print_note(text);
  }
}

}  // namespace tunefarm::cli
