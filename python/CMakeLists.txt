# The package is importable from the build folder's python/. Its two modules are apart so that
# running a compiled model needs none of the libraries that tuning does.
if(SKBUILD)
  set(CMAKE_REQUIRE_FIND_PACKAGE_Python ON)
else()
  find_program(Python_EXECUTABLE NAMES python python3 HINTS ${PROJECT_SOURCE_DIR}/build/venv/bin)
endif()
find_package(Python 3.11 COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
if(NOT Python_FOUND OR NOT nanobind_ROOT)
  message(STATUS "there is no Python with its headers and nanobind, so its package is left out")
  return()
endif()
find_package(nanobind CONFIG REQUIRED)

set(CMAKE_UNITY_BUILD OFF)
set(package ${CMAKE_CURRENT_BINARY_DIR}/tunefarm)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${package})

set(alone engine/output_path.cc engine/running/executable.cc engine/running/library_file.cc
          support/advice.cc support/error.cc support/file.cc support/shared_library.cc
          support/text.cc)
list(TRANSFORM alone PREPEND ${PROJECT_SOURCE_DIR}/)
nanobind_add_module(_runtime STABLE_ABI NB_DOMAIN tunefarm NB_SUPPRESS_WARNINGS NOMINSIZE
                    bindings/runtime.cc ${alone})
target_link_libraries(_runtime PRIVATE fmt::fmt-header-only)
set_target_properties(_runtime PROPERTIES UNITY_BUILD ON)

nanobind_add_module(_engine STABLE_ABI NB_DOMAIN tunefarm NB_SUPPRESS_WARNINGS
                    bindings/engine.cc bindings/kernels.cc)
target_link_libraries(_engine PRIVATE engine kernels runtime)
set_target_properties(_engine PROPERTIES UNITY_BUILD ON)

# The engine is also ONNX Runtime's plugin library.
if(TARGET onnxruntime_provider)
  target_link_libraries(_engine PRIVATE onnxruntime_provider)
  set(_engine_exports "CreateEpFactories; ReleaseEpFactory; ")
endif()

get_target_property(nanobind_library _runtime LINK_LIBRARIES)
list(FILTER nanobind_library INCLUDE REGEX ^nanobind)  # Its name hangs on the ABI.
target_compile_options(${nanobind_library} PRIVATE -w)

foreach(module _runtime _engine)
  file(GENERATE OUTPUT ${module}.map CONTENT "{ global: PyInit_${module}; ${${module}_exports}local: *; };")
  target_link_options(${module} PRIVATE
    LINKER:--version-script=${CMAKE_CURRENT_BINARY_DIR}/${module}.map)
  install(TARGETS ${module} DESTINATION .. COMPONENT python EXCLUDE_FROM_ALL)
  add_dependencies(programs ${module})
endforeach()

file(MAKE_DIRECTORY ${package}/programs/share)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/scripts ${package}/programs/share/tunefarm SYMBOLIC)
file(CREATE_LINK ${CMAKE_RUNTIME_OUTPUT_DIRECTORY} ${package}/programs/bin SYMBOLIC)
file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} 
     tunefarm/*.py* tunefarm/py.typed tunefarm/kernel_tuner tunefarm/tvm
     tunefarm/onnxruntime tunefarm/torch)
foreach(source ${sources})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/${source} ${CMAKE_CURRENT_BINARY_DIR}/${source} SYMBOLIC)
endforeach()

# So that torch.compile finds its back end here too, as pyproject.toml has it for an installed one.
set(metadata tunefarm_checkout-${PROJECT_VERSION}.dist-info)
file(GENERATE OUTPUT ${metadata}/METADATA
     CONTENT "Metadata-Version: 2.1\nName: tunefarm-checkout\nVersion: ${PROJECT_VERSION}\n")
file(GENERATE OUTPUT ${metadata}/entry_points.txt
     CONTENT "[torch_dynamo_backends]\ntunefarm = tunefarm.torch:backend\n")
