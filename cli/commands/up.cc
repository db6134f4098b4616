#include "cli/commands/commands.h"
#include "cli/parsing/interrupt.h"
#include "cli/printing/json.h"
#include "engine/site/lasting_farm.h"
#include "engine/site/site.h"
#include "protocol/keys.h"
#include "support/host.h"
#include "support/timing_lock.h"

namespace tunefarm::cli {
namespace {

constexpr const char* kUpDescription = "Run a lasting farm on this machine, for others to join";

engine::Crew crew_of(const std::string& builders, const std::string& measure) {
  engine::Crew crew{static_cast<int>(whole_number("builders", builders, 0, 1024))};
  for (const std::string& device : split_text(measure, ", ")) {
    const auto gpu = device.starts_with("gpu") ? parse_integer(device.substr(3)) : std::nullopt;
    if (gpu) {
      crew.gpus.push_back(static_cast<int>(*gpu));
    } else if (device != "cpu" && device != "none") {
      throw InputError("--measure: '{}' is not cpu, none, or a GPU such as gpu0",
                       printable(device));
    }
    crew.measures_cpu |= device == "cpu";
  }
  return crew;
}

/// The command with which a worker joins. It names a key only if the farm takes that key.
std::string invitation(const engine::LastingFarm& farm, const std::string& role,
                       const std::string& state_flag) {
  const std::string command = fmt::format("tunefarm-{} --farm {} --key ", role, farm.endpoint());
  return farm.takes_key_of(role)
             ? command + role + ".key"
             : fmt::format("{}NAME.key   # from 'tunefarm keygen NAME --role {}{}'", command, role,
                           state_flag);
}

void announce(const engine::LastingFarm& farm, const std::string& state, bool as_json) {
  const std::string& page = farm.dashboard();
  const std::string state_flag = state.empty() ? "" : " --state " + state;
  print_result(as_json,
               {{"farm", farm.endpoint()},
                {"socket", farm.socket()},
                {"keys", farm.keys().string()},
                {"dashboard", page.empty() ? Json() : Json(page)}},
               fmt::format(R"(The farm is up at {0}{1}

To add a worker, copy its key from {2} to its machine, and run:
  {3}
  {4}

To let somebody in, run 'tunefarm keygen NAME{5}' here, and give them NAME.key for:
  tunefarm tune MODEL --farm {0} --key NAME.key)",
                           farm.endpoint(), page.empty() ? "" : ", and its dashboard at " + page,
                           farm.keys().string(), invitation(farm, roles::kBuilder, state_flag),
                           invitation(farm, roles::kMeasure, state_flag), state_flag));
  finish_output();
}

}  // namespace

void add_up(CommandLine& line) {
  line.list("up", kUpDescription);
}

void up(int argc, char** argv) {
  engine::LastingSettings farm_settings{.listen = "tcp://*:7470"};
  std::string state;
  std::string builders = std::to_string(std::min(host::cores(), 4));
  std::string measure = "cpu";
  std::string memory_limit = "4096";  // The services read these two from the Configuration.
  std::string timing_lock = kDefaultTimingLock;
  const std::vector<Setting> settings{
      {"state", &state, "DIR", "For its database and its keys (default: $XDG_STATE_HOME/tunefarm)"},
      {"listen", &farm_settings.listen, "ENDPOINT", "For workers and clients, which need a key"},
      {"builders", &builders, "N", "How many builders to run here"},
      {"measure", &measure, "DEVICES", "What to time on here: cpu, gpu0,gpu1 or none"},
      {"http", &farm_settings.http, "HOST:PORT",
       "The dashboard and the API, or 'off' (default: 127.0.0.1:7480, or a free port)"},
      {"http-token-file", &farm_settings.http_token_file, "FILE",
       "Holds the token that HTTP needs (default: keys/http.token, which it makes)"},
      {"metrics", &farm_settings.metrics, "HOST:PORT",
       "The coordinator's metrics and health, or 'off' for all (default: 127.0.0.1:9470, or a free "
       "port)"},
      {"memory-limit", &memory_limit, "MIB", "The most that one candidate may use"},
      {"timing-lock", &timing_lock, "FILE",
       "The file through which this host's processes alternate building with timing; '' for none"}};
  const auto is_json = [](const char* word) { return std::string_view(word) == "--json"; };
  const auto others = static_cast<int>(std::remove_if(argv, argv + argc, is_json) - argv);
  const std::optional<Configuration> told =
      configure({"tunefarm up", "up",
                 kUpDescription + std::string(". With --json, it says how as one JSON object.")},
                settings, others, argv);
  if (!told) {
    return;
  }
  farm_settings.crew = crew_of(builders, measure);
  farm_settings.state = engine::state_folder(state);
  const Interrupt interrupt;
  engine::LastingFarm farm(farm_settings, own_program().parent_path(), *told, interrupt.token());
  announce(farm, state, others < argc);
  for (; stop_signal() == 0; std::this_thread::sleep_for(Seconds(0.1))) {
    farm.services().tend();
  }
  farm.services().stop(stop_signal() == SIGTERM ? SIGTERM : SIGINT);
}

}  // namespace tunefarm::cli
