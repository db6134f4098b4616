#include "support/log.h"

#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>

#include "support/text.h"

namespace tunefarm::log {

void start(const std::string& program) {
  spdlog::set_default_logger(spdlog::stderr_logger_mt(program));
  spdlog::set_pattern("%Y-%m-%d %H:%M:%S.%e %n[%P] %l: %v");
}

void write(Level level, std::string_view message) {
  spdlog::log(level == Level::info ? spdlog::level::info : spdlog::level::warn, "{}",
              printable(message));
}

}  // namespace tunefarm::log
