#include "worker/file_limits.h"

#include <fcntl.h>
#include <link.h>
#include <linux/landlock.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <set>

#include "support/error.h"
#include "support/text.h"

namespace tunefarm {
namespace {

namespace fs = std::filesystem;

/// What programs and drivers need in order to load. Nobody keeps a secret there.
constexpr std::array kSystemFiles{"/bin",
                                  "/lib",
                                  "/lib64",
                                  "/usr/bin",
                                  "/usr/include",
                                  "/usr/lib",
                                  "/usr/lib64",
                                  "/usr/libexec",
                                  "/usr/share",
                                  "/usr/local/bin",
                                  "/usr/local/lib",
                                  "/usr/local/cuda",
                                  "/etc/ld.so.cache",
                                  "/etc/nvidia",
                                  "/dev/null",
                                  "/dev/urandom",
                                  "/proc",
                                  "/sys"};

long landlock_version() {
  return ::syscall(SYS_landlock_create_ruleset, nullptr, 0, LANDLOCK_CREATE_RULESET_VERSION);
}

/// Whatever is not allowed can be neither read nor written. A path that does not exist is ignored.
class FileRules {
 public:
  FileRules() {
    const landlock_ruleset_attr handled{kRead | write_ | LANDLOCK_ACCESS_FS_MAKE_REG};
    rules_ = Descriptor(
        static_cast<int>(::syscall(SYS_landlock_create_ruleset, &handled, sizeof handled, 0)));
  }

  void allow_reading(const Path& path) const { allow(path, kRead); }
  void allow_writing(const Path& path) const { allow(path, kRead | write_); }

  void enforce() const {
    if (::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
        ::syscall(SYS_landlock_restrict_self, rules_.get(), 0) != 0) {
      throw Error("cannot set up Landlock: {}", errno_text(errno));
    }
  }

 private:
  static constexpr std::uint64_t kRead = LANDLOCK_ACCESS_FS_READ_FILE;
  static constexpr std::uint64_t kTruncate = 1U << 14;

  void allow(const Path& path, std::uint64_t access) const {
    const Descriptor place(::open(path.c_str(), O_PATH | O_CLOEXEC));
    const landlock_path_beneath_attr rule{access, place.get()};
    ::syscall(SYS_landlock_add_rule, rules_.get(), LANDLOCK_RULE_PATH_BENEATH, &rule, 0);
  }

  std::uint64_t write_ = LANDLOCK_ACCESS_FS_WRITE_FILE | (landlock_version() >= 3 ? kTruncate : 0);
  Descriptor rules_;
};

/// Where else the loader looks, and where it has found libraries: a driver loads more of its own.
std::set<Path> library_folders() {
  const char* listed = std::getenv("LD_LIBRARY_PATH");
  const std::vector<std::string> names = split_text(listed == nullptr ? "" : listed, ":;");
  std::set<Path> folders(names.begin(), names.end());
  const auto collect = [](dl_phdr_info* library, std::size_t, void* found) {
    static_cast<std::set<Path>*>(found)->insert(Path(library->dlpi_name).parent_path());
    return 0;
  };
  ::dl_iterate_phdr(collect, &folders);
  std::erase_if(folders, [](const Path& folder) {
    return folder.native().starts_with("/lib/") || folder.native().starts_with("/usr/lib/");
  });
  return folders;
}

void allow_loading(const FileRules& rules, const std::vector<Path>& programs) {
  std::error_code ignored;
  for (const char* path : kSystemFiles) {
    rules.allow_reading(path);
  }
  for (const Path& folder : library_folders()) {  // It may be anybody's, so only its libraries.
    for (const Path& file : fs::directory_iterator(folder, ignored)) {
      const std::string name = file.filename();
      if ((name.ends_with(".so") || name.find(".so.") != std::string::npos) &&
          fs::is_regular_file(file, ignored)) {
        rules.allow_reading(file);
      }
    }
  }
  for (const Path& program : programs) {
    rules.allow_reading(program);
    if (const Path folder = fs::canonical(program, ignored).parent_path();
        folder.filename() == "bin") {
      rules.allow_reading(folder.parent_path() / "lib");
      rules.allow_reading(folder.parent_path() / "lib64");
    }
  }
}

void allow_driving(const FileRules& rules) {
  // The driver names its threads there. A rule is tied to an inode, and /proc keeps the same one
  // only for as long as it is open.
  static const Descriptor threads = open_file("/proc/self/task", O_PATH);
  rules.allow_writing(threads.path());
  std::error_code ignored;
  for (const Path& device : fs::directory_iterator("/dev", ignored)) {
    if (device.native().starts_with("/dev/nvidia") || device == "/dev/dxg") {
      rules.allow_writing(device);
    }
  }
}

}  // namespace

bool can_limit_files() {
  return landlock_version() > 0;
}

void limit_files(Sandbox sandbox, const std::vector<Path>& programs) {
  if (!can_limit_files()) {
    return;
  }
  const FileRules rules;
  if (sandbox == Sandbox::cpu_kernels) {
    rules.allow_reading("/sys/devices/system/cpu");
  } else {
    allow_loading(rules, programs);
  }
  if (sandbox == Sandbox::gpu_kernels) {
    allow_driving(rules);
  }
  rules.enforce();
}

}  // namespace tunefarm
