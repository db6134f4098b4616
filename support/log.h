#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>
#include <utility>

/// A service's log, on standard error. It is silent in a process that has not started it.
/// Thread-safe.
namespace tunefarm::log {

enum class Level { debug, info, warning };

/// The values of --log-format and --log-level.
struct Style {
  std::string format = "text";
  std::string level = "info";
};

/// Names the program in every later line. Call it before starting threads. Throws InputError.
void start(const std::string& program, const Style& style);

/// One line as `program` would log it, for a log other than this process's own.
std::string line(const std::string& program, const Style& style, Level level,
                 std::string_view message);

void write(Level level, std::string_view message);

template <typename... Args>
void debug(fmt::format_string<Args...> format, Args&&... args) {
  write(Level::debug, fmt::format(format, std::forward<Args>(args)...));
}

template <typename... Args>
void info(fmt::format_string<Args...> format, Args&&... args) {
  write(Level::info, fmt::format(format, std::forward<Args>(args)...));
}

template <typename... Args>
void warning(fmt::format_string<Args...> format, Args&&... args) {
  write(Level::warning, fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace tunefarm::log
