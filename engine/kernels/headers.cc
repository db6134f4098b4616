#include "engine/kernels/kernels.h"
#include "support/file.h"
#include "support/lines.h"
#include "support/text.h"

namespace tunefarm::engine {
namespace {

constexpr std::size_t kMostHeaders = 256;
constexpr std::int64_t kMostHeaderBytes = 4 << 20;

/// The name in `#include "name"` or `#include <name>`. Empty for any other line.
std::string included_by(std::string_view line) {
  const std::size_t open = line.find_first_of("\"<");
  const bool is_include =
      open != std::string::npos && join(split_text(line.substr(0, open), " \t"), "") == "#include";
  return is_include
             ? std::string(line.substr(open + 1, line.find_first_of("\">", open + 1) - open - 1))
             : "";
}

/// Only the user's own travel. A builder has the system's and the Toolkit's.
bool is_users(const Path& folder) {
  std::error_code ignored;
  return !folder.native().starts_with("/usr/include") &&
         !exists(folder / "cuda_runtime.h", ignored);
}

void gather(std::string_view text, const Path& home, const std::vector<Path>& folders,
            std::map<std::string, std::string>& headers) {
  for (text = without_mark(text); !text.empty();) {
    const std::string name = included_by(take_line(text));
    std::vector<Path> places{home};
    places.insert(places.end(), folders.begin(), folders.end());
    const auto found = std::ranges::find_if(places, [&](const Path& folder) {
      std::error_code ignored;
      return !name.empty() && name[0] != '/' && is_regular_file(folder / name, ignored);
    });
    if (found == places.end()) {
      continue;
    }
    const std::string contents(without_mark(read_file(*found / name, kMostHeaderBytes)));
    const auto [header, is_new] = headers.emplace(name, contents);
    if (header->second != contents || headers.size() > kMostHeaders) {
      throw InputError(
          "a kernel may include up to {} files of its own, each by a name of its own, and {} is "
          "one too many",
          kMostHeaders, printable(name));
    }
    if (is_new) {
      gather(contents, (*found / name).parent_path(), folders, headers);
    }
  }
}

}  // namespace

void UserKernel::gather_headers(std::vector<Path> folders) {
  for (const std::string& option : kernel.options) {
    if (option.starts_with("-I") && is_users(option.substr(2))) {
      folders.insert(folders.end(), {folders.at(0) / option.substr(2), option.substr(2)});
    }
  }
  std::erase_if(kernel.options, [](const std::string& option) { return option.starts_with("-I"); });
  for (const std::string& source : kernel.sources) {
    gather(source, folders.at(0), folders, kernel.headers);
  }
}

}  // namespace tunefarm::engine
