#include "coordinator/service.h"
#include "support/flags.h"
#include "support/log.h"
#include "support/process.h"

int main(int argc, char** argv) try {
  tunefarm::coordinator::ServiceOptions options;
  CLI::App app(
      "Runs tuning jobs: extracts tasks, searches, leases work to workers, and stores every trial.",
      "tunefarm-coordinator");
  app.add_option("--db", options.database,
                 "A PostgreSQL URL. The password comes from ~/.pgpass, PGPASSFILE or PGPASSWORD")
      ->type_name("URL")
      ->required();
  app.add_option("--listen", options.listen, "The socket for clients and workers, as ipc://PATH")
      ->type_name("ENDPOINT")
      ->required();
  app.add_option("--metrics", options.metrics,
                 "Where to serve /metrics, or 'off' (default: 127.0.0.1:9470, or a free port)")
      ->type_name("HOST:PORT");
  app.add_option("--timing-lock", options.timing_lock,
                 "The file through which search waits for this host's timings; '' for none")
      ->type_name("FILE")
      ->capture_default_str();
  if (tunefarm::parse_flags(app, argc, argv)) {
    tunefarm::log::start(app.get_name());
    tunefarm::catch_stop_signals();
    tunefarm::coordinator::serve(options);
  }
  return 0;
} catch (...) {
  return tunefarm::report_current_exception();
}
