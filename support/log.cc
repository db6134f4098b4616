#include "support/log.h"

#include <spdlog/pattern_formatter.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>

#include <array>
#include <nlohmann/json.hpp>

#include "support/error.h"
#include "support/text.h"

namespace tunefarm::log {
namespace {

Style current;
bool is_started = false;

std::string pattern_of(const Style& style) {
  return style.format == "json"
             ? R"({"time":"%Y-%m-%dT%H:%M:%S.%e%z","program":"%n","pid":%P,"level":"%l","message":%v})"
             : "%Y-%m-%d %H:%M:%S.%e %n[%P] %l: %v";
}

std::string as_logged(const Style& style, std::string_view message) {
  return style.format == "json" ? nlohmann::json(printable(message)).dump() : printable(message);
}

spdlog::level::level_enum level_of(Level level) {
  constexpr std::array kLevels{spdlog::level::debug, spdlog::level::info, spdlog::level::warn};
  return kLevels.at(static_cast<std::size_t>(level));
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
  is_started = true;
  spdlog::set_default_logger(spdlog::stderr_logger_mt(program));
  spdlog::set_level(spdlog::level::from_str(style.level));
  spdlog::set_pattern(pattern_of(style));
}

std::string line(const std::string& program, const Style& style, Level level,
                 std::string_view message) {
  spdlog::memory_buf_t text;
  spdlog::pattern_formatter(pattern_of(style))
      .format({program, level_of(level), as_logged(style, message)}, text);
  return {text.data(), text.size()};
}

void write(Level level, std::string_view message) {
  if (is_started) {
    spdlog::log(level_of(level), "{}", as_logged(current, message));
  }
}

}  // namespace tunefarm::log
