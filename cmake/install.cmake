# Each component is a Debian package. The programs find each other in their own folder.
include(CMakePackageConfigHelpers)

foreach(service builder coordinator measure)
  install(TARGETS tunefarm-${service} DESTINATION bin COMPONENT ${service})
endforeach()

install(TARGETS tunefarm DESTINATION bin COMPONENT command)
install(FILES cli/completion/bash.bash RENAME tunefarm
        DESTINATION share/bash-completion/completions COMPONENT command)
install(FILES cli/completion/fish.fish RENAME tunefarm.fish
        DESTINATION share/fish/vendor_completions.d COMPONENT command)
install(FILES scripts/packages.txt DESTINATION share/tunefarm COMPONENT command)
if(TARGET tunefarm-emulator)
  install(TARGETS tunefarm-emulator DESTINATION lib/tunefarm COMPONENT command)
endif()

write_basic_package_version_file(tunefarm-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(TARGETS tunefarm-client EXPORT tunefarm DESTINATION lib COMPONENT client)
install(DIRECTORY include/tunefarm DESTINATION include COMPONENT client)
install(FILES include/tunefarm/model.h DESTINATION include/tunefarm COMPONENT python EXCLUDE_FROM_ALL)
install(EXPORT tunefarm NAMESPACE tunefarm:: FILE client.cmake
        DESTINATION lib/cmake/tunefarm COMPONENT client)
install(FILES cmake/tunefarm-config.cmake DESTINATION lib/cmake/tunefarm COMPONENT client)
install(TARGETS libtunefarm EXPORT engine DESTINATION lib COMPONENT engine)
install(EXPORT engine NAMESPACE tunefarm:: DESTINATION lib/cmake/tunefarm COMPONENT engine)
install(FILES ${PROJECT_BINARY_DIR}/tunefarm-config-version.cmake
        DESTINATION lib/cmake/tunefarm COMPONENT client)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The tunefarm developers")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "auto-tuning farm for tensor programs")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_COMPONENT_MEASURE_DESCRIPTION "Checks and times candidates, on a CPU or a GPU.")
set(CPACK_COMPONENT_BUILDER_DESCRIPTION "Compiles candidates.")
set(CPACK_COMPONENT_COORDINATOR_DESCRIPTION "Runs jobs, and keeps their results in PostgreSQL.")
set(CPACK_COMPONENT_COMMAND_DESCRIPTION "The command, with all that it takes to tune on one machine.")
set(CPACK_COMPONENT_CLIENT_DESCRIPTION "The library that looks up schedules, and the headers.")
set(CPACK_COMPONENT_ENGINE_DESCRIPTION "The library that tunes, compiles and runs models.")
set(CPACK_COMPONENTS_ALL builder client command coordinator engine measure)
set(CPACK_DEBIAN_BUILDER_PACKAGE_RECOMMENDS "clang-19, libomp-19-dev")
set(CPACK_DEBIAN_MEASURE_PACKAGE_RECOMMENDS libomp5-19)
set(CPACK_DEBIAN_CLIENT_PACKAGE_RECOMMENDS libdlpack-dev)
set(CPACK_DEBIAN_COMMAND_PACKAGE_NAME tunefarm)
set(same "(= ${PROJECT_VERSION})")
set(CPACK_DEBIAN_COMMAND_PACKAGE_DEPENDS
  "tunefarm-builder ${same}, tunefarm-coordinator ${same}, tunefarm-measure ${same}, postgresql (>= 15) | postgresql-15")
set(CPACK_DEBIAN_ENGINE_PACKAGE_DEPENDS
  "tunefarm ${same}, tunefarm-client ${same}, libdlpack-dev, libfmt-dev")
include(CPack)
