#include "engine/site/services.h"

#include <unistd.h>

#include <ranges>

#include "support/error.h"
#include "support/log.h"
#include "support/timing_lock.h"

namespace tunefarm::engine {

Services::Services(const Path& state, const Path& programs, const std::optional<Path>& log,
                   Configuration told)
    : programs_(programs),
      told_(std::move(told)),
      database_(state, programs),
      log_(log ? open_log(state / *log) : Descriptor()) {}

void Services::add(const std::string& role, std::vector<std::string> flags) {
  const bool is_coordinator = role == "coordinator";
  std::vector<std::string> handed_down{"timing-lock", "log-format", "log-level"};
  if (!is_coordinator) {
    handed_down.emplace_back("memory-limit");
  }
  for (const std::string& name : handed_down) {
    if (const std::optional<std::string> value = told_.find(name, role)) {
      flags.insert(flags.end(), {"--" + name, *value});
    }
  }
  for (const char* choice : {"off", "private"}) {  // But no address: one port cannot serve all.
    if (contains(told_.find_all("metrics", role), choice) && !contains(flags, "--metrics")) {
      flags.insert(flags.end(), {"--metrics", choice});
    }
  }
  flags.emplace_back(kFlagsOnly);
  Service& service = services_.emplace_back();
  service.command = {.program = programs_ / ("tunefarm-" + role),
                     .arguments = std::move(flags),
                     .output = log_.get(),
                     .environment = db::environment_without_postgres()};
  service.is_coordinator = is_coordinator;
}

void Services::add_coordinator(std::vector<std::string> flags) {
  flags.insert(flags.end(), {"--db", database_.url()});
  add("coordinator", std::move(flags));
}

void Services::add_workers(const Crew& crew, const std::string& endpoint) {
  if (crew.measures_cpu || !crew.gpus.empty()) {  // Its own complaint would be lost in the log.
    check_timing_lock(told_.find("timing-lock", "measure").value_or(kDefaultTimingLock));
  }
  for (int builder = 0; builder < crew.builders; ++builder) {
    add("builder", {"--farm", endpoint});
  }
  for (const int gpu : crew.gpus) {
    add("measure", {"--farm", endpoint, "--gpu", std::to_string(gpu)});
  }
  if (crew.measures_cpu) {
    add("measure", {"--farm", endpoint});
  }
}

void Services::warn(const std::string& message) const {
  if (!log_) {
    log::warning("{}", message);
    return;
  }
  const std::string line = log::line("tunefarm", {told_.find("log-format").value_or("text")},
                                     log::Level::warning, message);
  std::ignore = ::write(log_.get(), line.data(), line.size());
}

void Services::bury(Service& service) const {
  constexpr int kWrongUsage = 2;
  constexpr std::chrono::seconds kRest(10);
  const std::string death = fmt::format("{} {}", service.command.program.filename().string(),
                                        service.process->describe_end());
  const std::string last_words = log_ ? ":\n" + last_lines(log_) : "";
  const bool is_spared = spares_workers_ && !service.is_coordinator;
  if (service.process->exited_with(kWrongUsage) && !(is_spared && service.next_start)) {
    throw InputError("{}{}", death, last_words);
  }
  const bool keeps_dying = !service.restarts.allow();
  if (keeps_dying && !is_spared) {
    throw Error("{}{}", death, last_words);
  }
  warn(fmt::format("{}; restarting it{}", death,
                   keeps_dying ? fmt::format(" in {} s", kRest.count()) : ""));
  service.next_start = keeps_dying ? Clock::now() + kRest : Clock::now();
  service.process.reset();
}

bool Services::tend() {
  if (const std::optional<std::string> death = database_.tend()) {
    warn(*death + "; restarting it");
  }
  for (Service& service : services_) {
    if (service.process && service.process->ended()) {
      bury(service);
    }
    if (!service.process && service.next_start <= Clock::now() &&
        (!service.is_coordinator || database_.is_ready())) {
      service.process.emplace(service.command);
    }
  }
  return std::ranges::all_of(services_, [](const Service& one) { return one.process.has_value(); });
}

void Services::stop(int signal) {
  for (const bool coordinators : {false, true}) {
    const auto deadline = Clock::now() + Seconds(signal == SIGTERM && !coordinators ? 25 : 2);
    const auto is_next = [&](const Service& s) {
      return s.process && s.is_coordinator == coordinators;
    };
    for (Service& service : services_ | std::views::filter(is_next)) {
      service.process->signal(signal);
    }
    for (Service& service : services_ | std::views::filter(is_next)) {
      service.process->ended(deadline - Clock::now());
    }
  }
  services_.clear();
}

}  // namespace tunefarm::engine
