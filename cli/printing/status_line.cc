#include "cli/printing/status_line.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>

#include "cli/printing/json.h"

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

StatusLine::StatusLine() : on_terminal_(is_smart_terminal()) {}

void StatusLine::clear() const {
  if (on_terminal_) {
    std::fputs(kClearLine, stderr);
  }
}

void StatusLine::note(const std::string& text) const {
  clear();
  print_note(text);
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
