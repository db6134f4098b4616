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

tunefarm_library(emulated SOURCES cuda/emulated.cc USES measure)
target_compile_definitions(emulated PUBLIC
  EMULATOR="${PROJECT_BINARY_DIR}/bin/libtunefarm-emulator.so")

tunefarm_library(under_qemu SOURCES arm/under_qemu.cc USES measure)
set(arm_runner "")
if(TUNEFARM_HAS_CROSS_PACKAGES)
  set(arm_runner ${CMAKE_CURRENT_BINARY_DIR}/run_arm_kernel)
  add_custom_command(
    OUTPUT ${arm_runner}
    COMMAND ${CMAKE_C_COMPILER} --target=aarch64-linux-gnu -fuse-ld=lld -O1 -Wall -Wextra -Werror
            ${CMAKE_CURRENT_SOURCE_DIR}/arm/run_kernel.c -o ${arm_runner}
    DEPENDS arm/run_kernel.c)
  target_sources(under_qemu PRIVATE ${arm_runner})
endif()
target_compile_definitions(under_qemu PRIVATE ARM_RUNNER="${arm_runner}")

tunefarm_tests(compiler_tests
  SOURCES compiler/compiled.cc compiler/random_task.cc
          compiler/graph/forks_test.cc compiler/graph/graph_test.cc
          compiler/ir/ir_test.cc compiler/plan/plan_test.cc compiler/schedule/gpu_schedule_test.cc
          compiler/schedule/long_sum_test.cc
          compiler/schedule/random_schedule_test.cc compiler/schedule/schedule_test.cc
          compiler/schedule/tensorize_test.cc compiler/schedule/winograd_test.cc
          compiler/space/chain_test.cc compiler/space/gpu_space_test.cc
          compiler/space/space_test.cc
          measure/circuit_test.cc
  USES driver emulated plan under_qemu)

tunefarm_tests(emulator_tests
  SOURCES emulator/asynchrony_test.cc emulator/emulator_test.cc USES emulator)
if(CUDA_HEADERS)
  tunefarm_tests(emulator_program_tests SOURCES emulator/programs_test.cc
    USES tunefarm-emulator cuda_headers support nlohmann_json::nlohmann_json)
  target_compile_definitions(emulator_program_tests PRIVATE
    SOURCES="${PROJECT_SOURCE_DIR}" HOST_COMPILER="${CMAKE_CXX_COMPILER}")
endif()

add_executable(cuda_sweep cuda/sweep.cc)
target_link_libraries(cuda_sweep PRIVATE driver emulated)

if(CUDA_HEADERS)
  add_dependencies(emulated tunefarm-emulator)
  tunefarm_tests(cuda_tests SOURCES cuda/api_test.cc USES emulated cuda_headers)
endif()

tunefarm_tests(search_tests SOURCES search/explorer_test.cc USES search)

tunefarm_library(message_rig SOURCES fuzz/message_rig.cc USES coordinator_service)

tunefarm_tests(farm_tests
  SOURCES coordinator/audition_test.cc coordinator/coordinator_test.cc
          coordinator/levels_test.cc coordinator/plan_test.cc coordinator/search_test.cc
          coordinator/shared_farm_test.cc coordinator/trust_test.cc db/store_test.cc
          farm/bad_candidates_test.cc farm/link_test.cc runtime/thread_pool_test.cc
          support/support_test.cc
  USES client driver message_rig runtime)
target_compile_definitions(farm_tests PRIVATE
  PROGRAMS="${PROJECT_BINARY_DIR}/bin" BAD_KERNELS="${CMAKE_CURRENT_BINARY_DIR}")
add_dependencies(farm_tests programs)

tunefarm_tests(engine_tests SOURCES engine/engine_test.cc USES libtunefarm fmt::fmt)
add_dependencies(engine_tests programs)

add_executable(simulation coordinator/simulation/main.cc)
target_link_libraries(simulation PRIVATE job_search)
target_compile_options(simulation PRIVATE -O1)
add_test(NAME Simulation.LosesNoTrialAndEndsEveryJob COMMAND simulation 2000)

foreach(fault opens_socket writes_file reads_file half_output dropped_term overread input_write stale_output endless greedy)
  add_library(${fault} MODULE farm/bad_kernel.c)
  target_compile_definitions(${fault} PRIVATE FAULT=${fault})
  add_dependencies(farm_tests ${fault})
endforeach()

# The fuzz preset links these with libFuzzer. Other builds only compile them.
add_library(fuzz_targets OBJECT fuzz/fuzz_messages.cc fuzz/fuzz_npy.cc fuzz/fuzz_onnx.cc
  fuzz/fuzz_text.cc)
add_dependencies(fuzz_targets generated_headers)
set_target_properties(fuzz_targets PROPERTIES UNITY_BUILD OFF)
if(TUNEFARM_FUZZ)
  add_executable(fuzz_messages fuzz/fuzz_messages.cc)
  target_link_libraries(fuzz_messages PRIVATE message_rig export_file -fsanitize=fuzzer)
  add_executable(fuzz_npy fuzz/fuzz_npy.cc ${PROJECT_SOURCE_DIR}/engine/running/npy.cc)
  target_link_libraries(fuzz_npy PRIVATE support -fsanitize=fuzzer)
  add_executable(fuzz_text fuzz/fuzz_text.cc)
  target_link_libraries(fuzz_text PRIVATE foreign -fsanitize=fuzzer)
  add_executable(fuzz_onnx fuzz/fuzz_onnx.cc)
  target_link_libraries(fuzz_onnx PRIVATE onnx_import plan space -fsanitize=fuzzer)
endif()
