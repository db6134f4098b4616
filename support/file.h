#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace tunefarm {

using Path = std::filesystem::path;

/// Owns a file descriptor, or none.
class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor();

  int get() const { return number_; }
  explicit operator bool() const { return number_ >= 0; }

  /// A short path to the open file, good in this process for as long as the descriptor is open.
  /// It needs no permission on the folders above the file.
  std::string path() const;

 private:
  int number_ = -1;
};

/// `open(2)` with close-on-exec. Throws Error.
Descriptor open_file(const Path& path, int flags, int mode = 0600);

/// A nameless file in memory that holds `contents`.
Descriptor memory_file(std::string_view contents);

/// Reads until the end of the file. Throws Error with the system's reason alone.
std::string read_all(const Descriptor& file);

/// Throws Error with the system's reason alone.
void write_all(const Descriptor& file, std::string_view bytes);

/// Reads a file that the user named. Throws InputError if that fails or it is over `limit` bytes.
std::string read_file(const Path& path, std::int64_t limit);

/// The text of a small file, such as one under /proc. Empty if it cannot be read.
std::string read_if_present(const Path& path);

/// Creates `folder` and its parents. Throws Error.
void make_folder(const Path& folder);

/// Like make_folder, but a new `folder` is open to its owner alone.
void make_private_folder(const Path& folder);

/// As root, gives `path` to the owner of the folder that it is in, so that sudo locks nobody out.
void give_to_folder_owner(const Path& path);

/// Writes `path` whole or not at all, and creates its folder. On failure it throws Error, and a
/// file that was there is untouched.
void write_file(const Path& path, std::string_view contents);
void write_file(const Path& path, const std::vector<std::string_view>& pieces);

/// Takes an exclusive `flock` without waiting. It lasts until every copy of `file` is closed.
bool try_lock(const Descriptor& file);

}  // namespace tunefarm
