#include "cli/selection.h"

#include <array>
#include <set>

#include "cli/gpus.h"
#include "cli/output.h"
#include "compiler/driver/library.h"
#include "compiler/ir/text.h"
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

/// An export may have the same task tuned with declarations that the caller has not given.
std::string declarations_note(Task task, const Winners& winners) {
  for (const wire::Winner& winner : winners.all) {
    if (!declares_intrinsics(winner.task())) {
      continue;
    }
    const Task theirs = parse_task(winner.task());
    task.intrinsics = theirs.intrinsics;
    task.required = theirs.required;
    if (key_of(task) == winner.key()) {
      return fmt::format(
          "; the file has a winner for{}{}",
          join(task.intrinsics, "",
               [](const auto& own) { return " --allow-intrinsic " + identity_of(*own); }),
          task.required.empty() ? "" : " --require-intrinsic " + task.required);
    }
  }
  return "";
}

/// A task file's constants that have no values become inputs, which each run copies anew.
void write_without_constants(Graph graph, Schedule schedule, const Target& target,
                             const Path& path) {
  for (Input& input : graph.program.inputs) {
    if (input.constant && !graph.weights.contains(input.name)) {
      input.constant = false;
      print_note(
          fmt::format("'{0}' has no values, so the library takes it as an input, and packs it in "
                      "every run\n  give --constant {0}=FILE.npy to build it in",
                      input.name));
    }
  }
  for (Step& step : schedule) {
    if (const Pack* pack = std::get_if<Pack>(&step)) {
      step = CacheRead(*pack);
    }
  }
  write_library(graph, extract_tasks(graph.program, kNoExtraction), {schedule}, target, path);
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
                      others.empty() ? "not tuned yet" + declarations_note(task.task, winners)
                                     : "tuned only for " + join(others, ", ")};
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
  model.check_target(winners.target);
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

void take_hand_schedules(const Model& model, const Target& target,
                         std::vector<Selection>& selections) {
  for (std::size_t task = 0; task < selections.size(); ++task) {
    const Model::Hand* hand = model.hand_for(task);
    Selection& selection = selections[task];
    if (hand == nullptr || (hand->schedule.is_open() && selection.winner)) {
      continue;
    }
    const Schedule steps = hand->file->blame(
        [&] { return hand->schedule.first_legal_steps(model.tasks()[task].task, target); });
    if (selection.winner && to_text(steps) == to_text(selection.schedule)) {
      continue;
    }
    const char* more = hand->schedule.is_open()
                           ? ", with its open decisions untuned"
                           : (selection.winner ? ", in the place of a stored winner" : "");
    selection = {steps, Source::hand, fmt::format("from {}{}", hand->file->path.string(), more)};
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
  const auto lacks_values = [&](const Input& input) {
    return input.constant && !model.graph.weights.contains(input.name);
  };
  if (model.extraction.version == kNoExtraction &&
      std::ranges::any_of(model.graph.program.inputs, lacks_values)) {
    write_without_constants(model.graph, schedules[0], target, options.output);
  } else {
    write_library(model.graph, model.extraction, schedules, target, options.output);
  }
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
