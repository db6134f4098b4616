add_executable(tunefarm
  compile.cc farm.cc gpus.cc loaded_model.cc main.cc model.cc npy.cc operators.cc output.cc
  private_farm.cc progress.cc release.cc run.cc selection.cc tune.cc)
target_include_directories(tunefarm PRIVATE ${PROJECT_SOURCE_DIR}/runtime/include)
target_link_libraries(tunefarm PRIVATE client db driver onnx_import runtime
  CLI11::CLI11 nlohmann_json::nlohmann_json)
