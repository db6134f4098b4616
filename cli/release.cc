#include "cli/commands.h"
#include "cli/json.h"
#include "cli/private_farm.h"
#include "db/host_claim.h"
#include "support/error.h"

namespace tunefarm::cli {

void release(const Options& options) {
  const Path state = state_folder(options.state);
  if (db::PrivateServer::is_running(state)) {
    throw Error("a tunefarm command is using {} now; stop that first", state.string());
  }
  const std::optional<std::string> host = db::release_claim(state);
  if (options.json) {
    print_json({{"state", state.string()}, {"released", host ? Json(*host) : Json()}});
  } else {
    print_line(host ? fmt::format("released the claim of '{}' on {}", *host, state.string())
                    : fmt::format("no host has claimed {}", state.string()));
  }
}

}  // namespace tunefarm::cli
