#include "coordinator/search/search.h"

#include <algorithm>
#include <ranges>

#include "compiler/graph/extract.h"
#include "compiler/ir/sizes.h"
#include "compiler/ir/text.h"
#include "compiler/schedule/task_file.h"
#include "coordinator/search/model_calls.h"
#include "coordinator/search/nearest.h"

namespace tunefarm::coordinator {
namespace {

constexpr std::size_t kKinToImitate = 2;

std::int64_t tensor_bytes(const Task& task) {
  std::int64_t bytes = 0;
  for (const Input& input : task.inputs) {
    bytes += most_bytes(input, ranges_of(task.sizes));
  }
  for (const std::string& output : task.outputs) {
    bytes += most_bytes(find_stage(task, output)->tensor(), ranges_of(task.sizes));
  }
  return bytes;
}

bool has_newer_steps(const std::string& schedule) {
  return schedule.find("\nwinograd ") != std::string::npos ||
         schedule.find("\ntensorize ") != std::string::npos;
}

/// Why the model cannot be timed whole, if so.
std::string obstacle_to_finals(const Phase& run, const JobPlan& plan, const Target& target) {
  if (target.gpu) {
    return "it is measured only on a CPU";
  }
  if (std::ranges::any_of(run.tasks, [](const auto& one) { return !one.task.sizes.empty(); })) {
    return "it has open dimensions";
  }
  if (run.calls.size() < 2) {
    return "it is a single task";
  }
  return plan.tasks.size() < run.tasks.size() ? "the job has only some of its tasks" : "";
}

}  // namespace

Search::Search(const db::JobRecord& job, TaskSearches& shared)
    : job_(job.id), target_(parse_target(job.setting.target)) {
  if (job.extraction < kNoExtraction || job.extraction > kExtractionVersion) {
    throw InputError("the farm extracts tasks by versions 1 to {} of the rules, not {}; upgrade it",
                     kExtractionVersion, job.extraction);
  }
  TaskFile program = parse_task_file(job.program);
  if (!program.task) {
    throw InputError("the job's program has no task");
  }
  program.task->intrinsics = program.intrinsics;
  const Extraction extraction = extract_tasks(std::move(*program.task), job.extraction);
  const Phase& phase = extraction.on_run;
  plan_.weight_bytes = weight_bytes(phase);
  for (const auto& [task, key, uses, weight] : phase.tasks) {
    if (!job.only.empty() && !contains(job.only, key)) {
      continue;
    }
    const std::uint64_t seed = static_cast<std::uint64_t>(job.seed) * 1000003 + searches_.size();
    searches_.push_back(shared.join(key, job.setting, task, target_, seed));
    const Candidate& fallback = searches_.back()->default_candidate();
    plan_.tasks.push_back({{{key, to_text(task)},
                            summary_of(task),
                            weight,
                            typical_flops(task),
                            fallback.schedule,
                            fallback.decisions},
                           tensor_bytes(task)});
    if (!task.sizes.empty()) {
      plan_.tasks.back().largest_flops = flops_of(task);
    }
    if (const auto hand = std::ranges::find(program.schedules, key, &HandSchedule::task_key);
        hand != program.schedules.end()) {
      by_hand_.try_emplace(searches_.size() - 1, task, *hand, seed);
      plan_.tasks.back().by_hand = true;
    }
    plan_.wants_newer_steps |= searches_.back()->has_other_spaces();
    plan_.needs.newer_steps |= plan_.tasks.back().by_hand;
    plan_.needs.newer_tasks |=
        !task.required.empty() || task.forbids_winograd || uses_bfloat16(task);
    plan_.needs.declarations |= !task.intrinsics.empty();
  }
  const std::string obstacle = obstacle_to_finals(phase, plan_, target_);
  plan_.model = obstacle.empty() ? calls_of(extraction) : ModelCalls{.obstacle = obstacle};
  if (job.learns) {
    tutor_.emplace();
  }
}

TaskSearch& Search::proposer(std::size_t task) {
  return by_hand_.contains(task) ? by_hand_.at(task) : *searches_[task];
}

void Search::resume_task(std::size_t task, const std::vector<const db::TrialRecord*>& trials) {
  TaskPlan& plan = plan_.tasks[task];
  std::map<std::string, const db::TrialRecord*> latest;
  std::set<std::string> timed_by_this_job;
  std::set<std::string> unlucky;
  for (const db::TrialRecord* trial : trials) {
    // A crash or a timeout may have been the machine's fault, so it takes two to rule a schedule
    // out.
    const bool may_be_luck = !trial->versus_default && !trial->set_aside &&
                             trial->outcome != "wrong" && trial->outcome != "illegal";
    if (may_be_luck && unlucky.insert(trial->schedule).second) {
      continue;
    }
    const Observation observation{{task, trial->decisions, trial->schedule}, trial->versus_default};
    searches_[task]->observe(observation);
    if (plan.by_hand && trial->job == job_ &&
        observation.candidate.is_by_hand()) {  // Each job times it afresh.
      by_hand_.at(task).observe(observation);
    }
    const bool is_first = latest.insert_or_assign(trial->schedule, trial).second;
    // The final of a candidate that another job screened is not this job's trial.
    if (trial->job == job_ && trial->versus_default && (is_first || !trial->final)) {
      timed_by_this_job.insert(trial->schedule);
    }
  }
  plan.trials = std::ssize(timed_by_this_job);
  if (const auto& winner = plan.winner;
      winner && !latest.contains(winner->schedule)) {  // Imported.
    searches_[task]->observe(
        {{task, winner->decisions, winner->schedule}, winner->best_time / winner->default_time});
  }

  // A job that was cut short may have found a leader that it had no time to confirm. One that is
  // still running sees to its own. And one that lost in a model may win in this job's.
  const bool has_finals = plan_.model.obstacle.empty();
  const db::TrialRecord* leader = nullptr;
  double to_beat = 0.98 * (plan.winner ? plan.winner->best_time / plan.winner->default_time : 1);
  for (const db::TrialRecord* trial : latest | std::views::values) {
    if ((!trial->final || has_finals) && trial->versus_default.value_or(to_beat) < to_beat) {
      leader = trial;
      to_beat = trial->versus_default.value_or(to_beat);
    }
  }
  if (plan.by_hand || searches_[task].use_count() > 1) {
    return;
  }
  if (leader != nullptr) {
    unconfirmed_.push_back(
        {task, leader->decisions, leader->schedule, timed_by_this_job.contains(leader->schedule)});
  }
  // A winner from an earlier release has met only that one's default.
  if (plan.winner && !trials.empty() && plan.winner->schedule != plan.default_schedule &&
      !latest.contains(plan.default_schedule)) {
    unconfirmed_.push_back({task, plan.default_decisions, plan.default_schedule});
  }
}

JobPlan Search::resume(const db::History& history) {
  std::map<std::string, std::vector<const db::TrialRecord*>> trials;
  for (const db::TrialRecord& trial : history.trials) {
    trials[trial.task].push_back(&trial);
  }
  for (std::size_t task = 0; task < plan_.tasks.size(); ++task) {
    const std::string& key = plan_.tasks[task].record.key;
    if (const auto winner = std::ranges::find(history.winners, key, &db::WinnerRecord::task);
        winner != history.winners.end()) {
      plan_.tasks[task].winner = *winner;
      plan_.needs.newer_steps |= has_newer_steps(winner->schedule);
    }
    resume_task(task, trials[key]);
    if (searches_[task]->timed() <= 1) {
      searches_[task]->start_from(
          nearest_winners(history.kin, plan_.tasks[task].record.text, kKinToImitate));
    }
  }
  if (tutor_) {
    tutor_->study(history.kin, target_);
  }
  return plan_;
}

std::vector<Candidate> Search::propose(const SearchRequest& request) {
  for (const Observation& observation : request.observations) {
    searches_[observation.candidate.task]->observe(observation);
    if (by_hand_.contains(observation.candidate.task) && observation.candidate.is_by_hand()) {
      by_hand_.at(observation.candidate.task).observe(observation);
    }
  }
  for (const Candidate& candidate : request.untried) {
    if (!candidate.counted && !candidate.is_by_hand()) {
      searches_[candidate.task]->retry(candidate);
    }
  }
  // Each trial goes to the task with the most time at stake for each trial that it has had.
  std::multimap<double, std::size_t, std::greater<>> waiting;
  const auto enter = [&](std::size_t task) {
    waiting.emplace(request.stakes[task].count() / static_cast<double>(proposer(task).effort() + 1),
                    task);
  };
  for (std::size_t task = 0; task < request.stakes.size(); ++task) {
    if (request.stakes[task].count() > 0) {
      enter(task);
    }
  }
  std::vector<Candidate> candidates;
  for (; std::ssize(candidates) < request.count && !unconfirmed_.empty(); unconfirmed_.pop_back()) {
    if (request.stakes[unconfirmed_.back().task].count() > 0 &&
        (request.allows_newer_steps || !has_newer_steps(unconfirmed_.back().schedule))) {
      candidates.push_back(unconfirmed_.back());
    }
  }
  const Ranker* ranker = tutor_ && request.count > 0 ? tutor_->ranker_for(searches_) : nullptr;
  while (std::ssize(candidates) < request.count && !waiting.empty()) {
    const std::size_t task = waiting.extract(waiting.begin()).mapped();
    if (std::optional<Candidate> candidate = proposer(task).next(
            request.allows_newer_steps, by_hand_.contains(task) ? nullptr : ranker)) {
      candidate->task = task;
      candidates.push_back(std::move(*candidate));
      enter(task);
    }
  }
  return candidates;
}

}  // namespace tunefarm::coordinator
