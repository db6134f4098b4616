tunefarm_library(worker
  SOURCES child.cc file_limits.cc lodge.cc sandbox.cc worker.cc worker_main.cc
  USES protocol service PkgConfig::seccomp)
