foreach(level x86-64-v3 x86-64-v4)
  add_library(fma_peak_${level} MODULE EXCLUDE_FROM_ALL fma_peak.cc)
  target_compile_options(fma_peak_${level} PRIVATE -march=${level})
endforeach()
add_custom_target(fma_peak DEPENDS fma_peak_x86-64-v3 fma_peak_x86-64-v4)

# It loads cuBLAS and cuDNN at run time, and takes only their declarations from the Toolkit.
add_executable(tunefarm-gpu-bench gpu/main.cc gpu/peers.cc ${PROJECT_SOURCE_DIR}/cli/npy.cc)
target_link_libraries(tunefarm-gpu-bench PRIVATE runtime support $<TARGET_NAME_IF_EXISTS:cuda_headers>)
