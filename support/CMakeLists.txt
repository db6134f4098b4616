tunefarm_library(support
  SOURCES advice.cc error.cc file.cc hash.cc host.cc lines.cc log.cc process.cc secret.cc
          shared_library.cc text.cc timing_lock.cc
  USES fmt::fmt spdlog::spdlog PkgConfig::sodium Threads::Threads)
target_link_libraries(support PRIVATE nlohmann_json::nlohmann_json)

tunefarm_library(settings SOURCES settings.cc USES support CLI11::CLI11)

# What only long-running programs need.
tunefarm_library(service
  SOURCES http.cc metrics.cc
  USES settings PkgConfig::prometheus ${CIVETWEB_LIBRARY})
