#include "support/host.h"

#include <fmt/core.h>
#include <pwd.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <array>
#include <limits>
#include <ranges>
#include <set>

#include "support/basics.h"
#include "support/file.h"
#include "support/text.h"

namespace tunefarm::host {
namespace {

constexpr std::int64_t kNoQuota = std::numeric_limits<int>::max();

/// `text` is a CPU quota and its period, as cgroups give them.
std::int64_t cores_of_quota(const std::string& text) {
  const auto fields = split_text(text, " \n");
  if (fields.size() != 2) {
    return kNoQuota;
  }
  const std::int64_t quota = parse_integer(fields[0]).value_or(0);
  const std::int64_t period = parse_integer(fields[1]).value_or(0);
  return quota > 0 && period > 0 ? std::max<std::int64_t>(quota / period, 1) : kNoQuota;
}

constexpr const char* kCgroups = "/sys/fs/cgroup";

/// This process's cgroup, and those above it.
std::vector<Path> own_cgroups() {
  std::vector<Path> groups;
  for (const std::string& line : split_text(read_if_present("/proc/self/cgroup"), "\n")) {
    if (line.starts_with("0::/")) {
      Path group = kCgroups;
      for (const Path& step : Path(".") / line.substr(4)) {
        groups.push_back(group /= step);
      }
    }
  }
  return groups;
}

std::int64_t cgroup_cores() {
  const Path old = Path(kCgroups) / "cpu";
  std::int64_t cores = cores_of_quota(read_if_present(old / "cpu.cfs_quota_us") +
                                      read_if_present(old / "cpu.cfs_period_us"));
  for (const Path& group : own_cgroups()) {
    cores = std::min(cores, cores_of_quota(read_if_present(group / "cpu.max")));
  }
  return cores;
}

std::string cpuinfo_field(const std::string& cpuinfo, std::string_view field) {
  const std::size_t start = cpuinfo.find(':', cpuinfo.find(fmt::format("\n{}\t", field)));
  if (start == std::string::npos) {
    return "unknown";
  }
  return join(split_text(cpuinfo.substr(start + 1, cpuinfo.find('\n', start) - start), " \n"), " ");
}

}  // namespace

std::string name() {
  std::array<char, 256> buffer{};
  ::gethostname(buffer.data(), buffer.size() - 1);
  return printable(buffer.data());
}

std::string user() {
  const passwd* account = ::getpwuid(::geteuid());
  return account == nullptr ? std::to_string(::geteuid()) : account->pw_name;
}

void allow_many_files() {
  rlimit files{};
  ::getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &files);
}

int cores() {
  cpu_set_t allowed;
  const std::int64_t visible = ::sched_getaffinity(0, sizeof allowed, &allowed) == 0
                                   ? CPU_COUNT(&allowed)
                                   : ::sysconf(_SC_NPROCESSORS_ONLN);
  return static_cast<int>(std::min(visible, cgroup_cores()));
}

std::string emulator() {
  std::error_code ignored;
  // qemu answers for /proc/self/exe, and leaves this name for it to the kernel.
  const Path program = std::filesystem::read_symlink("/proc/thread-self/exe", ignored);
  const bool is_disguised = program != std::filesystem::read_symlink("/proc/self/exe", ignored);
  return is_disguised && program.filename().native().find("qemu") != std::string::npos ? program
                                                                                       : "";
}

std::string processor() {
  if (!emulator().empty()) {
    utsname system{};
    ::uname(&system);
    return fmt::format("{} ({})", kEmulatedProcessor, system.machine);
  }
  cpu_set_t allowed{};
  ::sched_getaffinity(0, sizeof allowed, &allowed);
  return processor_in(read_if_present("/proc/cpuinfo"),
                      [&](std::int64_t core) { return CPU_ISSET(core, &allowed) != 0; });
}

std::string processor_in(const std::string& cpuinfo,
                         const std::function<bool(std::int64_t)>& is_allowed) {
  // Arm's cores have numbers and no names, and one chip may have several kinds.
  std::set<std::string> kinds;
  for (const auto& lines : std::views::split(cpuinfo, std::string_view("\n\n"))) {
    const std::string core = "\n" + std::string(lines.begin(), lines.end());
    if (core.find("\nCPU part") != std::string::npos &&
        is_allowed(parse_integer(cpuinfo_field(core, "processor")).value_or(0))) {
      kinds.insert(fmt::format("implementer {}, part {}", cpuinfo_field(core, "CPU implementer"),
                               cpuinfo_field(core, "CPU part")));
    }
  }
  if (!kinds.empty()) {
    return printable(fmt::format("Arm ({})", join(kinds, "; ")));
  }
  return printable(fmt::format("{} (family {}, model {})", cpuinfo_field(cpuinfo, "model name"),
                               cpuinfo_field(cpuinfo, "cpu family"),
                               cpuinfo_field(cpuinfo, "model")));
}

std::int64_t spare_memory() {
  const std::vector<std::string> words = split_text(read_if_present("/proc/meminfo"), " \n");
  const auto field = std::ranges::find(words, "MemAvailable:");
  std::int64_t bytes = words.end() - field > 1 ? parse_integer(field[1]).value_or(0) << 10
                                               : ::sysconf(_SC_AVPHYS_PAGES) * ::getpagesize();
  std::vector<Path> limits{Path(kCgroups) / "memory/memory.limit_in_bytes"};
  for (const Path& group : own_cgroups()) {
    limits.push_back(group / "memory.max");
  }
  for (const Path& limit : limits) {  // Others in the group, and this process, take some.
    bytes = std::min(bytes, parse_integer(trimmed(read_if_present(limit))).value_or(2 * bytes) / 2);
  }
  return bytes;
}

std::int64_t last_level_cache_bytes() {
  // sysconf reports the whole package on AMD, of which one core reaches only a slice.
  std::int64_t kibibytes = 0;
  for (int level = 0; level < 5; ++level) {
    const std::string size =
        read_if_present(fmt::format("/sys/devices/system/cpu/cpu0/cache/index{}/size", level));
    kibibytes = std::max(kibibytes, parse_integer(size.substr(0, size.find('K'))).value_or(0));
  }
  constexpr std::int64_t kUsualKibibytes = 16384;
  return (kibibytes > 0 ? kibibytes : kUsualKibibytes) * 1024;
}

}  // namespace tunefarm::host
