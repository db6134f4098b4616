#include "engine/running/library_file.h"

#include <dlfcn.h>
#include <elf.h>
#include <sys/stat.h>

#include <cstring>
#include <fstream>
#include <mutex>
#include <random>

#include "runtime/cpu.h"
#include "support/advice.h"
#include "support/error.h"

namespace tunefarm::engine {
namespace {

/// The loader maps a file that is cut off without complaint, and then dies of SIGBUS.
void check_whole(const Path& path) {
  std::error_code error;
  const std::uintmax_t size = std::filesystem::file_size(path, error);
  std::ifstream file(path, std::ios::binary);
  if (error || !file) {
    throw Error("{}", error ? error.message() : errno_text(errno));
  }
  Elf64_Ehdr header{};
  file.read(reinterpret_cast<char*>(&header), sizeof header);
  if (std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0) {
    throw Error("{}", size == 0
                          ? "the file is empty"
                          : "it is not a shared library; make one with " + advice::call("compile"));
  }
  if (header.e_machine == EM_AARCH64 &&
      runtime::kOwnArchitecture != runtime::Architecture::aarch64) {
    throw Error("it was compiled for aarch64, which this machine cannot run");
  }
  std::uintmax_t needed = header.e_shoff + std::uintmax_t{header.e_shnum} * header.e_shentsize;
  file.seekg(static_cast<std::streamoff>(header.e_phoff));
  for (int i = 0; i < header.e_phnum; ++i) {
    Elf64_Phdr segment{};
    file.read(reinterpret_cast<char*>(&segment), sizeof segment);
    needed = std::max(needed, segment.p_offset + segment.p_filesz);
  }
  // The table of sections is last. A copy that was given its full size first has zeros there.
  Elf64_Shdr names{};
  file.seekg(static_cast<std::streamoff>(header.e_shoff + header.e_shstrndx * sizeof names));
  file.read(reinterpret_cast<char*>(&names), sizeof names);
  if (!file || size < needed || (header.e_shnum > 0 && names.sh_type != SHT_STRTAB)) {
    throw Error("the file is cut off");
  }
}

/// The loader takes two files of one name to be one library. This spells `path` in a new way.
Path respelled(const Path& path) {
  std::string spelling = std::filesystem::absolute(path).parent_path().string() + "/";
  std::random_device random;
  for (int mark = 0; mark < 48; ++mark) {
    spelling += random() % 2 == 0 ? "./" : "/";
  }
  return spelling + path.filename().string();
}

bool is_loaded(const Descriptor& file) {
  void* handle = ::dlopen(respelled(file.path()).c_str(), RTLD_LAZY | RTLD_NOLOAD);
  return handle != nullptr && ::dlclose(handle) == 0;
}

/// It also takes a file that was written over in place to be the library that it still holds.
bool was_written_over(const Descriptor& file) {
  static std::mutex mutex;
  static std::map<std::pair<dev_t, ino_t>, std::pair<time_t, long>> when_loaded;
  struct stat status{};
  ::fstat(file.get(), &status);
  const std::pair changed(status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
  const std::scoped_lock lock(mutex);
  auto& known = when_loaded.try_emplace({status.st_dev, status.st_ino}, changed).first->second;
  if (known != changed && !is_loaded(file)) {  // A new file often gets an old one's inode.
    known = changed;
  }
  return known != changed;
}

}  // namespace

SharedLibrary open_library(const Descriptor& file, const Path& name) {
  check_whole(file.path());
  const Descriptor copy =
      was_written_over(file) ? memory_file(read_if_present(file.path())) : Descriptor();
  // Debuggers and profilers find a library by its name, so it keeps that where it has one.
  return SharedLibrary(respelled(copy ? Path(copy.path()) : name));
}

}  // namespace tunefarm::engine
