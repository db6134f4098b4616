#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>
#include <utility>

/// A service's log, on standard error. Thread-safe.
namespace tunefarm::log {

enum class Level { info, warning };

/// Names the program in every later line. Call it before starting threads.
void start(const std::string& program);

void write(Level level, std::string_view message);

template <typename... Args>
void info(fmt::format_string<Args...> format, Args&&... args) {
  write(Level::info, fmt::format(format, std::forward<Args>(args)...));
}

template <typename... Args>
void warning(fmt::format_string<Args...> format, Args&&... args) {
  write(Level::warning, fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace tunefarm::log
