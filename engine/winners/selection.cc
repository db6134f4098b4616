#include "engine/winners/selection.h"

#include <map>
#include <set>

#include "compiler/ir/text.h"
#include "compiler/schedule/lower.h"
#include "compiler/space/space.h"
#include "engine/site/gpus.h"
#include "engine/wording.h"
#include "support/advice.h"
#include "support/parallel.h"
#include "support/text.h"

namespace tunefarm::engine {
namespace {

/// Takes `winner`, unless this release can no longer apply it.
Selection replay(const Task& task, const Target& target, const wire::Winner& winner,
                 const std::string& preferred_device) {
  try {
    Selection selection{parse_schedule(winner.schedule()), Source::tuned, "", winner};
    const bool is_from_file = !winner.task().empty();
    selection.checked =
        winner.generator() == kGeneratorVersion && !winner.imported() && !is_from_file;
    if (!selection.checked) {
      lower(plan_loops(task, selection.schedule), target);
    }
    if (winner.generator() != kGeneratorVersion) {
      selection.note = "timed with another code generator; tune again to confirm it";
    } else if (winner.imported()) {
      selection.note = "imported; tune again to confirm it";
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
      std::vector<std::string> settings;
      for (const auto& intrinsic : task.intrinsics) {
        settings.push_back(advice::option("allow-intrinsic", identity_of(*intrinsic)));
      }
      if (!task.required.empty()) {
        settings.push_back(advice::option("require-intrinsic", task.required));
      }
      return "; the file has a winner for " + advice::together(settings);
    }
  }
  return "";
}

/// `stored` has all that there is for the task.
Selection select(const ExtractedTask& task, const std::vector<const wire::Winner*>& stored,
                 const Winners& winners) {
  const wire::Winner* chosen = nullptr;
  const wire::Winner* timed = nullptr;
  std::set<std::string> others;
  for (const wire::Winner* winner : stored) {
    const wire::Winner*& place = winner->unsearched() ? timed : chosen;
    const bool fits = winner->target() == winners.target.text();
    if (fits &&
        (winner->device() == winners.device ||
         (winners.takes_any_device && place == nullptr && !is_emulator(winner->device())))) {
      place = winner;
    } else if (!winner->unsearched()) {
      others.insert(fits ? winner->device() : winner->target());
    }
  }
  Selection selection;
  if (chosen != nullptr) {
    selection = replay(task.task, winners.target, *chosen, winners.device);
  } else if (!others.empty()) {
    selection.note = "tuned only for " + join(others, ", ");
  } else if (timed != nullptr) {
    selection.note = "not tuned yet: only its default was timed";
    selection.default_time = Milliseconds(timed->default_ms());
  } else {
    selection.note = "not tuned yet" + (winners.farm ? "" : declarations_note(task.task, winners));
  }
  if (!selection.winner) {
    selection.schedule = default_schedule(task.task, winners.target);
  }
  return selection;
}

/// `steps` over the winner's time, if a job has raced them.
std::optional<double> loss_to(const wire::Winner& winner, const Schedule& steps, Client& farm) {
  wire::Envelope request;
  wire::Score& asked = *request.mutable_score();
  asked.set_key(winner.key());
  asked.set_target(winner.target());
  asked.set_device(winner.device());
  asked.set_schedule(to_text(steps));
  const double score = farm.call(request).score().versus_default();
  return score > 0 ? std::optional(score * winner.default_ms() / winner.best_ms()) : std::nullopt;
}

}  // namespace

std::vector<Selection> select_schedules(const Winners& winners) {
  const Imported& model = winners.model;
  model.check_target(winners.target);
  std::map<std::string, std::vector<const wire::Winner*>> stored;
  for (const auto* list : {&winners.all, &winners.unsearched}) {
    for (const wire::Winner& winner : *list) {
      stored[winner.key()].push_back(&winner);
    }
  }
  std::vector<Selection> selections(model.tasks().size());
  in_parallel(selections.size(), [&](std::size_t i) {
    const auto own = stored.find(model.tasks()[i].key);
    selections[i] =
        select(model.tasks()[i],
               own == stored.end() ? std::vector<const wire::Winner*>() : own->second, winners);
  });
  return selections;
}

void take_hand_schedules(const Winners& winners, std::vector<Selection>& selections,
                         const Observer& observer) {
  const Imported& model = winners.model;
  for (std::size_t task = 0; task < selections.size(); ++task) {
    const Imported::Hand* hand = model.hand_for(task);
    Selection& selection = selections[task];
    if (hand == nullptr || (hand->schedule.is_open() && selection.winner)) {
      continue;
    }
    const Schedule steps = hand->file->blame(
        [&] { return hand->schedule.first_legal_steps(model.tasks()[task].task, winners.target); });
    if (selection.winner && to_text(steps) == to_text(selection.schedule)) {
      continue;
    }
    std::string note = "from " + hand->file->path.string();
    if (hand->schedule.is_open()) {
      note += ", with its open decisions untuned";
    } else if (selection.winner) {
      note += ", in the place of a stored winner";
      const auto loss =
          winners.farm ? loss_to(*selection.winner, steps, winners.farm->client()) : std::nullopt;
      if (loss.value_or(0) > 1) {
        note += fmt::format("; it lost to that, taking {:.2f} times its time", loss.value_or(0));
        observer.on_note(
            fmt::format("warning: the schedule of {} is {}\n  leave it out to get the winner",
                        short_key(model.tasks()[task].key), note));
      }
    }
    selection = {steps, Source::hand, note};
  }
}

Planned planned(const Winners& winners, const std::vector<Selection>& selections) {
  const Imported& model = winners.model;
  Plan plan{model.subject, winners.target, winners.device, kGeneratorVersion, model.partition};
  Planned result{winners.target.name(), winners.target.threads, {}, {}, {}};
  for (const Selection& selection : selections) {
    PlannedTask task{{model.describe(model.tasks()[result.tasks.size()]), selection.default_time,
                      selection.default_time, selection.note},
                     selection.source,
                     to_text(selection.schedule)};
    task.checked = selection.checked;
    task.check_note = selection.check_note;
    if (const std::optional<wire::Winner>& winner = selection.winner) {
      const PlannedSchedule& chosen = plan.schedules[task.key] = as_planned(*winner);
      task.default_time = chosen.default_time;
      task.best_time = chosen.best_time;
      task.decisions = chosen.decisions;
      task.device = plan.device = winner->device();
      plan.generator = std::min(plan.generator, winner->generator());
    }
    result.gain.default_time += task.weight * task.default_time;
    result.gain.best_time += task.weight * task.best_time;
    result.tasks.push_back(std::move(task));
  }
  result.text = to_text(plan);
  return result;
}

}  // namespace tunefarm::engine

const char* tunefarm::name_of(Source source) {
  constexpr std::array kNames{"tuned", "nearest", "hand", "default"};
  return kNames.at(static_cast<std::size_t>(source));
}
