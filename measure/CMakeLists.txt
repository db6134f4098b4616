tunefarm_library(measure
  SOURCES bench.cc buffer.cc circuit.cc cpu_machine.cc evict.cc gpu_machine.cc inputs.cc
          inspection.cc oracle.cc peak.cc race.cc referee.cc rehearsal.cc
  USES ir protocol runtime)

tunefarm_library(guests
  SOURCES guests/cpu_stand.cc guests/gpu_stand.cc guests/guest_referee.cc
  USES foreign measure)

add_executable(tunefarm-measure main.cc)
target_link_libraries(tunefarm-measure PRIVATE guests worker)
