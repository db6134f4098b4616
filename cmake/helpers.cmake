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
