# The runtime once more, for the libraries of --target aarch64. It takes none of this build's flags,
# which are for this machine. Without the cross packages, its files are empty.
set(cross ${CMAKE_CXX_COMPILER} --target=aarch64-linux-gnu -fuse-ld=lld)
execute_process(COMMAND ${cross} -print-file-name=libstdc++.a
                OUTPUT_VARIABLE cross_library OUTPUT_STRIP_TRAILING_WHITESPACE)
set(needed libstdc++.so.6 libgcc_s.so.1 libc.so.6 libm.so.6 libpthread.so.0 libdl.so.2)
set(files aarch64.o ${needed})

string(REGEX MATCH "aarch64" found "${cross_library}")
set(TUNEFARM_HAS_CROSS_PACKAGES "${found}" CACHE INTERNAL "")

if(TUNEFARM_HAS_CROSS_PACKAGES)
  get_target_property(dlpack_headers dlpack::dlpack INTERFACE_INCLUDE_DIRECTORIES)
  foreach(part runtime model_runtime)
    get_target_property(sources ${part} SOURCES)
    list(TRANSFORM sources REPLACE "(.+)" "#include \"runtime/\\1\"\n")
    string(JOIN "" batch ${sources})
    file(CONFIGURE OUTPUT ${part}.cc CONTENT "${batch}")
    add_custom_command(
      OUTPUT ${part}.o
      COMMAND ${CMAKE_CXX_COMPILER_LAUNCHER} ${CMAKE_CXX_COMPILER} --target=aarch64-linux-gnu
              -std=c++20 -O2 -DNDEBUG -fPIC -fvisibility=hidden -Wall -Wextra -Werror
              -I${PROJECT_SOURCE_DIR} -I${PROJECT_SOURCE_DIR}/include -idirafter ${dlpack_headers}
              -MD -MF ${part}.d -c ${part}.cc -o ${part}.o
      DEPENDS ${CMAKE_CURRENT_BINARY_DIR}/${part}.cc
      DEPFILE ${part}.d)
  endforeach()
  add_custom_command(
    OUTPUT aarch64.o
    COMMAND ${cross} -r -nostdlib -o aarch64.o runtime.o model_runtime.o -lgcc
    DEPENDS ${CMAKE_CURRENT_BINARY_DIR}/runtime.o ${CMAKE_CURRENT_BINARY_DIR}/model_runtime.o)
  # These have a name and nothing else, so that a model can be linked where the real ones are not.
  foreach(library ${needed})
    add_custom_command(
      OUTPUT ${library}
      COMMAND ${cross} -shared -nostdlib -s -Wl,-soname,${library} -x c /dev/null -o ${library})
  endforeach()
else()
  message(WARNING "--target aarch64 will not work without libstdc++-12-dev-arm64-cross")
  add_custom_command(OUTPUT ${files} COMMAND ${CMAKE_COMMAND} -E rm -f ${files}
                     COMMAND ${CMAKE_COMMAND} -E touch ${files})
endif()

list(TRANSFORM files PREPEND ${CMAKE_CURRENT_BINARY_DIR}/)
add_library(aarch64_runtime STATIC)
tunefarm_embed(aarch64_runtime aarch64_objects ${files})
