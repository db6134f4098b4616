set(generated ${PROJECT_BINARY_DIR}/generated)
add_custom_command(
  OUTPUT ${generated}/farm.pb.cc ${generated}/farm.pb.h
  COMMAND protobuf::protoc --cpp_out=${generated} -I ${CMAKE_CURRENT_SOURCE_DIR} farm.proto
  DEPENDS farm.proto)
add_custom_target(generated_headers DEPENDS ${generated}/farm.pb.h)

tunefarm_library(protocol
  SOURCES keys.cc link.cc listener.cc message.cc transport.cc ${generated}/farm.pb.cc
  USES support protobuf::libprotobuf cppzmq)
add_dependencies(protocol generated_headers)
set_source_files_properties(${generated}/farm.pb.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
