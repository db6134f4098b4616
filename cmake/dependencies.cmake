find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)

find_package(CLI11 REQUIRED)
find_package(cppzmq REQUIRED)
find_package(dlpack REQUIRED)
find_package(Eigen3 REQUIRED)
find_package(fmt REQUIRED)
find_package(GTest REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(Protobuf REQUIRED)
find_package(spdlog REQUIRED)
find_package(ZLIB REQUIRED)
pkg_check_modules(icu REQUIRED icu-uc)  # Only a macro of its headers, so nothing links it.
pkg_check_modules(libpq REQUIRED IMPORTED_TARGET libpq)
pkg_check_modules(prometheus REQUIRED IMPORTED_TARGET prometheus-cpp-core)
pkg_check_modules(seccomp REQUIRED IMPORTED_TARGET libseccomp)
find_library(CIVETWEB_LIBRARY civetweb REQUIRED)
pkg_check_modules(sodium REQUIRED IMPORTED_TARGET libsodium)

# The definition of ONNX's files, from its wheel. The one that Debian has is too old.
find_file(ONNX_PROTO onnx-ml.proto PATHS ${PROJECT_SOURCE_DIR}/build/toolkit/onnx
          NO_DEFAULT_PATH REQUIRED)

# LLVM's own CMake package insists on every LLVM tool being installed, so ask llvm-config.
find_program(LLVM_CONFIG llvm-config-19 REQUIRED)
execute_process(COMMAND ${LLVM_CONFIG} --prefix
                OUTPUT_VARIABLE LLVM_PREFIX OUTPUT_STRIP_TRAILING_WHITESPACE)
add_library(llvm INTERFACE)
target_include_directories(llvm SYSTEM INTERFACE ${LLVM_PREFIX}/include)
foreach(name lldELF lldCommon LLVM-19 z zstd)
  find_library(${name}_LIBRARY ${name} HINTS ${LLVM_PREFIX}/lib REQUIRED)
  target_link_libraries(llvm INTERFACE ${${name}_LIBRARY})
endforeach()

# The CUDA Toolkit is optional. Only the emulator's driver and the GPU benchmark need its headers.
find_path(CUDA_HEADERS cuda.h PATH_SUFFIXES include
          PATHS ENV CUDA_HOME /usr/local/cuda ${PROJECT_SOURCE_DIR}/build/toolkit/nvidia/cu13)
if(CUDA_HEADERS)
  add_library(cuda_headers INTERFACE)
  target_include_directories(cuda_headers SYSTEM INTERFACE ${CUDA_HEADERS})
endif()
