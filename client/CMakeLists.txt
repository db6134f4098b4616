tunefarm_library(client SOURCES client.cc USES protocol)

# What other compilers link. It exports only what its one header declares.
add_library(tunefarm-client SHARED lookup.cc)
target_include_directories(tunefarm-client PUBLIC
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:include>)
target_compile_features(tunefarm-client INTERFACE cxx_std_17)
target_link_libraries(tunefarm-client PRIVATE client)
target_link_options(tunefarm-client PRIVATE LINKER:--exclude-libs,ALL)
set_target_properties(tunefarm-client PROPERTIES
  CXX_VISIBILITY_PRESET hidden EXPORT_NAME client SOVERSION 1
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
