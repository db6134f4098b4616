tunefarm_library(support
  SOURCES advice.cc error.cc file.cc hash.cc host.cc lines.cc log.cc process.cc secret.cc
          shared_library.cc text.cc timing_lock.cc
  USES fmt::fmt spdlog::spdlog PkgConfig::sodium Threads::Threads)

# What only long-running programs need.
tunefarm_library(service
  SOURCES http.cc metrics.cc settings.cc
  USES support CLI11::CLI11 PkgConfig::prometheus ${CIVETWEB_LIBRARY})
