#include "support/log.h"

#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>

#include <array>

#include "support/error.h"
#include "support/text.h"

namespace tunefarm::log {
namespace {

Style current;

/// Printable text as the inside of a JSON string.
std::string escaped(std::string_view text) {
  std::string inside;
  for (const char c : text) {
    inside += c == '"' || c == '\\' || c == '\n' || c == '\t' ? fmt::format("\\u{:04x}", int{c})
                                                              : std::string(1, c);
  }
  return inside;
}

}  // namespace

void start(const std::string& program, const Style& style) {
  if (style.format != "text" && style.format != "json") {
    throw InputError("--log-format: '{}' is not text or json", printable(style.format));
  }
  if (style.level != "debug" && style.level != "info" && style.level != "warning") {
    throw InputError("--log-level: '{}' is not debug, info or warning", printable(style.level));
  }
  current = style;
  spdlog::set_default_logger(spdlog::stderr_logger_mt(program));
  spdlog::set_level(spdlog::level::from_str(style.level));
  spdlog::set_pattern(
      style.format == "json"
          ? R"({"time":"%Y-%m-%dT%H:%M:%S.%e%z","program":"%n","pid":%P,"level":"%l","message":"%v"})"
          : "%Y-%m-%d %H:%M:%S.%e %n[%P] %l: %v");
}

const Style& style() {
  return current;
}

void write(Level level, std::string_view message) {
  constexpr std::array kLevels{spdlog::level::debug, spdlog::level::info, spdlog::level::warn};
  const std::string text = printable(message);
  spdlog::log(kLevels.at(static_cast<std::size_t>(level)), "{}",
              current.format == "json" ? escaped(text) : text);
}

}  // namespace tunefarm::log
