#include "cli/farm.h"

#include <unistd.h>

#include <cstdlib>
#include <map>
#include <set>
#include <thread>

#include "db/host_claim.h"
#include "support/error.h"
#include "support/host.h"
#include "support/text.h"

namespace tunefarm::cli {
namespace {

/// More builders than this would only wait for the one measure worker.
constexpr int kMostBuilders = 4;

void require_local_device(const Options& options) {
  const Target target = local_target(options);
  const InstructionSet native = native_instruction_set();
  if (target.instructions.level > native.level || target.threads > host::cores()) {
    throw InputError(
        "this machine ({} with {}) cannot time code for {}\n"
        "  tune on one that can, or use 'tunefarm compile' for an untuned library",
        native.name, counted(host::cores(), "core"), target.text());
  }
  if (!options.device.empty() && options.device != host::processor()) {
    throw InputError("there is no device '{}'; this machine is '{}'", printable(options.device),
                     host::processor());
  }
}

/// libpq and the server take settings from these, which are meant for the user's other databases.
void forget_postgres_variables() {
  std::vector<std::string> names;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    if (const std::string_view text = *entry; text.starts_with("PG")) {
      names.emplace_back(text.substr(0, text.find('=')));
    }
  }
  std::ranges::for_each(names, [](const std::string& name) { ::unsetenv(name.c_str()); });
}

std::optional<PrivateFarm> start_private_farm(const Options& options, Farm::Use use) {
  if (!options.farm.empty()) {
    return std::nullopt;
  }
  if (use == Farm::Use::tuning) {
    require_local_device(options);
  }
  forget_postgres_variables();
  const int builders = use == Farm::Use::tuning ? std::min(host::cores(), kMostBuilders) : 0;
  return std::make_optional<PrivateFarm>(state_folder(options.state), builders);
}

/// The devices that timed `winners`, as far as their targets tell.
std::vector<wire::Device> devices_behind(const std::vector<wire::Winner>& winners) {
  std::set<std::string> seen;
  std::vector<wire::Device> devices;
  for (const wire::Winner& winner : winners) {
    if (seen.insert(winner.device() + winner.target()).second) {
      const Target target = parse_target(winner.target());
      devices.emplace_back().set_name(winner.device());
      devices.back().set_instruction_set(std::string(target.instructions.name));
      devices.back().set_cores(target.threads);
    }
  }
  return devices;
}

Target target_with(const Options& options, const std::string& instructions, int cores) {
  return {instruction_set_named(options.target.empty() ? instructions : options.target),
          options.threads > 0 ? options.threads : std::min(cores, Target::kMaxThreads)};
}

}  // namespace

Target local_target(const Options& options) {
  return target_with(options, "native", host::cores());
}

Farm::Farm(const Options& options, Use use)
    : options_(options),
      own_(start_private_farm(options, use)),
      // A private server may have to recover from a crash first.
      client_(own_ ? own_->endpoint() : options.farm, Seconds(own_ ? 120 : 2),
              [this] { while_waiting(); }) {}

void Farm::while_waiting() {
  if (own_) {
    own_->tend();
  }
  if (stop_signal() == 0) {
    last_uninterrupted_ = Clock::now();
  } else if (Clock::now() - last_uninterrupted_ > Seconds(5)) {
    throw Error("interrupted while the farm was not answering; the trials that it stored are kept");
  }
}

std::vector<wire::Device> Farm::devices(Seconds patience) {
  const auto deadline = Clock::now() + patience;
  std::vector<wire::Device> devices = client_.devices();
  while (devices.empty() && Clock::now() < deadline) {
    std::this_thread::sleep_for(Seconds(0.1));
    devices = client_.devices();
  }
  return devices;
}

Target Farm::target(const std::vector<wire::Winner>& winners) {
  if (own_ || (!options_.target.empty() && options_.threads > 0)) {
    return local_target(options_);
  }
  std::map<std::string, Target> offers;
  std::string listing;
  // Workers that were started just now, or whose coordinator was, take a moment to join.
  std::vector<wire::Device> known = devices(Seconds(winners.empty() ? 3 : 0));
  for (const wire::Device& device : known.empty() ? devices_behind(winners) : known) {
    const Target target = target_with(options_, device.instruction_set(), device.cores());
    if ((options_.device.empty() || options_.device == device.name()) &&
        can_run(device.instruction_set(), device.cores(), target)) {
      offers.emplace(target.text(), target);
    }
    listing += fmt::format("\n  {}: {} with {}", device.name(), device.instruction_set(),
                           counted(device.cores(), "core"));
  }
  if (offers.size() == 1) {
    return offers.begin()->second;
  }
  if (listing.empty()) {
    throw InputError(
        "the farm has no measure worker to take a target from; start one, or give --target and "
        "--threads");
  }
  throw InputError("{} of the farm's devices fit; choose with --device, --target and --threads:{}",
                   offers.empty() ? "none" : "several", listing);
}

bool may_have_winners(const Options& options) {
  return !options.farm.empty() || db::PrivateServer::exists(state_folder(options.state));
}

Winners find_winners(const Options& options, const std::vector<std::string>& keys) {
  if (!may_have_winners(options)) {
    db::check_claim(state_folder(options.state));
    return {local_target(options), {}};
  }
  Farm farm(options, Farm::Use::lookups);
  const std::vector<wire::Winner> winners = farm.client().look_up(keys);
  return {farm.target(winners), winners};
}

}  // namespace tunefarm::cli
