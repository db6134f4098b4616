#include "cli/farm.h"

#include <map>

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

std::optional<PrivateFarm> start_private_farm(const Options& options, Farm::Use use) {
  if (!options.farm.empty()) {
    return std::nullopt;
  }
  if (use == Farm::Use::tuning) {
    require_local_device(options);
  }
  const int builders = use == Farm::Use::tuning ? std::min(host::cores(), kMostBuilders) : 0;
  return std::make_optional<PrivateFarm>(state_folder(options.state), builders);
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
      client_(own_ ? own_->endpoint() : options.farm, Seconds(own_ ? 120 : 2), [this] {
        if (own_) {
          own_->tend();
        }
      }) {}

Target Farm::target() {
  if (own_ || (!options_.target.empty() && options_.threads > 0)) {
    return local_target(options_);
  }
  std::map<std::string, Target> offers;
  std::string listing;
  for (const wire::Device& device : client_.devices()) {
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

Winners find_winners(const Options& options, const std::vector<std::string>& keys) {
  if (options.farm.empty() && !db::PrivateServer::exists(state_folder(options.state))) {
    db::check_claim(state_folder(options.state));
    return {local_target(options), {}};
  }
  Farm farm(options, Farm::Use::lookups);
  return {farm.target(), farm.client().look_up(keys)};
}

}  // namespace tunefarm::cli
