# For `pip install`, which cannot install system packages: says exactly which ones are missing, and
# then chooses what the preset does.
file(STRINGS ${CMAKE_CURRENT_LIST_DIR}/../scripts/packages.txt wanted REGEX "^(build|tune): ")
list(TRANSFORM wanted REPLACE "^[a-z]+: " "")
string(REPLACE " " ";" wanted "${wanted}")
list(REMOVE_DUPLICATES wanted)
find_program(DPKG_QUERY dpkg-query)
foreach(package ${wanted})
  if(DPKG_QUERY)
    execute_process(COMMAND ${DPKG_QUERY} -W -f "\${db:Status-Status}" ${package}
                    OUTPUT_VARIABLE status ERROR_QUIET)
    if(NOT status STREQUAL installed)
      string(APPEND missing " ${package}")
    endif()
  endif()
endforeach()
if(missing)
  message(FATAL_ERROR "tunefarm needs system packages that this machine lacks. On Debian 12:\n"
                      "  sudo apt-get install${missing}\n")
endif()

set(CMAKE_C_COMPILER clang-19)
set(CMAKE_CXX_COMPILER clang++-19)
set(CMAKE_CXX_COMPILER_LAUNCHER ${CMAKE_COMMAND} -E env CCACHE_BASEDIR=${CMAKE_SOURCE_DIR} ccache)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG" CACHE STRING "")

# The wheel that pyproject.toml requires for the build.
execute_process(
  COMMAND ${Python_EXECUTABLE} -c "import importlib.util; print(importlib.util.find_spec('onnx').origin)"
  OUTPUT_VARIABLE onnx_module OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
cmake_path(REPLACE_FILENAME onnx_module onnx-ml.proto OUTPUT_VARIABLE ONNX_PROTO)

# ONNX Runtime's headers. Where conda-forge is out of reach, the build goes on without the provider.
execute_process(COMMAND ${Python_EXECUTABLE} ${CMAKE_SOURCE_DIR}/scripts/conda.py onnxruntime
                TIMEOUT 300)
