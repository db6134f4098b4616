#include <embedded/old_glibc.h>
#include <fcntl.h>
#include <link.h>
#include <lld/Common/Driver.h>
#include <llvm/Support/raw_ostream.h>
#include <unistd.h>

#include <array>
#include <future>
#include <mutex>

#include "compiler/codegen/codegen.h"
#include "support/basics.h"
#include "support/error.h"
#include "support/file.h"

LLD_HAS_DRIVER(elf)

namespace tunefarm {
namespace {

/// The C and C++ libraries, wherever this very process found them.
std::vector<std::string> system_libraries() {
  std::vector<std::string> paths;
  const auto collect = [](dl_phdr_info* library, std::size_t, void* found) {
    constexpr std::array<std::string_view, 5> kWanted{
        "libstdc++.so.6", "libgcc_s.so.1", "libc.so.6", "libm.so.6", "ld-linux-x86-64.so.2"};
    if (contains(kWanted, Path(library->dlpi_name).filename().native())) {
      static_cast<std::vector<std::string>*>(found)->emplace_back(library->dlpi_name);
    }
    return 0;
  };
  ::dl_iterate_phdr(collect, &paths);
  std::ranges::sort(paths);
  return paths;
}

bool is_for_aarch64(const std::string& object) {
  Elf64_Ehdr header{};
  object.copy(reinterpret_cast<char*>(&header), sizeof header);
  return header.e_machine == EM_AARCH64;
}

/// Returns the linker's complaints, if it failed.
std::optional<std::string> run_linker(const std::vector<std::string>& arguments) {
  std::vector<const char*> pointers;
  pointers.reserve(arguments.size());
  for (const std::string& argument : arguments) {
    pointers.push_back(argument.c_str());
  }
  std::string complaints;
  llvm::raw_string_ostream stream(complaints);
  static std::mutex lld_has_globals;
  const std::scoped_lock lock(lld_has_globals);
  const lld::Result result = lld::lldMain(pointers, stream, stream, {{lld::Gnu, &lld::elf::link}});
  return result.retCode == 0 ? std::nullopt : std::optional(complaints);
}

}  // namespace

std::string link_library(std::vector<std::string> objects, const LinkOptions& options) {
  const Descriptor script =
      memory_file(fmt::format("{{ global: {}; local: *; }};", options.exports));
  std::vector<std::string> arguments{"ld.lld",           "--shared",    "-Bsymbolic",
                                     "--eh-frame-hdr",   "--threads=1", "--gc-sections",
                                     "--version-script", script.path()};
  arguments.insert(arguments.end(), {"-z", "lrodata-after-bss"});  // Large data is loaded last.
  if (std::ranges::any_of(objects, is_for_aarch64)) {
    arguments.emplace_back("--fix-cortex-a53-843419");
  }
  if (options.imports == Imports::none || options.imports == Imports::any_glibc) {
    arguments.emplace_back("--no-undefined");
  }
  if (options.stays_loaded) {
    arguments.insert(arguments.end(), {"-z", "nodelete"});
  }
  if (!options.alias_of.empty()) {
    arguments.push_back(fmt::format("--defsym={}={}", options.exports, options.alias_of));
  }
  std::vector<Descriptor> files;
  for (std::string& object : objects) {
    files.push_back(memory_file(std::exchange(object, {})));
    arguments.push_back(files.back().path());
  }
  // These come first, so that their functions get the versions that every glibc has. A user's
  // kernel must not name them: a sandbox can load no library that its worker lacks.
  if (options.imports == Imports::any_glibc) {
    for (const std::string_view library : embedded::old_glibc::all()) {
      files.push_back(memory_file(library));
      arguments.push_back(files.back().path());
    }
  }
  if (options.imports == Imports::any_glibc || options.imports == Imports::own_glibc) {
    std::ranges::move(system_libraries(), std::back_inserter(arguments));
  }

  // The linker writes an ordinary file under a temporary name first, but a pipe directly.
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) {
    throw Error("cannot link: {}", errno_text(errno));
  }
  const Descriptor from_linker(ends[0]);
  std::future<std::string> library;
  {
    const Descriptor to_us(ends[1]);
    library = std::async(std::launch::async, [&] { return read_all(from_linker); });
    arguments.insert(arguments.end(), {"-o", to_us.path()});
    if (const auto complaints = run_linker(arguments)) {
      throw Error("cannot link: {}", *complaints);
    }
  }
  return library.get();
}

}  // namespace tunefarm
