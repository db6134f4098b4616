#include "coordinator/model_plan.h"

#include <algorithm>

#include "coordinator/limits.h"
#include "coordinator/timing.h"
#include "support/error.h"
#include "support/hash.h"
#include "support/text.h"

namespace tunefarm::coordinator {
namespace {

const std::string& schedule_in(const Contest::Entry& entry) {
  return entry.attempt.candidate.schedule;
}

double score_of(const PlannedSchedule& planned) {
  return planned.best_time / planned.default_time;
}

/// Alone, a choice has no confirmed win over the holder. In the model, it is no slower than the
/// default.
ModelPlan::Pick choice_of(const Contest::Entry& entry, const Contest& contest,
                          std::string instead_of) {
  const Milliseconds alone = contest.default_time();
  return {
      {schedule_in(entry), entry.attempt.candidate.decisions, alone,
       std::min(std::max(alone * entry.score, contest.best_time()), alone), std::move(instead_of)},
      true,
      entry.attempt.artifact};
}

}  // namespace

void check_subject(const PlanSubject& subject) {
  const auto is_short_line = [](const std::string& text) {
    return text.size() <= limits::kNameBytes && text == printable(text) && !contains(text, '\n');
  };
  if (!is_short_line(subject.source)) {
    throw InputError("a model's source must be one line of up to {} bytes", limits::kNameBytes);
  }
  if (subject.dims.size() > limits::kDimensions) {
    throw InputError("a model may be given up to {} dimensions", limits::kDimensions);
  }
  for (const auto& [name, size] : subject.dims) {
    if (!is_short_line(name) || !is_short_line(size) || contains(size, '=')) {
      throw InputError(
          "a dimension's name and its size must each be one line of up to {} bytes, and the size "
          "cannot have a '='",
          limits::kNameBytes);
    }
  }
}

std::optional<db::PlanRecord> plan_record(const Plan& plan) {
  db::PlanRecord record{plan.subject.model, plan.target.text(), plan.device, plan.subject.source,
                        to_text(plan)};
  return record.text.size() > limits::kPlanBytes ? std::nullopt : std::optional(std::move(record));
}

ModelPlan::ModelPlan(const Workload& workload, const db::Setting& setting, Commons<Picks>& commons)
    : plan_(workload.plan), picks_(commons.join(plan_.subject.model, setting)) {
  for (auto& [key, planned] : std::exchange(plan_.schedules, {})) {
    const bool is_proven =
        workload.origin == Workload::Origin::proven || planned.instead_of.empty();
    picks_->try_emplace(key, Pick{std::move(planned), is_proven});
  }
}

ModelPlan::Pick* ModelPlan::standing_choice(const Contest& contest) const {
  const auto found = picks_->find(contest.brief().record.key);
  const bool stands = found != picks_->end() && !found->second.planned.instead_of.empty() &&
                      contest.winner() != nullptr &&
                      found->second.planned.overrules(contest.winner()->schedule);
  return stands ? &found->second : nullptr;
}

std::optional<Attempt> ModelPlan::recall(const Contest& contest) const {
  const Pick* choice = standing_choice(contest);
  if (choice == nullptr || !choice->artifact.empty()) {
    return std::nullopt;
  }
  return Attempt{Attempt::Purpose::recall,
                 {0, choice->planned.decisions, choice->planned.schedule}};
}

Contest::Sequel ModelPlan::built(const Contest& contest, Attempt attempt) {
  Pick* choice = standing_choice(contest);
  if (choice == nullptr || choice->planned.schedule != attempt.candidate.schedule) {
    return {};
  }
  if (!choice->is_proven) {
    return {std::move(attempt)};
  }
  choice->artifact = std::move(attempt.artifact);
  return {};
}

Contest::Sequel ModelPlan::timed(const Contest& contest, const Attempt& attempt,
                                 const wire::Result& result) {
  const double score = attempt.rival_score * versus_holder(result);
  Pick* choice = standing_choice(contest);
  if (choice != nullptr && choice->planned.schedule == attempt.candidate.schedule &&
      !result.disturbed() && score <= kBenefitOfDoubt) {
    *choice = choice_of({attempt, score}, contest, choice->planned.instead_of);
  }
  return {.score = score};
}

std::vector<Contest::Entry> ModelPlan::lineup(const Contest& contest, bool with_leaders) const {
  constexpr std::size_t kMostEntrants = 4;
  std::vector<Contest::Entry> entries = contest.finalists();
  if (const auto found = picks_->find(contest.brief().record.key);
      found != picks_->end() && !found->second.artifact.empty()) {
    const PlannedSchedule& planned = found->second.planned;
    const Attempt attempt{.candidate = {0, planned.decisions, planned.schedule},
                          .artifact = found->second.artifact};
    entries.insert(entries.begin() + 2, {attempt, score_of(planned)});
    if (standing_choice(contest) != nullptr) {
      std::swap(entries[0], entries[2]);
    }
  }
  entries.resize(with_leaders ? entries.size() : 2);
  std::vector<Contest::Entry> different;
  for (Contest::Entry& entry : entries) {
    if (different.size() < kMostEntrants &&
        std::ranges::count(different, schedule_in(entry), schedule_in) == 0) {
      different.push_back(std::move(entry));
    }
  }
  return different;
}

void ModelPlan::choose(const Contest& contest, const std::vector<Contest::Entry>& lineup,
                       std::size_t best) {
  const db::WinnerRecord* winner = contest.winner();
  if (winner == nullptr || std::ranges::count(lineup, winner->schedule, schedule_in) == 0) {
    return;
  }
  if (schedule_in(lineup[best]) == winner->schedule) {
    picks_->erase(winner->task);
  } else {
    picks_->insert_or_assign(winner->task,
                             choice_of(lineup[best], contest, content_hash(winner->schedule)));
  }
}

db::TaskProgress ModelPlan::progress(const Contest& contest) const {
  db::TaskProgress progress = contest.progress();
  if (const Pick* choice = standing_choice(contest); choice != nullptr && choice->is_proven) {
    progress.best_time = progress.default_time * score_of(choice->planned);
    progress.schedule = choice->planned.schedule;
    progress.decisions = choice->planned.decisions;
  }
  return progress;
}

std::optional<db::PlanRecord> ModelPlan::record(
    const std::vector<std::shared_ptr<Contest>>& contests) {
  for (const std::shared_ptr<Contest>& contest : contests) {
    const db::WinnerRecord* winner = contest->winner();
    const Pick* choice = standing_choice(*contest);
    if (winner == nullptr) {
      picks_->erase(contest->brief().record.key);
    } else if (choice == nullptr || !choice->is_proven) {
      (*picks_)[winner->task] = {
          {winner->schedule, winner->decisions, winner->default_time, winner->best_time}};
    }
  }
  if (plan_.subject.model.empty()) {  // A user's kernel has only its winner.
    return std::nullopt;
  }
  plan_.schedules.clear();
  for (const auto& [key, pick] : *picks_) {
    if (pick.is_proven) {
      plan_.schedules.emplace(key, pick.planned);
    }
  }
  return plan_record(plan_);
}

}  // namespace tunefarm::coordinator
