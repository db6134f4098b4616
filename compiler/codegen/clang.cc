#include "compiler/codegen/clang.h"

#include <cstdlib>
#include <map>
#include <mutex>

#include "support/error.h"
#include "support/process.h"
#include "support/text.h"

namespace tunefarm {
namespace {

/// Returns what it says.
std::string run_clang(std::vector<std::string> arguments, std::vector<int> inherited = {}) {
  constexpr std::size_t kLongestComplaint = 4000;
  const std::optional<Path> program = find_clang();
  if (!program) {
    throw Error("an intrinsic in C needs clang-19\n  sudo apt-get install clang-19");
  }
  const Descriptor report = memory_file("");
  Process clang({.program = *program,
                 .arguments = std::move(arguments),
                 .output = report.get(),
                 .inherited = std::move(inherited),
                 .memory_limit = std::int64_t{2} << 30});
  if (!clang.ended(Seconds(25))) {
    throw InputError("clang did not finish within 25 seconds");
  }
  const std::string said = trimmed(read_if_present(report.path()));
  if (!clang.succeeded()) {
    std::vector<std::string> lines = split_text(printable(said.substr(0, kLongestComplaint)), "\n");
    // Its output is a file in memory, which has no name to remove.
    std::erase_if(lines, [](const std::string& line) {
      return line.find("unable to remove file") != std::string::npos;
    });
    throw InputError("its C does not compile:\n  {}", join(lines, "\n  "));
  }
  return said;
}

/// A file system for clang that holds `source` and the folder `headers`, and nothing else.
std::string only_files(const std::string& source, const std::string& headers) {
  return fmt::format(
      "{{'version': 0, 'redirecting-with': 'redirect-only', 'roots': ["
      "{{'type': 'file', 'name': '{0}', 'external-contents': '{0}'}}, "
      "{{'type': 'directory-remap', 'name': '{1}', 'external-contents': '{1}'}}]}}",
      source, headers);
}

}  // namespace

std::optional<Path> find_clang() {
  const char* chosen = std::getenv("TUNEFARM_CLANG");
  std::vector<Path> folders = folders_on_path();
  folders.emplace_back("/usr/bin");
  return find_program(chosen != nullptr ? chosen : "clang-19", folders);
}

std::string compile_c(const std::string& source, const InstructionSet& instructions) {
  constexpr std::size_t kMostRemembered = 64;
  static std::mutex mutex;
  static std::map<std::string, std::string> remembered;
  const std::scoped_lock lock(mutex);
  const std::string key = fmt::format("{}\n{}", instructions.name, source);
  if (const auto found = remembered.find(key); found != remembered.end()) {
    return found->second;
  }
  static const std::string kHeaders = run_clang({"-print-resource-dir"}) + "/include";
  const Descriptor input = memory_file(source);
  const Descriptor files = memory_file(only_files(input.path(), kHeaders));
  const Descriptor bitcode = memory_file("");
  std::vector<std::string> arguments = split_text(
      "--no-default-config -x c -std=gnu17 -O2 -fPIC -ffreestanding -nostdlibinc -fwrapv "
      "-fno-math-errno "
      "-fno-stack-protector -fno-temp-file -fno-crash-diagnostics -Werror=date-time -emit-llvm -c",
      " ");
  for (const std::string& extension : instructions.extensions()) {
    arguments.push_back("-m" + extension);
  }
  arguments.insert(arguments.end(),
                   {fmt::format("-march=x86-64-v{}", instructions.level), "-Xclang", "-ivfsoverlay",
                    "-Xclang", files.path(), input.path(), "-o", bitcode.path()});
  run_clang(arguments, {input.get(), files.get(), bitcode.get()});
  if (remembered.size() == kMostRemembered) {
    remembered.clear();
  }
  return remembered[key] = read_if_present(bitcode.path());
}

}  // namespace tunefarm
