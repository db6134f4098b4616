#include "cli/selection.h"

#include <array>
#include <set>

#include "cli/gpus.h"
#include "cli/output.h"
#include "compiler/driver/library.h"
#include "compiler/schedule/lower.h"
#include "compiler/space/space.h"
#include "support/host.h"
#include "support/text.h"

namespace tunefarm::cli {
namespace {

/// Takes `winner`, unless this release can no longer apply it.
Selection replay(const Task& task, const Target& target, const wire::Winner& winner,
                 const std::string& preferred_device) {
  try {
    Selection selection{parse_schedule(winner.schedule()), Source::tuned, "", winner};
    if (winner.generator() != kGeneratorVersion || !winner.task().empty()) {  // Or from a file.
      lower(make_plan(task, selection.schedule), target);
    }
    if (winner.generator() != kGeneratorVersion) {
      selection.note = "timed with another code generator; tune again to confirm it";
    } else if (winner.device() != preferred_device) {
      selection.note = "timed on " + winner.device();
    }
    if (is_emulator(winner.device())) {
      selection.note = fmt::format("chosen on the {}: {}", winner.device(), kEmulatedTimes);
    }
    return selection;
  } catch (const InputError& error) {
    return {
        {}, Source::fallback, fmt::format("its stored winner cannot be used: {}", error.what())};
  }
}

/// The winners of `preferred` come first, and with a `device` no others count.
Selection select(const ExtractedTask& task, const Winners& winners, const std::string& device,
                 const std::string& preferred) {
  const wire::Winner* chosen = nullptr;
  std::set<std::string> others;
  for (const wire::Winner& winner : winners.all) {
    if (winner.key() != task.key) {
      continue;
    }
    if (winner.target() != winners.target.text()) {
      others.insert(winner.target());
    } else if (winner.device() == preferred ||
               (device.empty() && chosen == nullptr && !is_emulator(winner.device()))) {
      chosen = &winner;
    } else {
      others.insert(winner.device());
    }
  }
  Selection selection{{},
                      Source::fallback,
                      others.empty() ? "not tuned yet" : "tuned only for " + join(others, ", ")};
  if (chosen != nullptr) {
    selection = replay(task.task, winners.target, *chosen, preferred);
  }
  if (!selection.winner) {
    selection.schedule = default_schedule(task.task, winners.target);
  }
  return selection;
}

}  // namespace

const char* name_of(Source source) {
  constexpr std::array kNames{"tuned", "nearest", "hand", "default"};
  return kNames.at(static_cast<std::size_t>(source));
}

std::vector<Selection> select_schedules(const Model& model, const Winners& winners,
                                        const std::string& device) {
  std::string preferred = device.empty() ? winners.preferred_device : device;
  if (preferred.empty() && !winners.all.empty()) {
    preferred = winners.target.gpu ? local_gpu_name() : host::processor();
  }
  std::vector<Selection> selections;
  for (const ExtractedTask& task : model.tasks()) {
    selections.push_back(select(task, winners, device, preferred));
  }
  return selections;
}

void take_hand_schedules(const Options& options, const Model& model, const Target& target,
                         std::vector<Selection>& selections) {
  constexpr std::int64_t kLongestSchedule = 1 << 20;
  for (const std::string& flag : options.hand_schedules) {
    const std::string key = flag.substr(0, flag.find('='));
    const auto matches = [&](const ExtractedTask& task) { return task.key.starts_with(key); };
    if (key == flag || std::ranges::count_if(model.tasks(), matches) != 1) {
      throw InputError(
          "--hand-schedule {}: give KEY=FILE, where KEY starts just one of the keys that 'tunefarm "
          "tasks' lists",
          printable(flag));
    }
    const auto task = std::ranges::find_if(model.tasks(), matches);
    const Path path = flag.substr(key.size() + 1);
    const std::string text = read_file(path, kLongestSchedule);
    selections[task - model.tasks().begin()] = about(path.string(), [&] {
      Selection selection{parse_schedule(text), Source::hand, "from " + path.string()};
      lower(make_plan(task->task, selection.schedule), target);
      return selection;
    });
  }
}

void write_library(const Options& options, const Model& model,
                   const std::vector<Selection>& selections, const Target& target) {
  std::vector<Schedule> schedules;
  for (const ExtractedTask& task : model.tasks()) {
    schedules.push_back(selections[schedules.size()].schedule);
    if (!options.emit.empty()) {
      write_listings(task.task, schedules.back(), target, options.emit / task.key);
    }
  }
  write_library(model.graph, model.extraction, schedules, target, options.output);
}

std::string library_summary(const Options& options, const std::vector<Selection>& selections,
                            const Target& target) {
  const auto count = [&](Source source) {
    return std::ranges::count(selections, source, &Selection::source);
  };
  const auto if_any = [&](Source source, const char* how) {
    return count(source) > 0 ? fmt::format("{} {}, ", count(source), how) : "";
  };
  return fmt::format("wrote {} for {}: {} tuned, {}{}{} on defaults", options.output.string(),
                     target.text(), counted(count(Source::tuned), "task"),
                     if_any(Source::nearest, "nearest"), if_any(Source::hand, "by hand"),
                     count(Source::fallback));
}

}  // namespace tunefarm::cli
