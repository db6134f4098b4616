add_library(fma_peak MODULE EXCLUDE_FROM_ALL fma_peak.cc)
target_link_libraries(fma_peak PRIVATE measure)

add_library(hide_avx512 MODULE EXCLUDE_FROM_ALL hide_avx512.cc)

foreach(program farm_load random_coordinator)
  add_executable(${program} EXCLUDE_FROM_ALL ${program}.cc)
  target_link_libraries(${program} PRIVATE coordinator_service)
  set_target_properties(${program} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
endforeach()

# It loads cuBLAS and cuDNN at run time, and takes only their declarations from the Toolkit.
add_executable(tunefarm-gpu-bench gpu/main.cc gpu/peers.cc gpu/survey.cc
  ${PROJECT_SOURCE_DIR}/engine/running/npy.cc)
target_link_libraries(tunefarm-gpu-bench PRIVATE
  driver measure nlohmann_json::nlohmann_json $<TARGET_NAME_IF_EXISTS:cuda_headers>)

if(CUDA_HEADERS)
  # The emulator under the real driver's name.
  file(GENERATE OUTPUT nothing.c CONTENT "")
  add_library(driver_double SHARED ${CMAKE_CURRENT_BINARY_DIR}/nothing.c)
  target_link_libraries(driver_double PRIVATE -Wl,--no-as-needed tunefarm-emulator)
  set_target_properties(driver_double PROPERTIES
    OUTPUT_NAME cuda SUFFIX .so.1 LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/driver)

  # It records only the driver's name, and gets whichever the loader finds.
  add_library(tunefarm-sabotage MODULE gpu/sabotage.cc)
  target_link_libraries(tunefarm-sabotage PRIVATE
    support cuda_headers -Wl,--no-as-needed driver_double)
  set_target_properties(tunefarm-sabotage PROPERTIES
    SKIP_BUILD_RPATH ON LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
endif()
