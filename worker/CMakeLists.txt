tunefarm_library(worker SOURCES child.cc worker.cc worker_main.cc USES protocol metrics CLI11::CLI11)
