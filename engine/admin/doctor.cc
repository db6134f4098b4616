#include "engine/admin/doctor.h"

#include <unistd.h>

#include <cstdlib>

#include "compiler/codegen/clang.h"
#include "compiler/driver/assembler.h"
#include "db/host_claim.h"
#include "engine/checks/checker.h"
#include "engine/site/gpus.h"
#include "support/error.h"
#include "support/hash.h"
#include "support/host.h"
#include "support/process.h"
#include "support/text.h"
#include "worker/sandbox.h"

namespace tunefarm::engine {
namespace {

namespace fs = std::filesystem;

// A check returns its finding, or throws an Error if tunefarm cannot work.

Finding check_programs(Site& site) {
  const Path& folder = site.programs();
  for (const char* name : {"tunefarm-coordinator", "tunefarm-builder", "tunefarm-measure"}) {
    if (!fs::exists(folder / name)) {
      throw Error("{} is not in {}\ninstall the package {}", name, folder.string(), name);
    }
    const Descriptor output = memory_file("");
    Process program({folder / name, {"--version"}, output.get()});
    program.ended(Seconds(20));
    if (const std::string said = trimmed(read_if_present(output.path()));
        said != "tunefarm " TUNEFARM_VERSION) {
      throw Error("{} is not of this release: {}\ninstall all of tunefarm again", name,
                  printable(said));
    }
  }
  return {fmt::format("release {}, in {}", TUNEFARM_VERSION, folder.string())};
}

/// `path` itself, or the nearest above it.
Path nearest_existing(Path path) {
  while (::access(path.c_str(), F_OK) != 0) {
    path = path.parent_path();
  }
  return path;
}

/// It makes one and starts it, as this user and on the state folder's file system.
Finding check_database(Site& site) {
  const Path state = fs::absolute(site.state());
  const Path programs = db::find_server_programs(state, site.programs());
  const Path trial = nearest_existing(state) / fmt::format(".tunefarm-doctor-{:x}", random_id());
  std::error_code ignored;
  try {
    db::PrivateServer(trial, site.programs()).await();
  } catch (const Error&) {
    fs::remove_all(trial, ignored);
    throw;
  }
  fs::remove_all(trial, ignored);
  return {fmt::format("PostgreSQL is in {}, and starts", programs.string())};
}

Finding check_state(Site& site) {
  constexpr std::uintmax_t kLeastBytes = 512 << 20;
  const Path state = fs::absolute(site.state());
  db::check_claim(state);
  const Path existing = nearest_existing(state);
  if (!fs::is_directory(existing) || ::access(existing.c_str(), W_OK) != 0) {
    throw Error("{} is no folder that you can write to\nchoose another with --state",
                existing.string());
  }
  const std::uintmax_t free = fs::space(existing).available;
  return {fmt::format("{}, with {} MiB free", state.string(), free >> 20),
          free < kLeastBytes ? "free some space, or choose another folder with --state" : ""};
}

Finding check_processor(Site& /*site*/) {
  double load = 0;
  ::getloadavg(&load, 1);
  const std::string text =
      fmt::format("{}: {} with {}", host::processor(), richest_instruction_set().name,
                  counted(host::cores(), "core"));
  if (load > 0.5 * static_cast<double>(::sysconf(_SC_NPROCESSORS_ONLN))) {
    return {fmt::format("{}, under a load of {:.1f}", text, load),
            "tune when it is quiet, since other work blurs timings"};
  }
  return {text};
}

Finding check_sandbox(Site& /*site*/) {
  if (is_sandbox_off()) {
    return {"it is turned off", "unset TUNEFARM_SANDBOX"};
  }
  if (!can_confine()) {
    return {"this kernel has no seccomp filters", "use one with them before you work for others"};
  }
  return can_limit_files() ? Finding{"seccomp and Landlock"}
                           : Finding{"seccomp, but no Landlock",
                                     "give workers a user of their own, or enable Landlock"};
}

Finding check_kernel(Site& site) {
  const Target target{native_instruction_set()};
  wire::Check request;
  request.set_target(target.text());
  wire::Check::Case& sum = *request.add_cases();
  sum.set_task("task 1\ninput x: float32[8, 64]\ny[i < 8] = sum(k < 64) x[i, k]\noutput y\n");
  sum.set_schedule("schedule 1\nvectorize y.k\n");
  sum.set_default_schedule(sum.schedule());
  if (const std::string objection = Checker(site, nullptr, {}).check(request).cases.at(0).objection;
      !objection.empty()) {
    throw Error(
        "{}\nif it works with TUNEFARM_SANDBOX=off, this system needs more than the sandbox allows",
        objection);
  }
  return {"one was built, run and checked"};
}

Finding check_clang(Site& /*site*/) {
  const std::optional<Path> clang = find_clang();
  return clang ? Finding{clang->string()}
               : Finding{"none, so intrinsics cannot be in C", "sudo apt-get install clang-19"};
}

Finding check_gpu(Site& /*site*/) {
  std::vector<runtime::cuda::Device> devices;
  try {
    devices = local_gpus("");
  } catch (const InputError& error) {
    return {"none to use: " + split_text(error.what(), "\n")[0]};
  }
  const std::string text = join(devices, ", ", [](const runtime::cuda::Device& device) {
    return fmt::format("{} ({}, {})", device.name, architecture_of(device).name(), device.driver);
  });
  return find_assembler()
             ? Finding{text}
             : Finding{text + ", but no ptxas", "install the CUDA Toolkit, or set TUNEFARM_PTXAS"};
}

Finding check_farm(Site& site) {
  const std::vector<wire::Device> devices = site.connect_lasting()->client().devices();
  return {fmt::format("{} answers, and has {}", site.endpoint(),
                      counted(std::ssize(devices), "device")),
          devices.empty() ? "start a tunefarm-measure for it" : ""};
}

}  // namespace

void examine(Site& site, const std::function<void(const char*, const Finding&)>& report) {
  std::vector<std::pair<const char*, Finding (*)(Site&)>> checks{
      {"programs", check_programs}, {"processor", check_processor}, {"sandbox", check_sandbox},
      {"kernel", check_kernel},     {"clang", check_clang},         {"gpu", check_gpu}};
  if (site.endpoint().empty()) {
    checks.insert(checks.end(), {{"database", check_database}, {"state", check_state}});
  } else {
    checks.emplace_back("farm", check_farm);
  }
  for (const auto& [name, check] : checks) {
    Finding finding;
    try {
      finding = check(site);
    } catch (const std::runtime_error& error) {
      const std::string message = error.what();
      const std::size_t end = std::min(message.find('\n'), message.size());
      finding = {message.substr(0, end), trimmed(message.substr(end)), true};
    }
    report(name, finding);
  }
}

}  // namespace tunefarm::engine
