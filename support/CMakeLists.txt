tunefarm_library(support
  SOURCES error.cc file.cc hash.cc host.cc log.cc process.cc shared_library.cc text.cc timing_lock.cc
  USES fmt::fmt spdlog::spdlog PkgConfig::sodium Threads::Threads)

tunefarm_library(metrics SOURCES metrics.cc USES support PkgConfig::prometheus)
