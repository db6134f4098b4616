tunefarm_library(worker
  SOURCES child.cc sandbox.cc worker.cc worker_main.cc
  USES protocol service PkgConfig::seccomp)
