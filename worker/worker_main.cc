#include "support/flags.h"
#include "support/log.h"
#include "worker/child.h"
#include "worker/worker.h"

namespace tunefarm {

int worker_main(const Role& usual, int argc, char** argv,
                const std::function<Role(int)>& on_gpu) try {
  if ((argc == 3 || (argc == 4 && on_gpu)) && argv[1] == kChildFlag) {
    serve_parent(Descriptor(std::stoi(argv[2])), argc == 4 ? on_gpu(std::stoi(argv[3])) : usual);
    return 0;
  }
  WorkerOptions options;
  CLI::App app(usual.description, usual.program);
  app.add_option("--farm", options.farm, "The coordinator's socket, as ipc://PATH")
      ->type_name("ENDPOINT")
      ->required();
  app.add_option(
         "--metrics", options.metrics,
         fmt::format("Where to serve /metrics, or 'off' (default: 127.0.0.1:{}, or a free port)",
                     usual.metrics_port))
      ->type_name("HOST:PORT");
  app.add_option("--memory-limit", options.memory_mebibytes, "The most that one candidate may use")
      ->type_name("MIB")
      ->check(CLI::Range(64, 1 << 24))
      ->capture_default_str();
  app.add_option("--timing-lock", options.timing_lock,
                 "The file through which this host's processes alternate building with timing; "
                 "'' if each has cores of its own")
      ->type_name("FILE")
      ->capture_default_str();
  int gpu = -1;
  if (on_gpu) {
    app.add_option("--gpu", gpu, "Work on this GPU, counted among those of CUDA_VISIBLE_DEVICES")
        ->type_name("N")
        ->check(CLI::Range(0, 1023));
  }
  if (parse_flags(app, argc, argv)) {
    const Role role = gpu < 0 ? usual : on_gpu(gpu);
    if (role.gpu) {
      options.timing_lock += options.timing_lock.empty() ? "" : "." + role.gpu->bus_id;
      options.memory_mebibytes = 0;
    }
    log::start(usual.program);
    catch_stop_signals();
    serve_farm(role, options);
  }
  return 0;
} catch (...) {
  return report_current_exception();
}

}  // namespace tunefarm
