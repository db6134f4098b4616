tunefarm_library(coordinator
  SOURCES contest.cc coordinator.cc dispatcher.cc job.cc search.cc service.cc task_search.cc
          threads.cc timing.cc
  USES db graph metrics protocol space)

add_executable(tunefarm-coordinator main.cc)
target_link_libraries(tunefarm-coordinator PRIVATE coordinator CLI11::CLI11)
