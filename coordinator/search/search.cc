#include "coordinator/search/search.h"

#include <algorithm>
#include <ranges>

#include "compiler/graph/extract.h"
#include "compiler/ir/codes.h"
#include "compiler/ir/sizes.h"
#include "compiler/ir/text.h"
#include "compiler/ir/window.h"
#include "compiler/plan/fit.h"
#include "compiler/schedule/lower.h"
#include "compiler/schedule/task_file.h"
#include "coordinator/search/model_calls.h"
#include "coordinator/search/nearest.h"
#include "coordinator/search/task_problems.h"

namespace tunefarm::coordinator {
namespace {

constexpr std::size_t kExamples = 2;

std::int64_t tensor_bytes(const Task& task) {
  std::int64_t bytes = 0;
  for (const Input& input : task.inputs) {
    bytes += most_bytes(input, usual_ranges(task.sizes));
  }
  for (const std::string& output : task.outputs) {
    bytes += most_bytes(find_stage(task, output)->tensor(), usual_ranges(task.sizes));
  }
  return bytes;
}

double least_flops_of(const Task& task) {
  const auto suits = [&](const Stage& stage) { return suits_winograd(task, stage); };
  const bool has_shortcut =
      (!task.forbids_winograd && std::ranges::any_of(task.stages, suits)) || uses_bfloat16(task);
  return typical_flops(task) / (has_shortcut ? 4 : real(terms_at_once(task)));
}

/// Why the model cannot be timed whole, if so.
std::string obstacle_to_finals(const Phase& run, const Workload& workload, const Target& target) {
  if (target.gpu) {
    return "it is measured only on a CPU";
  }
  if (std::ranges::any_of(run.tasks, [](const auto& one) { return !one.task.sizes.empty(); })) {
    return "it has open dimensions";
  }
  if (run.calls.size() < 2) {
    return "it is a single task";
  }
  return workload.tasks.size() < run.tasks.size() ? "the job has only some of its tasks" : "";
}

/// Nothing if a job on `function` cannot follow it.
std::optional<Plan> fitting_plan(const db::PlanRecord& stored, const Function& function,
                                 const std::function<bool()>& may_go_on) try {
  Plan plan = parse_plan(stored.text);
  check_fit(plan.partition, function, may_go_on);
  return plan;
} catch (const InputError&) {
  return std::nullopt;
}

/// With a plan, but no tasks yet.
Workload planned_workload(const db::JobRecord& job, Task program, const FindPlan& find_plan,
                          const std::function<bool()>& may_go_on, Rulings rulings) {
  Workload workload;
  Plan& plan = workload.plan = {{job.name, key_of(program), job.source, job.dims,
                                 program.takes_bfloat16, program.forbids_winograd},
                                parse_target(job.setting.target),
                                job.setting.device,
                                kGeneratorVersion};
  const auto stored = find_plan ? find_plan(plan.subject.model) : std::nullopt;
  may_go_on();
  Function function{std::move(program), job.is_one_task};
  std::optional<Plan> earlier = stored ? fitting_plan(*stored, function, may_go_on) : std::nullopt;
  if (!stored || !earlier) {
    plan.partition = extract_tasks(std::move(function), rulings, may_go_on);
    return workload;
  }
  plan.partition = std::move(earlier->partition);
  if (job.source.empty()) {  // It must not make the plan harder to find.
    plan.subject.source = earlier->subject.source;
    plan.subject.dims = earlier->subject.dims;
  }
  if (stored->device == job.setting.device) {
    plan.schedules = std::move(earlier->schedules);
    workload.origin = stored->imported || earlier->generator != kGeneratorVersion
                          ? Workload::Origin::unproven
                          : Workload::Origin::proven;
  }
  return workload;
}

search::Trial trial_of(const Observation& observation) {
  return {{observation.candidate.decisions, observation.candidate.schedule}, observation.score};
}

void teach(search::Tutor& tutor, const db::Kin& kin, const Target& target) try {
  if (declares_intrinsics(kin.text)) {
    return;  // What a declared routine costs says nothing about other code.
  }
  std::vector<search::Trial> trials;
  trials.reserve(kin.trials.size());
  for (const auto& [decisions, schedule, score] : kin.trials) {
    trials.push_back({{decisions, schedule}, score});
  }
  tutor.study(problems_of(parse_task(kin.text), target), trials);
} catch (const InputError&) {  // NOLINT(bugprone-empty-catch): the rest still teach.
}

}  // namespace

Search::Search(const db::JobRecord& job, TaskSearches& shared, const FindPlan& find_plan,
               const std::function<bool()>& may_go_on, const Sites& overruled)
    : job_(job.id),
      setting_(job.setting),
      shared_(&shared),
      target_(parse_target(job.setting.target)) {
  TaskFile program = parse_task_file(job.program);
  if (!program.task) {
    throw InputError("the job's program has no task");
  }
  program.task->intrinsics = program.intrinsics;
  workload_ =
      planned_workload(job, std::move(*program.task), find_plan, may_go_on, Rulings(overruled));
  const Partition& partition = workload_.plan.partition;
  const Phase& phase = partition.on_run;
  workload_.weight_bytes = weight_bytes(phase);
  const std::set<std::string> only(job.only.begin(), job.only.end());
  std::vector<const Task*> tasks;
  for (const auto& [task, key, uses, weight] : phase.tasks) {
    may_go_on();
    if (only.empty() || only.contains(key)) {
      tasks.push_back(&task);
      workload_.tasks.push_back(
          {{{key, to_text(task)}, summary_of(task), weight, typical_flops(task)},
           tensor_bytes(task)});
    }
  }
  searches_.resize(tasks.size());
  std::int64_t taken = 0;
  for (const std::size_t task : heaviest_first(workload_.tasks)) {
    if (may_go_on() || taken < kFewestTasks) {
      take_on(task, *tasks[task], program.schedules,
              static_cast<std::uint64_t>(job.seed) * 1000003 + task);
      ++taken;
    }
  }
  const std::string obstacle = obstacle_to_finals(phase, workload_, target_);
  workload_.model = obstacle.empty() ? calls_of(partition) : ModelCalls{.obstacle = obstacle};
  if (job.learns) {
    tutor_.emplace();
  }
}

void Search::take_on(std::size_t number, const Task& task, const std::vector<HandSchedule>& hands,
                     std::uint64_t seed) {
  search::Explorer& explorer =
      *(searches_[number] = std::make_shared<search::Explorer>(problems_of(task, target_), seed));
  const std::optional<search::Candidate> first = explorer.default_candidate();
  if (!first) {
    throw Error("the task {} has no default schedule", key_of(task));
  }
  explorer.observe({*first, 1.0});
  TaskBrief& brief = workload_.tasks[number];
  brief.default_schedule = first->recipe;
  brief.default_decisions = first->decisions;
  brief.least_flops = least_flops_of(task);
  if (!task.sizes.empty()) {
    brief.largest_flops = flops_of(task);
  }
  if (const auto hand = std::ranges::find(hands, brief.record.key, &HandSchedule::task_key);
      hand != hands.end()) {
    by_hand_.try_emplace(number, problems_of(task, *hand), seed);
    brief.by_hand = true;
  }
  workload_.has_declarations |= !task.intrinsics.empty();
}

search::Explorer& Search::proposer(std::size_t task) {
  return by_hand_.contains(task) ? by_hand_.at(task) : *searches_[task];
}

std::optional<Candidate> Search::next(std::size_t task, const search::Ranker* ranker,
                                      bool at_random) {
  std::optional<search::Candidate> found =
      at_random ? proposer(task).draw()
                : proposer(task).next(by_hand_.contains(task) ? nullptr : ranker);
  if (!found) {
    return std::nullopt;
  }
  return Candidate{task, std::move(found->decisions), std::move(found->recipe)};
}

void Search::resume_task(std::size_t task, const std::vector<const db::TrialRecord*>& trials) {
  TaskBrief& brief = workload_.tasks[task];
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
    searches_[task]->observe(trial_of(observation));
    if (brief.by_hand && trial->job == job_ &&
        observation.candidate.is_by_hand()) {  // Each job times it afresh.
      by_hand_.at(task).observe(trial_of(observation));
    }
    const bool is_first = latest.insert_or_assign(trial->schedule, trial).second;
    // The final of a candidate that another job screened is not this job's trial.
    if (trial->job == job_ && trial->versus_default && (is_first || !trial->final)) {
      timed_by_this_job.insert(trial->schedule);
    }
  }
  brief.trials = std::ssize(timed_by_this_job);

  // A job that was cut short may have found a leader that it had no time to confirm. One that is
  // still running sees to its own. And one that lost its final may yet win in the model.
  const bool is_proven =
      brief.winner && brief.winner->searched && brief.winner->is_proven_for(setting_);
  const bool has_finals = workload_.model.obstacle.empty();
  const db::TrialRecord* leader = nullptr;
  double to_beat = 0.98 * (is_proven ? brief.winner->best_time / brief.winner->default_time : 1);
  for (const db::TrialRecord* trial : latest | std::views::values) {
    if ((!trial->final || has_finals || !is_proven) &&
        trial->versus_default.value_or(to_beat) < to_beat &&
        !(brief.winner && brief.winner->schedule == trial->schedule)) {
      leader = trial;
      to_beat = trial->versus_default.value_or(to_beat);
    }
  }
  if (brief.by_hand || searches_[task].use_count() > 1) {
    return;
  }
  if (leader != nullptr) {
    unconfirmed_.push_back(
        {task, leader->decisions, leader->schedule, timed_by_this_job.contains(leader->schedule)});
  }
  // A winner from an earlier release has met only that one's default.
  if (is_proven && !trials.empty() && brief.winner->schedule != brief.default_schedule &&
      !latest.contains(brief.default_schedule)) {
    unconfirmed_.push_back({task, brief.default_decisions, brief.default_schedule});
  }
}

Workload Search::resume(const db::History& history) {
  std::map<std::string, std::vector<const db::TrialRecord*>> trials;
  for (const db::TrialRecord& trial : history.trials) {
    trials[trial.task].push_back(&trial);
  }
  std::map<std::string, std::size_t> places;
  for (const TaskBrief& task : workload_.tasks) {
    places.emplace(task.record.key, places.size());
  }
  for (const db::WinnerRecord& winner : history.winners) {
    if (const auto place = places.find(winner.task); place != places.end()) {
      workload_.tasks[place->second].winner = winner;
    }
  }
  const Relatives relatives(history.relatives);
  for (std::size_t task = 0; task < workload_.tasks.size(); ++task) {
    if (const auto& [key, text] = workload_.tasks[task].record; searches_[task]) {
      searches_[task] = shared_->join(key, setting_, std::move(*searches_[task]));
      resume_task(task, trials[key]);
      if (searches_[task]->timed() <= 1) {
        searches_[task]->start_from(relatives.examples(text, target_, kExamples));
      }
    }
  }
  std::ranges::for_each(history.challengers, [&](const db::Challenger& challenger) {
    enter(places.at(challenger.task), challenger);
  });
  if (tutor_) {
    for (const db::Kin& kin : history.kin) {
      teach(*tutor_, kin, target_);
    }
  }
  Plan plan = std::exchange(workload_.plan, {});
  Workload workload = workload_;
  workload.plan = std::move(plan);
  return workload;
}

void Search::enter(std::size_t task, const db::Challenger& challenger) {
  const TaskBrief& brief = workload_.tasks[task];
  const auto is_it = [&](const Candidate& other) {
    return other.task == task && other.schedule == challenger.schedule;
  };
  if (!brief.by_hand && challenger.schedule != brief.default_schedule &&
      !(brief.winner && brief.winner->schedule == challenger.schedule) &&
      std::ranges::none_of(unconfirmed_, is_it)) {
    unconfirmed_.push_back({task, challenger.decisions, challenger.schedule});
  }
}

std::vector<Candidate> Search::propose(const SearchRequest& request) {
  for (const Observation& observation : request.observations) {
    searches_[observation.candidate.task]->observe(trial_of(observation));
    if (by_hand_.contains(observation.candidate.task) && observation.candidate.is_by_hand()) {
      by_hand_.at(observation.candidate.task).observe(trial_of(observation));
    }
  }
  for (const Candidate& candidate : request.untried) {
    if (!candidate.counted && !candidate.is_by_hand()) {
      searches_[candidate.task]->retry({candidate.decisions, candidate.schedule});
    }
  }
  const search::Ranker* ranker =
      tutor_ && request.count > 0 && !request.at_random ? tutor_->ranker_for(searches_) : nullptr;
  std::vector<Candidate> candidates;
  // Those that are owed a race may take all but the places that the unsearched tasks need.
  std::set<std::size_t> unsearched(request.unsearched.begin(), request.unsearched.end());
  std::erase_if(unconfirmed_, [&](const Candidate& owed) {
    const bool is_taken = request.stakes.size() > owed.task &&
                          request.stakes[owed.task].count() > 0 &&
                          (unsearched.erase(owed.task) > 0 ||
                           std::ssize(candidates) + std::ssize(unsearched) < request.count);
    if (is_taken) {
      candidates.push_back(owed);
    }
    return is_taken;
  });
  for (const std::size_t task : unsearched) {
    if (std::optional<Candidate> candidate = next(task, ranker, request.at_random)) {
      candidates.push_back(std::move(*candidate));
    }
  }
  // Each other trial goes to the task with the most time at stake for each trial that it has had.
  std::multimap<double, std::size_t, std::greater<>> waiting;
  const auto line_up = [&](std::size_t task) {
    waiting.emplace(request.stakes[task].count() / real(proposer(task).effort() + 1), task);
  };
  for (std::size_t task = 0; task < request.stakes.size(); ++task) {
    if (request.stakes[task].count() > 0) {
      line_up(task);
    }
  }
  while (std::ssize(candidates) < request.count && !waiting.empty()) {
    const std::size_t task = waiting.extract(waiting.begin()).mapped();
    if (std::optional<Candidate> candidate = next(task, ranker, request.at_random)) {
      candidates.push_back(std::move(*candidate));
      line_up(task);
    }
  }
  return candidates;
}

}  // namespace tunefarm::coordinator
