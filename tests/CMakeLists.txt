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
