#include <embedded/guest.h>

#include "compiler/codegen/clang.h"
#include "compiler/codegen/codegen.h"
#include "compiler/foreign/artifacts.h"
#include "compiler/foreign/build.h"
#include "compiler/foreign/instance.h"
#include "support/text.h"

namespace tunefarm::foreign {
namespace {

std::string c_type_of(Type type) {
  if (is_float(type)) {
    return type == Type::float64
               ? "double"
               : (type == Type::float32 ? "float"
                                        : (type == Type::float16 ? "_Float16" : "__bf16"));
  }
  return fmt::format("__{}INT{}_TYPE__", is_unsigned(type) ? "U" : "", 8 * bytes_of(type));
}

/// The compiler converts each scalar to its parameter's type, and refuses a call that does not fit.
std::string entry_for(const Kernel& kernel, const Configuration& configuration) {
  std::vector<std::string> passed;
  for (const Argument& argument : kernel.arguments) {
    if (!argument.symbol.empty() || (argument.by_value && argument.count != 1)) {
      throw InputError("a CPU's kernel takes only arrays and numbers");
    }
    const std::string address = fmt::format("tunefarm_arguments[{}]", passed.size());
    passed.push_back(argument.by_value ? fmt::format("*({}*){}", c_type_of(argument.type), address)
                                       : fmt::format("TUNEFARM_POINTER({})", address));
  }
  return fmt::format("#line 1 \"the call with your arguments\"\n#define TUNEFARM_CALL {}({})\n{}",
                     function_for(kernel, configuration), join(passed, ", "),
                     embedded::guest::entry);
}

}  // namespace

std::string build_for_cpu(const Kernel& kernel, const Configuration& configuration,
                          const InstructionSet& instructions, const Blobs& blobs) {
  const bool is_c = kernel.language == Kernel::Language::c;
  ClangInput input{.source = source_for(kernel, configuration) + entry_for(kernel, configuration),
                   .options = {"-x", is_c ? "c" : "c++", "-O2", "-ferror-limit=3"},
                   .headers = kernel.headers,
                   .is_hosted = true};
  if (!is_c) {
    input.options.insert(input.options.end(),
                         {"-Drestrict=__restrict__", "-Wno-register", "-Wno-c++11-narrowing"});
  }
  for (const std::string& option : compiler_options(kernel)) {
    const bool is_native =
        option == "-march=native" || option == "-mtune=native";  // Not the builder's own.
    std::ranges::copy(is_native ? clang_options_for(instructions) : std::vector{option},
                      std::back_inserter(input.options));
  }
  std::vector<std::string> objects{run_clang(input)};
  if (const std::optional<std::string> object = kernel.object_of(configuration)) {
    objects.push_back(blobs.contains(*object) ? blobs.at(*object)
                                              : throw InputError("its object file is missing"));
  }
  return link_library(std::move(objects), {.exports = kGuestEntry, .imports = Imports::own_glibc});
}

}  // namespace tunefarm::foreign
