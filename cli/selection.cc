#include "cli/selection.h"

#include <array>
#include <map>
#include <set>

#include "cli/gpus.h"
#include "cli/output.h"
#include "compiler/ir/text.h"
#include "compiler/schedule/lower.h"
#include "compiler/space/space.h"
#include "support/host.h"
#include "support/parallel.h"
#include "support/text.h"

namespace tunefarm::cli {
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
      return fmt::format(
          "; the file has a winner for{}{}",
          join(task.intrinsics, "",
               [](const auto& own) { return " --allow-intrinsic " + identity_of(*own); }),
          task.required.empty() ? "" : " --require-intrinsic " + task.required);
    }
  }
  return "";
}

/// `stored` has all that there is for the task. The winners of `preferred` come first, and with a
/// `device` no others count.
Selection select(const ExtractedTask& task, const std::vector<const wire::Winner*>& stored,
                 const Winners& winners, const std::string& device, const std::string& preferred) {
  const wire::Winner* chosen = nullptr;
  const wire::Winner* timed = nullptr;
  std::set<std::string> others;
  for (const wire::Winner* winner : stored) {
    const wire::Winner*& place = winner->unsearched() ? timed : chosen;
    const bool fits = winner->target() == winners.target.text();
    if (fits && (winner->device() == preferred ||
                 (device.empty() && place == nullptr && !is_emulator(winner->device())))) {
      place = winner;
    } else if (!winner->unsearched()) {
      others.insert(fits ? winner->device() : winner->target());
    }
  }
  Selection selection;
  if (chosen != nullptr) {
    selection = replay(task.task, winners.target, *chosen, preferred);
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
std::optional<double> loss_to(const wire::Winner& winner, const Schedule& steps, Farm& farm) {
  wire::Envelope request;
  wire::Score& asked = *request.mutable_score();
  asked.set_key(winner.key());
  asked.set_target(winner.target());
  asked.set_device(winner.device());
  asked.set_schedule(to_text(steps));
  const double score = farm.client().call(request).score().versus_default();
  return score > 0 ? std::optional(score * winner.default_ms() / winner.best_ms()) : std::nullopt;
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
  std::map<std::string, std::vector<const wire::Winner*>> stored;
  for (const auto* list : {&winners.all, &winners.unsearched}) {
    for (const wire::Winner& winner : *list) {
      stored[winner.key()].push_back(&winner);
    }
  }
  if (preferred.empty() && !stored.empty()) {
    preferred = winners.target.gpu ? local_gpu_name() : host::processor();
  }
  std::vector<Selection> selections(model.tasks().size());
  in_parallel(selections.size(), [&](std::size_t i) {
    const auto own = stored.find(model.tasks()[i].key);
    selections[i] = select(model.tasks()[i],
                           own == stored.end() ? std::vector<const wire::Winner*>() : own->second,
                           winners, device, preferred);
  });
  return selections;
}

void take_hand_schedules(const Model& model, const Winners& winners,
                         std::vector<Selection>& selections) {
  for (std::size_t task = 0; task < selections.size(); ++task) {
    const Model::Hand* hand = model.hand_for(task);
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
          winners.farm ? loss_to(*selection.winner, steps, *winners.farm) : std::nullopt;
      if (loss.value_or(0) > 1) {
        note += fmt::format("; it lost to that, taking {:.2f} times its time", loss.value_or(0));
        print_note(
            fmt::format("warning: the schedule of {} is {}\n  leave it out to get the winner",
                        short_key(model.tasks()[task].key), note));
      }
    }
    selection = {steps, Source::hand, note};
  }
}

}  // namespace tunefarm::cli
