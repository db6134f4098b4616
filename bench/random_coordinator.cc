// A private farm's coordinator that draws its candidates uniformly, as a yardstick for the search.

#include "coordinator/service/service.h"
#include "support/error.h"
#include "support/process.h"
#include "support/settings.h"

int main(int argc, char** argv) try {
  using namespace tunefarm;
  coordinator::ServiceOptions options;
  options.propose = [](coordinator::Search& search, coordinator::SearchRequest request) {
    request.at_random = true;
    return search.propose(request);
  };
  if (configure({"tunefarm-coordinator", "coordinator", "Tunes at random."},
                {{"db", &options.database, "URL", ""},
                 {"listen", &options.listen, "ENDPOINTS", ""},
                 {"metrics", &options.metrics, "HOST:PORT", ""},
                 {"timing-lock", &options.timing_lock, "FILE", ""}},
                argc, argv)) {
    catch_stop_signals();
    coordinator::serve(options);
  }
  return 0;
} catch (...) {
  return tunefarm::report_current_exception();
}
