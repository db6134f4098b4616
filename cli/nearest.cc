#include "cli/nearest.h"

#include <algorithm>

#include "cli/checks.h"
#include "cli/output.h"
#include "compiler/ir/text.h"
#include "compiler/space/space.h"
#include "coordinator/search/nearest.h"
#include "support/text.h"

namespace tunefarm::cli {
namespace {

/// For each task's text, a winner, which is empty if there is none.
std::vector<wire::Winner> nearest_in_file(const Winners& winners, const wire::Nearest& request) {
  std::vector<db::WinnerRecord> records;
  for (const wire::Winner& winner : winners.all) {
    records.push_back({.task = winner.key(),
                       .setting = {winner.target(), winner.device()},
                       .schedule = winner.schedule(),
                       .decisions = winner.decisions(),
                       .task_text = winner.task()});
  }
  std::vector<wire::Winner> found;
  for (const std::string& task : request.tasks()) {
    wire::Winner& winner = found.emplace_back();
    if (const auto record = coordinator::nearest_of(records, task, winners.target)) {
      winner.set_key(record->task);
      winner.set_target(record->setting.target);
      winner.set_schedule(record->schedule);
      winner.set_decisions(record->decisions);
    }
  }
  return found;
}

/// Steps name sizes, so they seldom fit another task as they are. The decisions behind them do.
std::string transferred(const wire::Winner& winner, const Task& task, const Target& target) {
  if (winner.decisions().empty()) {
    return winner.schedule();
  }
  const std::vector<Space> spaces = spaces_for(task, target);
  const Space& space = *std::ranges::max_element(
      spaces, {}, [&](const Space& one) { return one.likeness(winner.decisions()); });
  return to_text(space.schedule(space.overlaid(space.ranked().front(), winner.decisions())));
}

}  // namespace

void take_nearest(const Options& options, const Model& model, const Winners& winners,
                  std::vector<Selection>& selections) {
  std::vector<std::size_t> untuned;
  wire::Envelope question;
  question.mutable_nearest()->set_target(winners.target.text());
  for (std::size_t task = 0; task < selections.size(); ++task) {
    if (selections[task].source == Source::fallback) {
      untuned.push_back(task);
      question.mutable_nearest()->add_tasks(to_text(model.tasks()[task].task));
    }
  }
  if (untuned.empty() || !may_have_winners(options)) {
    return;
  }
  std::optional<Farm> farm;
  std::vector<wire::Winner> nearest;
  if (options.schedules.empty()) {
    std::ranges::copy(
        farm.emplace(options, Farm::Use::lookups).client().call(question).winners().winners(),
        std::back_inserter(nearest));
  } else {
    nearest = nearest_in_file(winners, question.nearest());
  }

  wire::Check request;
  request.set_target(winners.target.text());
  request.set_device(printable(options.device));
  std::vector<std::size_t> asked;
  for (std::size_t i = 0; i < untuned.size(); ++i) {
    if (const Task& task = model.tasks()[untuned[i]].task; !nearest.at(i).key().empty()) {
      asked.push_back(i);
      wire::Check::Case& added = *request.add_cases();
      added.set_task(to_text(task));
      added.set_schedule(transferred(nearest[i], task, winners.target));
      added.set_default_schedule(to_text(selections[untuned[i]].schedule));
    }
  }
  if (asked.empty()) {
    return;
  }
  const Verdicts verdicts = check_anywhere(request, winners.target,
                                           farm && farm->is_lasting() ? &farm->client() : nullptr);
  for (int number = 0; number < request.cases_size(); ++number) {
    const wire::Winner& origin = nearest[asked[number]];
    const std::string from = fmt::format("{} for {}", short_key(origin.key()), origin.target());
    Selection& selection = selections[untuned[asked[number]]];
    if (const std::string& objection = verdicts.objections.at(number); objection.empty()) {
      selection = {parse_schedule(request.cases(number).schedule()), Source::nearest,
                   fmt::format("from {}, checked {}", from, verdicts.where)};
    } else {
      selection.note += fmt::format("; the nearest, from {}, is not used: {}", from, objection);
    }
  }
}

}  // namespace tunefarm::cli
