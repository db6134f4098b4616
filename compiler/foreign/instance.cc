#include "compiler/foreign/instance.h"

#include <algorithm>

#include "support/lines.h"
#include "support/text.h"

namespace tunefarm::foreign {
namespace {

/// NVRTC expands no macro in `#pragma unroll`. So by Kernel Tuner's convention such a parameter is
/// a constant, and a value of 0 leaves the unrolling to the compiler.
bool is_unroll_factor(const Kernel& kernel, const std::string& name) {
  return kernel.language == Kernel::Language::cuda &&
         name.find("loop_unroll_factor") != std::string::npos;
}

bool starts_with_any(const std::string& text, std::string_view starts) {
  return std::ranges::any_of(split_text(starts, " "),
                             [&](const std::string& start) { return text.starts_with(start); });
}

}  // namespace

std::string definitions_for(const Kernel& kernel, const Configuration& configuration) {
  std::string text;
  for (const auto& [name, formula] : kernel.defines) {
    const std::string value =
        join(split_text(formula.evaluate(configuration).text(), "\r\n"), "\\\n");
    text += is_unroll_factor(kernel, name) ? fmt::format("constexpr int {} = {};\n", name, value)
                                           : fmt::format("#define {} {}\n", name, value);
  }
  return text;
}

std::string source_for(const Kernel& kernel, const Configuration& configuration) {
  std::vector<std::vector<std::string>> idle_pragmas;
  for (const auto& [name, formula] : kernel.defines) {
    if (is_unroll_factor(kernel, name) && !formula.evaluate(configuration).truth()) {
      idle_pragmas.push_back({"pragma", "unroll", name});
    }
  }
  const auto chosen = static_cast<std::size_t>(kernel.source.evaluate(configuration).whole());
  if (chosen >= kernel.sources.size()) {
    throw InputError("the kernel has no source {}", chosen);
  }
  std::string text =
      "#line 1 \"parameters\"\n" + definitions_for(kernel, configuration) + "#line 1 \"kernel\"\n";
  for (std::string_view rest = without_mark(kernel.sources[chosen]); !rest.empty();) {
    const std::string_view line = take_line(rest);
    const bool is_idle = !idle_pragmas.empty() &&
                         contains(idle_pragmas, split_text(line.substr(0, line.find('/')), "# \t"));
    text.append(is_idle ? "" : line).push_back('\n');
  }
  return text;
}

std::string function_for(const Kernel& kernel, const Configuration& configuration) {
  const std::vector<std::string> names = kernel.parameter_names();
  std::string function;
  for (std::size_t at = 0, length = 1; at < kernel.name.size(); at += length) {
    for (length = 1;
         at + length < kernel.name.size() && is_identifier(kernel.name.substr(at, length + 1));) {
      ++length;
    }
    const std::string word = kernel.name.substr(at, length);
    const std::size_t place = std::ranges::find(names, word) - names.begin();
    function += place < names.size() ? configuration[place].text() : word;
  }
  return function;
}

std::vector<std::string> compiler_options(const Kernel& kernel) {
  // Headers travel with the kernel, and a worker has these libraries loaded.
  constexpr std::string_view kNeedless = "-I -lgomp -lomp -lpthread -lstdc++ -shared -fPIC -fpic";
  const bool is_cuda = kernel.language == Kernel::Language::cuda;
  std::vector<std::string> options;
  for (const std::string& option : kernel.options) {
    if (starts_with_any(option, kNeedless) || option == "-lm" ||
        (is_cuda && starts_with_any(option, "-O -arch --arch --gpu-architecture"))) {
      continue;
    }
    const bool is_allowed =
        is_cuda || (starts_with_any(option, "-O -D -U -f -m -std= -W -w -g -pthread -pedantic") &&
                    !starts_with_any(option, "-fplugin -fpass-plugin -mllvm -Wl, -Wp, -Wa, -gen"));
    if (!is_allowed) {
      throw InputError(
          "a kernel cannot have the compiler option {}\n"
          "  it may have -O, -D, -U, -I, -f, -m, -std=, -W and -g",
          printable(option));
    }
    options.push_back(option);
  }
  return options;
}

}  // namespace tunefarm::foreign
