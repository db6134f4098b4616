# What both a measure worker and a compiled model run kernels with.
add_library(runtime OBJECT extent.cc pages.cc thread_pool.cc
                           cuda/driver.cc cuda/graph.cc cuda/handles.cc cuda/module.cc)
target_link_libraries(runtime PUBLIC dlpack::dlpack Threads::Threads)

add_library(model_runtime OBJECT c_api.cc executor.cc generate.cc model.cc run.cc sampler.cc
                                 sizes.cc stock.cc cuda/copier.cc cuda/executor.cc cuda/series.cc
                                 cuda/verdicts.cc old_libraries.cc)
target_link_libraries(model_runtime PUBLIC runtime)

set_target_properties(runtime model_runtime PROPERTIES CXX_VISIBILITY_PRESET hidden)

# All of it as one object file, which the compiler carries and links into every model.
# libgcc brings the conversions of halves.
add_custom_command(
  OUTPUT runtime.o
  COMMAND ${CMAKE_CXX_COMPILER} -r -nostdlib -o runtime.o
          $<TARGET_OBJECTS:runtime> $<TARGET_OBJECTS:model_runtime> -lgcc
  DEPENDS runtime model_runtime $<TARGET_OBJECTS:runtime> $<TARGET_OBJECTS:model_runtime>
  COMMAND_EXPAND_LISTS)
add_library(runtime_object STATIC)
tunefarm_embed(runtime_object objects ${CMAKE_CURRENT_BINARY_DIR}/runtime.o)

add_subdirectory(aarch64)
