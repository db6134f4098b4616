# The execution provider has no file of its own. It goes into libtunefarm.so and into the Python
# package's engine, so that a process holds one compiler, and a wheel ships one.
find_path(ONNXRUNTIME_HEADERS onnxruntime_cxx_api.h NO_DEFAULT_PATH
          PATHS ${PROJECT_SOURCE_DIR}/build/conda/onnxruntime/include/onnxruntime/core/session)
if(NOT ONNXRUNTIME_HEADERS)
  message(STATUS "there are no headers of ONNX Runtime, so its execution provider is left out")
  return()
endif()

add_library(onnxruntime_provider OBJECT
  plugin/cache.cc plugin/compiler.cc plugin/context.cc plugin/factory.cc plugin/graph_proto.cc
  plugin/kernel.cc plugin/options.cc plugin/parts.cc plugin/provider.cc plugin/refusals.cc
  plugin/source.cc)
target_include_directories(onnxruntime_provider SYSTEM PRIVATE ${ONNXRUNTIME_HEADERS})
target_link_libraries(onnxruntime_provider PRIVATE engine)
set_target_properties(onnxruntime_provider PROPERTIES CXX_VISIBILITY_PRESET hidden)
target_link_libraries(libtunefarm PRIVATE onnxruntime_provider)
