tunefarm_library(export_file SOURCES winners/export_file.cc USES foreign plan protocol)

tunefarm_library(replay
  SOURCES replay/recording.cc replay/replay.cc
  USES search nlohmann_json::nlohmann_json ZLIB::ZLIB)

tunefarm_library(kernels
  SOURCES kernels/headers.cc kernels/kernels.cc kernels/result_files.cc kernels/t1.cc
  USES client foreign nlohmann_json::nlohmann_json)

add_library(engine OBJECT
  compile.cc explain.cc library.cc output_path.cc submission.cc tune.cc wording.cc
  admin/backup.cc admin/doctor.cc admin/jobs.cc admin/keys.cc admin/records.cc
  checks/checker.cc checks/children.cc checks/declarations.cc checks/drift.cc
  checks/inspector.cc checks/notebook.cc
  model/import_model.cc model/imported.cc model/model.cc model/source_file.cc model/task_model.cc
  running/executable.cc running/library_file.cc running/npy.cc running/profile.cc running/session.cc
  site/gpus.cc site/lasting_farm.cc site/private_farm.cc site/services.cc site/site.cc site/targets.cc
  winners/nearest.cc winners/plans.cc winners/selection.cc winners/winners.cc)
target_link_libraries(engine PUBLIC
  client coordinator driver export_file measure onnx_import private_server runtime settings worker
  nlohmann_json::nlohmann_json)

# What other programs link. All that the engine is built on stays hidden in it.
add_library(libtunefarm SHARED addressee.cc)
target_link_libraries(libtunefarm PRIVATE engine runtime INTERFACE $<INSTALL_INTERFACE:fmt>)
target_include_directories(libtunefarm INTERFACE $<INSTALL_INTERFACE:include>)
target_compile_features(libtunefarm INTERFACE cxx_std_20)
target_link_options(libtunefarm PRIVATE LINKER:--exclude-libs,ALL LINKER:--no-undefined)
set_target_properties(libtunefarm PROPERTIES OUTPUT_NAME tunefarm EXPORT_NAME tunefarm SOVERSION 0
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
