# The programs find each other in their own folder.
install(TARGETS tunefarm tunefarm-builder tunefarm-coordinator tunefarm-measure DESTINATION bin)
if(TARGET tunefarm-emulator)
  install(TARGETS tunefarm-emulator DESTINATION bin)
endif()

install(TARGETS tunefarm-client EXPORT tunefarm DESTINATION lib)
install(FILES client/include/tunefarm/lookup.h runtime/include/tunefarm/model.h
        DESTINATION include/tunefarm)
install(EXPORT tunefarm NAMESPACE tunefarm:: FILE tunefarm-config.cmake
        DESTINATION lib/cmake/tunefarm)
