#include "cli/farm.h"

#include <unistd.h>

#include <cstdlib>
#include <map>
#include <set>
#include <thread>

#include "cli/gpus.h"
#include "db/host_claim.h"
#include "support/error.h"
#include "support/host.h"
#include "support/text.h"

namespace tunefarm::cli {
namespace {

/// More builders than this would only wait for the one measure worker.
constexpr int kMostBuilders = 4;
constexpr int kMostBuildersForGpu = 24;

/// The GPUs of one model that run code for `gpu`.
std::vector<int> gpus_for(const Options& options, const Gpu& gpu) {
  const std::vector<runtime::cuda::Device> all = local_gpus(options.device);
  std::vector<int> chosen;
  std::string model;
  for (const runtime::cuda::Device& device : all) {
    if (gpu.runs_on(device.level, device.shared_bytes) && (model.empty() || device.name == model)) {
      model = device.name;
      chosen.push_back(device.ordinal);
    }
  }
  if (chosen.empty()) {
    throw InputError(
        "this machine's GPU ({}, sm_{}) cannot time code for {}\n"
        "  use --target cuda, or 'tunefarm compile' for an untuned library",
        all[0].name, all[0].level, gpu.name());
  }
  return chosen;
}

void require_local_cpu(const Options& options, const Target& target) {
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
  int builders = 0;
  std::vector<int> gpus;
  if (use == Farm::Use::tuning) {
    const Target target = local_target(options);
    if (target.gpu) {
      gpus = gpus_for(options, *target.gpu);
    } else {
      require_local_cpu(options, target);
    }
    builders = std::min(host::cores(), target.gpu ? kMostBuildersForGpu : kMostBuilders);
  }
  forget_postgres_variables();
  return std::make_optional<PrivateFarm>(state_folder(options.state), builders, gpus);
}

/// The devices that timed `winners`, as far as their targets tell.
std::vector<wire::Device> devices_behind(const std::vector<wire::Winner>& winners) {
  std::set<std::string> seen;
  std::vector<wire::Device> devices;
  for (const wire::Winner& winner : winners) {
    if (seen.insert(winner.device() + winner.target()).second) {
      const Target target = parse_target(winner.target());
      devices.emplace_back().set_name(winner.device());
      devices.back().set_instruction_set(target.name());
      devices.back().set_cores(target.threads);
    }
  }
  return devices;
}

/// The flag's name for the best target of a GPU.
constexpr std::string_view kAnyGpu = "cuda";

/// What the flags ask for, on a device whose own target is called `native`.
Target target_with(const Options& options, const std::string& native, int cores) {
  if (names_gpu(options.target) && options.threads > 0) {
    throw InputError("--threads is for a CPU, and the target is {}", printable(options.target));
  }
  return target_named(options.target.empty() || options.target == kAnyGpu ? native : options.target,
                      options.threads > 0 ? options.threads : std::min(cores, Target::kMaxThreads));
}

}  // namespace

Target local_target(const Options& options) {
  return target_with(
      options,
      options.target == kAnyGpu ? architecture_of(local_gpus(options.device)[0]).name() : "native",
      host::cores());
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
  const bool is_given = names_gpu(options_.target)
                            ? options_.target != kAnyGpu
                            : !options_.target.empty() && options_.threads > 0;
  if (own_ || is_given) {
    return local_target(options_);
  }
  std::map<std::string, Target> offers;
  std::string listing;
  // Workers that were started just now, or whose coordinator was, take a moment to join.
  std::vector<wire::Device> known = devices(Seconds(winners.empty() ? 3 : 0));
  for (const wire::Device& device : known.empty() ? devices_behind(winners) : known) {
    const Target target = target_with(options_, device.instruction_set(), device.cores());
    const bool is_wanted_kind = target.gpu ? options_.threads == 0 : options_.target != kAnyGpu;
    if (is_wanted_kind && (options_.device.empty() || options_.device == device.name()) &&
        can_run(device.instruction_set(), device.cores(), target)) {
      offers.emplace(target.text(), target);
    }
    listing += fmt::format("\n  {}: {}", device.name(), device.instruction_set());
    listing +=
        names_gpu(device.instruction_set()) ? "" : " with " + counted(device.cores(), "core");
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
