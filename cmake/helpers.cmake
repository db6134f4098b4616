# tunefarm_library(NAME SOURCES files... USES libraries...)
function(tunefarm_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;USES")
  add_library(${name} STATIC ${arg_SOURCES})
  target_link_libraries(${name} PUBLIC ${arg_USES})
endfunction()

# tunefarm_embed(TARGET NAME files...)
#
# Builds files into a target. <embedded/NAME.h> declares each as a std::string_view in
# tunefarm::embedded::NAME, named by its stem, and all of them in order as `all()`.
function(tunefarm_embed target name)
  set(stem ${PROJECT_BINARY_DIR}/generated/embedded/${name})
  foreach(file ${ARGN})
    cmake_path(ABSOLUTE_PATH file)
    cmake_path(GET file STEM item)
    string(MAKE_C_IDENTIFIER ${item} item)
    set(symbol tunefarm_${name}_${item})
    list(APPEND files ${file})
    list(APPEND items ${item})
    string(APPEND declarations
      "extern \"C\" const char ${symbol}[], ${symbol}_end[];\n"
      "inline const std::string_view ${item}(${symbol}, ${symbol}_end);\n")
    string(APPEND assembly
      ".globl ${symbol}, ${symbol}_end\n${symbol}:\n.incbin \"${file}\"\n${symbol}_end:\n")
  endforeach()
  list(JOIN items ", " items)
  file(GENERATE OUTPUT ${stem}.h CONTENT
    "#pragma once\n#include <array>\n#include <string_view>\nnamespace tunefarm::embedded::${name} {\n${declarations}inline auto all() { return std::array{${items}}; }\n}\n")
  file(GENERATE OUTPUT ${stem}.c CONTENT "__asm__(\".include \\\"${stem}.s\\\"\");\n")
  file(GENERATE OUTPUT ${stem}.s CONTENT ".section .rodata\n${assembly}")
  set_source_files_properties(${stem}.c PROPERTIES OBJECT_DEPENDS "${stem}.s;${files}"
                              SKIP_UNITY_BUILD_INCLUSION ON)
  target_sources(${target} PRIVATE ${stem}.c)
endfunction()

# tunefarm_protobuf(TARGET FOLDER NAME)
#
# Builds the classes of FOLDER/NAME.proto into a target. <NAME.pb.h> declares them.
add_custom_target(generated_headers)
function(tunefarm_protobuf target folder name)
  set(generated ${PROJECT_BINARY_DIR}/generated)
  add_custom_command(
    OUTPUT ${generated}/${name}.pb.cc ${generated}/${name}.pb.h
    COMMAND protobuf::protoc --cpp_out=${generated} -I ${folder} ${name}.proto
    DEPENDS ${folder}/${name}.proto)
  add_custom_target(${name}_header DEPENDS ${generated}/${name}.pb.h)
  add_dependencies(generated_headers ${name}_header)
  add_dependencies(${target} ${name}_header)
  target_sources(${target} PRIVATE ${generated}/${name}.pb.cc)
  target_link_libraries(${target} PUBLIC protobuf::libprotobuf)
  set_source_files_properties(${generated}/${name}.pb.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
endfunction()
