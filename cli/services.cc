#include "cli/services.h"

#include <ranges>

#include "db/connection.h"
#include "support/error.h"
#include "support/log.h"
#include "support/settings.h"

namespace tunefarm::cli {

Services::Services(const Path& state, const std::optional<Path>& log)
    : database_(state), log_(log ? open_log(state / *log) : Descriptor()) {}

void Services::add(const std::string& program, std::vector<std::string> flags) {
  const log::Style& style = log::style();
  flags.insert(flags.end(), {kFlagsOnly, "--log-format", style.format, "--log-level", style.level});
  services_.emplace_back().command = {own_program().parent_path() / program, std::move(flags),
                                      log_.get()};
}

void Services::add_coordinator(std::vector<std::string> flags) {
  flags.insert(flags.end(), {"--db", database_.url()});
  add("tunefarm-coordinator", std::move(flags));
  services_.back().is_coordinator = true;
}

void Services::add_workers(const Crew& crew, const std::string& endpoint) {
  for (int builder = 0; builder < crew.builders; ++builder) {
    add("tunefarm-builder", {"--farm", endpoint});
  }
  for (const int gpu : crew.gpus) {
    add("tunefarm-measure", {"--farm", endpoint, "--gpu", std::to_string(gpu)});
  }
  if (crew.measures_cpu) {
    add("tunefarm-measure", {"--farm", endpoint});
  }
}

void Services::tend() {
  constexpr int kWrongUsage = 2;
  database_.tend();
  for (Service& service : services_) {
    if (service.process && service.process->ended()) {
      const std::string news =
          fmt::format("{} {}{}", service.command.program.filename().string(),
                      service.process->describe_end(), log_ ? ":\n" + last_lines(log_) : "");
      if (service.process->exited_with(kWrongUsage)) {
        throw InputError("{}", news);
      }
      if (!service.restarts.allow()) {
        throw Error("{}", news);
      }
      service.process.reset();
    }
    if (!service.process && (!service.is_coordinator || db::accepts_connections(database_.url()))) {
      service.process.emplace(service.command);
    }
  }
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

}  // namespace tunefarm::cli
