#include "support/flags.h"
#include "support/log.h"
#include "worker/child.h"
#include "worker/worker.h"

namespace tunefarm {

int worker_main(const Role& role, int argc, char** argv) try {
  if (argc == 3 && argv[1] == kChildFlag) {
    serve_parent(Descriptor(std::stoi(argv[2])), role);
    return 0;
  }
  WorkerOptions options;
  CLI::App app(role.description, role.program);
  app.add_option("--farm", options.farm, "The coordinator's socket, as ipc://PATH")
      ->type_name("ENDPOINT")
      ->required();
  app.add_option(
         "--metrics", options.metrics,
         fmt::format("Where to serve /metrics, or 'off' (default: 127.0.0.1:{}, or a free port)",
                     role.metrics_port))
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
  if (parse_flags(app, argc, argv)) {
    log::start(role.program);
    catch_stop_signals();
    serve_farm(role, options);
  }
  return 0;
} catch (...) {
  return report_current_exception();
}

}  // namespace tunefarm
