#include <sys/prctl.h>
#include <unistd.h>

#include "support/error.h"
#include "support/log.h"
#include "support/settings.h"
#include "worker/child.h"
#include "worker/worker.h"

namespace tunefarm {
namespace {

void be_child(const Role& usual, int argc, char** argv, const std::function<Role(int)>& on_gpu) {
  // It keeps only its channel, and nothing that its parent had open by chance.
  constexpr int kChannel = 3;
  ::dup2(std::stoi(argv[2]), kChannel);
  ::closefrom(kChannel + 1);
  ::prctl(PR_SET_NAME, usual.program().c_str());
  ::setenv("CUDA_CACHE_DISABLE", "1", 1);  // That cache is files, and no candidate comes twice.
  const Role role = argc == 4 ? on_gpu(std::stoi(argv[3])) : usual;
  if (argv[1] == kGuestFlag && role.welcome) {
    role.welcome();
  }
  const std::vector<Path> programs = role.move_in ? role.move_in() : std::vector<Path>();
  if (!is_sandbox_off() && can_confine()) {
    confine(role.sandbox, programs);
  }
  serve_parent(Descriptor(kChannel), role);
}

/// Other people's own code is built and run only in the sandbox.
wire::Ready without_declarations(wire::Ready offer) {
  offer.set_takes_declarations(false);
  return offer;
}

void check_sandbox(const Address& farm) {
  if (is_sandbox_off()) {
    log::warning("TUNEFARM_SANDBOX is off, so candidates can do whatever this user can");
  } else if (!can_confine() && farm.uses_tcp()) {
    throw Error(
        "this kernel has no seccomp filters, so others' candidates would run unconfined\n"
        "  set TUNEFARM_SANDBOX=off if that is what you want");
  } else if (!can_confine()) {
    log::warning("this kernel has no seccomp filters, so candidates run unconfined");
  }
}

}  // namespace

int worker_main(const Role& usual, int argc, char** argv,
                const std::function<Role(int)>& on_gpu) try {
  if ((argc == 3 || (argc == 4 && on_gpu)) && (argv[1] == kChildFlag || argv[1] == kGuestFlag)) {
    be_child(usual, argc, argv, on_gpu);
    return 0;
  }
  WorkerOptions options;
  std::string key;
  std::string memory = "4096";
  std::string gpu;
  std::vector<Setting> settings{
      {"farm", &options.farm.endpoints, "ENDPOINTS",
       "tcp://HOST:7470 or ipc://PATH. Add a standby's after a comma", true},
      {"key", &key, "FILE", fmt::format("A key with the role {}, which TCP needs", usual.name)},
      {"metrics", &options.metrics, "HOST:PORT",
       fmt::format("Where to serve metrics and health, 'private' for this user alone, or 'off' "
                   "(default: 127.0.0.1:{}, or a free "
                   "port)",
                   usual.metrics_port)},
      {"memory-limit", &memory, "MIB", "The most that one candidate may use"},
      {"timing-lock", &options.timing_lock, "FILE",
       "The file through which this host's processes alternate building with timing; '' if each "
       "has cores of its own"}};
  if (on_gpu) {
    settings.push_back(
        {"gpu", &gpu, "N", "Work on this GPU, counted among those of CUDA_VISIBLE_DEVICES"});
  }
  if (configure({usual.program(), usual.name, usual.description}, settings, argc, argv)) {
    options.farm.key_file = key;
    options.memory_mebibytes = whole_number("memory-limit", memory, 64, 1 << 24);
    Role role = gpu.empty() ? usual : on_gpu(static_cast<int>(whole_number("gpu", gpu, 0, 1023)));
    if (role.gpu) {
      options.timing_lock += options.timing_lock.empty() ? "" : "." + role.gpu->bus_id;
      options.memory_mebibytes = 0;
    }
    if (role.turn == Turn::Kind::alone) {
      check_timing_lock(options.timing_lock);
    }
    check_sandbox(options.farm);
    if (options.farm.uses_tcp() && is_sandbox_off()) {
      role.offer = [offer = role.offer] { return without_declarations(offer()); };
    }
    catch_stop_signals();
    serve_farm(role, options);
  }
  return 0;
} catch (...) {
  return report_current_exception();
}

}  // namespace tunefarm
