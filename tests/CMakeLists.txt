include(GoogleTest)

# Test code is compiled much more often than it is hot.
add_compile_options(-O0)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

function(tunefarm_tests name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;USES")
  add_executable(${name} ${arg_SOURCES})
  target_link_libraries(${name} PRIVATE ${arg_USES} GTest::gmock GTest::gtest_main)
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST PROPERTIES TIMEOUT 300)
endfunction()

tunefarm_tests(compiler_tests
  SOURCES compiler/compiled.cc compiler/random_task.cc compiler/graph/graph_test.cc
          compiler/ir/ir_test.cc compiler/schedule/random_schedule_test.cc
          compiler/schedule/schedule_test.cc compiler/space/space_test.cc
  USES driver measure)

tunefarm_tests(farm_tests
  SOURCES coordinator/coordinator_test.cc db/store_test.cc farm/bad_candidates_test.cc
          farm/socket_test.cc runtime/thread_pool_test.cc support/support_test.cc
  USES client coordinator driver runtime)
target_compile_definitions(farm_tests PRIVATE
  PROGRAMS="${PROJECT_BINARY_DIR}/bin" BAD_KERNELS="${CMAKE_CURRENT_BINARY_DIR}")
add_dependencies(farm_tests programs)

foreach(fault half_output dropped_term overread input_write stale_output endless greedy)
  add_library(${fault} MODULE farm/bad_kernel.c)
  target_compile_definitions(${fault} PRIVATE FAULT=${fault})
  add_dependencies(farm_tests ${fault})
endforeach()
