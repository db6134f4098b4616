#include "engine/winners/nearest.h"

#include <algorithm>
#include <map>

#include "compiler/ir/sizes.h"
#include "compiler/ir/text.h"
#include "compiler/schedule/lower.h"
#include "compiler/space/transfer.h"
#include "coordinator/search/nearest.h"
#include "engine/checks/notebook.h"
#include "engine/wording.h"
#include "support/parallel.h"
#include "support/text.h"

namespace tunefarm::engine {
namespace {

/// Each race takes a few tenths of a second, so only the tasks with the most work get one.
constexpr std::size_t kMostRaces = 100;
constexpr double kMostRacedFlops = 1e11;

/// A task that is not tuned, and what it may take from a winner.
struct Heir {
  std::size_t task = 0;
  wire::Winner origin = {};
  wire::Check::Case race = {};
  std::string where = {};  ///< As in Verdicts.
  std::string objection = {};
  bool has_gain = false;  ///< The origin is other than its own task's default.
};

db::WinnerRecord record_of(const wire::Winner& winner) {
  return {.task = winner.key(),
          .setting = {winner.target(), winner.device()},
          .schedule = winner.schedule(),
          .decisions = winner.decisions(),
          .default_time = Milliseconds(winner.default_ms()),
          .best_time = Milliseconds(winner.best_ms()),
          .task_text = winner.task()};
}

/// For each task's text, a winner, which is empty if there is none.
std::vector<wire::Winner> nearest_in_file(const Winners& winners,
                                          const std::vector<std::string>& tasks) {
  std::vector<db::WinnerRecord> records;
  std::ranges::transform(winners.all, std::back_inserter(records), record_of);
  const coordinator::Relatives relatives(std::move(records));
  std::vector<wire::Winner> found;
  for (const std::string& task : tasks) {
    wire::Winner& winner = found.emplace_back();
    if (const db::WinnerRecord* record = relatives.nearest(task, winners.target)) {
      winner.set_key(record->task);
      winner.set_task(record->task_text);
      winner.set_target(record->setting.target);
      winner.set_schedule(record->schedule);
      winner.set_decisions(record->decisions);
      winner.set_default_ms(record->default_time.count());
      winner.set_best_ms(record->best_time.count());
    }
  }
  return found;
}

/// The untuned tasks that have a nearest winner, those with the most work first.
std::vector<Heir> find_heirs(const Winners& winners, const std::vector<Selection>& selections) {
  const Imported& model = winners.model;
  std::multimap<double, std::size_t, std::greater<>> untuned;
  for (std::size_t i = 0; i < selections.size(); ++i) {
    if (const ExtractedTask& task = model.tasks()[i]; selections[i].source == Source::fallback) {
      untuned.emplace(task.weight * typical_flops(task.task), i);
    }
  }
  std::vector<Heir> heirs;
  std::vector<std::string> texts;
  for (const auto& [work, task] : untuned) {
    heirs.push_back({task});
    texts.push_back(to_text(model.tasks()[task].task));
  }
  if (heirs.empty()) {
    return heirs;
  }
  const std::vector<wire::Winner> nearest =
      winners.farm ? winners.farm->client().nearest(texts, winners.target.text())
                   : nearest_in_file(winners, texts);
  std::map<std::string, bool> gains;  // Many tasks may have one origin.
  for (std::size_t i = 0; i < heirs.size(); ++i) {
    const wire::Winner& origin = heirs[i].origin = nearest.at(i);
    const auto [gain, is_new] =
        gains.try_emplace(origin.key() + origin.target() + origin.schedule());
    gain->second = is_new ? coordinator::beats_default(record_of(origin)) : gain->second;
    heirs[i].has_gain = gain->second;
    heirs[i].race.set_task(texts[i]);
  }
  // That another task's default was never beaten says nothing about this one.
  std::erase_if(heirs, [&](const Heir& heir) {
    const ExtractedTask& task = model.tasks()[heir.task];
    return heir.origin.key().empty() ||
           (!heir.has_gain && heir.origin.key() != task.key && task.task.sizes.empty());
  });
  return heirs;
}

std::string schedule_after(const wire::Winner& winner, const Task& task, const Target& target) {
  const bool is_by_hand = winner.decisions().empty() || winner.decisions().starts_with("hand=");
  return is_by_hand ? winner.schedule() : to_text(transferred(winner.decisions(), task, target));
}

/// Gives each its verdict. A close race could go either way, so remembering it also keeps a build
/// from changing.
void hold_races(const Winners& winners, const Checker& checker, const std::vector<Heir*>& heirs,
                const Observer& observer) {
  const Notebook notebook;
  const auto subject_of = [&](const Heir& heir) {
    return fmt::format("{} {} {} {}\n{}", kGeneratorVersion, winners.target.text(),
                       checker.identity(), winners.device, heir.race.SerializeAsString());
  };
  wire::Check request;
  request.set_target(winners.target.text());
  request.set_device(winners.takes_any_device ? "" : printable(winners.device));
  std::vector<Heir*> asked;
  for (Heir* heir : heirs) {
    if (const std::optional<std::string> known = notebook.find(subject_of(*heir))) {
      heir->where = known->substr(0, known->find('|'));
      heir->objection = known->substr(known->find('|') + 1);
    } else {
      asked.push_back(heir);
      *request.add_cases() = heir->race;
    }
  }
  if (asked.empty()) {
    return;
  }
  observer.on_note(fmt::format("racing the nearest winners of {} against their defaults",
                               counted(std::ssize(asked), "untuned task")));
  const Verdicts verdicts = checker.check(request);
  for (std::size_t i = 0; i < asked.size(); ++i) {
    Heir& heir = *asked[i];
    heir.where = verdicts.where;
    heir.objection = verdicts.cases.at(i).objection;
    if (!verdicts.disturbed && (heir.objection.empty() || verdicts.cases[i].is_slower)) {
      notebook.add(subject_of(heir), heir.where + "|" + heir.objection);
    }
  }
}

}  // namespace

void take_nearest(const Winners& winners, const Checker& checker,
                  std::vector<Selection>& selections, const Observer& observer) {
  const Imported& model = winners.model;
  if (!winners.farm && winners.all.empty()) {
    return;
  }
  std::vector<Heir> heirs = find_heirs(winners, selections);
  std::vector<Heir*> racing;
  for (Heir& heir : heirs) {
    if (!winners.target.gpu && flops_of(model.tasks()[heir.task].task) > kMostRacedFlops) {
      heir.objection = "the task is too big to race";
    } else if (racing.size() < kMostRaces) {
      racing.push_back(&heir);
    } else {
      heir.objection = fmt::format("only the {} tasks with the most work are raced", kMostRaces);
    }
  }
  in_parallel(racing.size(), [&](std::size_t i) {
    Heir& heir = *racing[i];
    heir.race.set_default_schedule(to_text(selections[heir.task].schedule));
    heir.race.set_schedule(
        heir.has_gain ? schedule_after(heir.origin, model.tasks()[heir.task].task, winners.target)
                      : heir.race.default_schedule());
  });
  hold_races(winners, checker, racing, observer);
  for (const Heir& heir : heirs) {
    const std::string from =
        fmt::format("{} for {}", short_key(heir.origin.key()), heir.origin.target());
    Selection& selection = selections[heir.task];
    if (heir.objection.empty()) {
      selection = {.schedule = parse_schedule(heir.race.schedule()),
                   .source = Source::nearest,
                   .note = fmt::format("from {}, checked {}", from, heir.where),
                   .checked = true};
    } else {
      selection.note +=
          fmt::format("; the nearest, from {}, is not used: {}", from, heir.objection);
    }
  }
}

}  // namespace tunefarm::engine
