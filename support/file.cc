#include "support/file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <random>
#include <tuple>

#include "support/error.h"

namespace tunefarm {
namespace {

void check_call(long result) {
  if (result < 0) {
    throw Error("{}", errno_text(errno));
  }
}

void write_pieces(const Descriptor& file, const std::vector<std::string_view>& pieces) {
  for (const std::string_view piece : pieces) {
    write_all(file, piece);
  }
}

/// Leaves `pieces` on the disk under the name `draft`. Where the file system allows it, the file
/// has no name until it is whole, so that not even `kill -9` leaves half of one behind.
void write_draft(const Path& draft, const std::vector<std::string_view>& pieces) {
  Descriptor file(::open(draft.parent_path().c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666));
  const bool nameless = static_cast<bool>(file);
  if (!nameless) {
    file = Descriptor(::open(draft.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0666));
    check_call(file.get());
  }
  write_pieces(file, pieces);
  check_call(::fsync(file.get()));
  if (nameless) {
    check_call(::linkat(AT_FDCWD, file.path().c_str(), AT_FDCWD, draft.c_str(), AT_SYMLINK_FOLLOW));
  }
}

void replace_file(const Path& path, const std::vector<std::string_view>& pieces) {
  const Path draft = path.parent_path() / fmt::format(".tunefarm-{:x}", std::random_device()());
  try {
    write_draft(draft, pieces);
    check_call(::rename(draft.c_str(), path.c_str()));
  } catch (const Error&) {
    ::unlink(draft.c_str());
    throw;
  }
}

}  // namespace

Descriptor::~Descriptor() {
  if (number_ >= 0) {
    ::close(number_);
  }
}

std::string Descriptor::path() const {
  return fmt::format("/proc/self/fd/{}", number_);
}

Descriptor open_file(const Path& path, int flags, int mode) {
  Descriptor file(::open(path.c_str(), flags | O_CLOEXEC, mode));
  if (!file) {
    throw Error("cannot open {}: {}", path.string(), errno_text(errno));
  }
  return file;
}

Descriptor memory_file(std::string_view contents) {
  Descriptor file(::memfd_create("tunefarm", MFD_CLOEXEC));
  check_call(file.get());
  write_all(file, contents);
  return file;
}

std::string read_all(const Descriptor& file) {
  std::string contents;
  struct stat status{};
  check_call(::fstat(file.get(), &status));
  contents.reserve(status.st_size);
  std::array<char, 65536> chunk{};
  while (true) {
    const ssize_t count = TEMP_FAILURE_RETRY(::read(file.get(), chunk.data(), chunk.size()));
    check_call(count);
    if (count == 0) {
      return contents;
    }
    contents.append(chunk.data(), count);
  }
}

void write_all(const Descriptor& file, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = TEMP_FAILURE_RETRY(::write(file.get(), bytes.data(), bytes.size()));
    check_call(count);
    bytes.remove_prefix(count);
  }
}

std::string read_file(const Path& path, std::int64_t limit) {
  try {
    const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
    check_call(file.get());
    struct stat status{};
    check_call(::fstat(file.get(), &status));
    if (S_ISCHR(status.st_mode) || S_ISBLK(status.st_mode)) {
      throw Error("it is a device, not a file");
    }
    if (status.st_size > limit) {
      throw Error("it has {} bytes, and the limit is {}", status.st_size, limit);
    }
    return read_all(file);
  } catch (const Error& error) {
    throw InputError("cannot read {}: {}", path.string(), error.what());
  }
}

std::string read_if_present(const Path& path) {
  try {
    return read_all(open_file(path, O_RDONLY));
  } catch (const Error&) {
    return "";
  }
}

void make_folder(const Path& folder) {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) {
    throw Error("cannot create the folder {}: {}", folder.string(), error.message());
  }
}

void make_private_folder(const Path& folder) {
  const Path full = (std::filesystem::absolute(folder) / "").parent_path();
  make_folder(full.parent_path());
  ::mkdir(full.c_str(), 0700);
  make_folder(full);  // Says why, if that failed.
}

void give_to_folder_owner(const Path& path) {
  if (struct stat folder{}; ::geteuid() == 0 && ::stat(path.parent_path().c_str(), &folder) == 0) {
    std::ignore = ::lchown(path.c_str(), folder.st_uid, folder.st_gid);
  }
}

void write_file(const Path& path, std::string_view contents) {
  write_file(path, std::vector{contents});
}

void write_file(const Path& path, const std::vector<std::string_view>& pieces) {
  std::error_code ignored;
  const Path full = std::filesystem::absolute(path);
  make_folder(full.parent_path());
  try {
    if (std::filesystem::is_other(full, ignored)) {  // Renaming would replace the device or pipe.
      write_pieces(open_file(full, O_WRONLY), pieces);
    } else {
      const Path real = std::filesystem::weakly_canonical(full, ignored);  // Keeps a link a link.
      replace_file(real.empty() ? full : real, pieces);
    }
  } catch (const Error& error) {
    throw Error("cannot write {}: {}", path.string(), error.what());
  }
}

bool try_lock(const Descriptor& file) {
  return ::flock(file.get(), LOCK_EX | LOCK_NB) == 0;
}

}  // namespace tunefarm
