#include "coordinator/search/search.h"

#include <algorithm>
#include <ranges>

#include "compiler/foreign/kernel.h"
#include "coordinator/search/nearest.h"
#include "support/parallel.h"

namespace tunefarm::coordinator {
namespace {

constexpr std::size_t kExamples = 2;

/// Only a large farm asks for so many at once, and has cores to spare for them.
constexpr std::size_t kFewestInParallel = 64;

}  // namespace

Search::Search(const db::JobRecord& job, TaskSearches& shared, const FindPlan& find_plan,
               const std::function<bool()>& may_go_on, const Sites& overruled)
    : job_(job.id),
      setting_(job.setting),
      shared_(&shared),
      agenda_(foreign::is_kernel(job.program)
                  ? kernel_agenda(job)
                  : model_agenda(job, find_plan, may_go_on, overruled)) {}

/// Each job times a hand schedule afresh, so that takes only its `own` results.
void Search::observe(const Observation& observation, bool is_own) {
  const auto& [candidate, score] = observation;
  const search::Trial trial{{candidate.decisions, candidate.schedule}, score};
  Agenda::Subject& subject = agenda_.subjects[candidate.task];
  subject.explorer->observe(trial);
  if (subject.by_hand && is_own && candidate.is_by_hand()) {
    subject.by_hand->observe(trial);
  }
}

/// Its default is the one that the stored scores are ratios to, or else one not known to fail.
void Search::resume_guest(Guest& guest, const db::History& history) {
  for (const db::Precedent& precedent : history.precedents) {
    std::vector<search::Trial> trials;
    trials.reserve(precedent.trials.size());
    for (const auto& [decisions, score] : precedent.trials) {
      trials.push_back({{decisions, ""}, score});
    }
    agenda_.subjects[0].explorer->learn_from(trials);
  }
  std::deque<Candidate>& openers = guest.understudies;
  const auto has_not_failed = [&](const Candidate& opener) {
    return std::ranges::none_of(history.trials, [&](const db::TrialRecord& trial) {
      return !trial.versus_default && trial.schedule == opener.schedule;
    });
  };
  std::ranges::stable_partition(openers, has_not_failed);
  const auto earlier =
      std::ranges::find(history.trials, std::optional(1.0), &db::TrialRecord::versus_default);
  if (earlier != history.trials.end() && openers[0].object().empty()) {
    openers.push_front({0, earlier->decisions, earlier->schedule});
  }
  agenda_.workload.tasks[0].default_schedule = openers[0].schedule;
  agenda_.workload.tasks[0].default_decisions = openers[0].decisions;
  openers.pop_front();
}

void Search::resume_task(std::size_t task, const std::vector<const db::TrialRecord*>& trials) {
  TaskBrief& brief = agenda_.workload.tasks[task];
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
    observe({{task, trial->decisions, trial->schedule}, trial->versus_default}, trial->job == job_);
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
  const bool has_finals = agenda_.workload.model.obstacle.empty();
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
  const bool is_offered = !Candidate{task, brief.default_decisions, ""}
                               .object()
                               .empty();  // The files of earlier jobs are gone.
  if (brief.by_hand || is_offered || agenda_.subjects[task].explorer.use_count() > 1) {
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
  for (const TaskBrief& task : agenda_.workload.tasks) {
    places.emplace(task.record.key, places.size());
  }
  for (const db::WinnerRecord& winner : history.winners) {
    if (const auto place = places.find(winner.task); place != places.end()) {
      agenda_.workload.tasks[place->second].winner = winner;
    }
  }
  const Relatives relatives(history.relatives);
  for (std::size_t task = 0; task < agenda_.workload.tasks.size(); ++task) {
    TaskBrief& brief = agenda_.workload.tasks[task];
    std::shared_ptr<search::Explorer>& explorer = agenda_.subjects[task].explorer;
    if (brief.guest) {  // Each job has its own configurations, or its own way to search.
      resume_guest(*brief.guest, history);
      resume_task(task, trials[brief.record.key]);
    } else if (explorer) {
      explorer = shared_->join(brief.record.key, setting_, std::move(*explorer));
      resume_task(task, trials[brief.record.key]);
      explorer->start_from(
          relatives.examples(brief.record.text, agenda_.workload.plan.target, kExamples));
    }
  }
  std::ranges::for_each(history.challengers, [&](const db::Challenger& challenger) {
    enter(places.at(challenger.task), challenger);
  });
  Plan plan = std::exchange(agenda_.workload.plan, {});
  Workload workload = agenda_.workload;
  workload.plan = std::move(plan);
  return workload;
}

void Search::enter(std::size_t task, const db::Challenger& challenger) {
  const TaskBrief& brief = agenda_.workload.tasks[task];
  const auto is_it = [&](const Candidate& other) {
    return other.task == task && other.schedule == challenger.schedule;
  };
  if (!brief.by_hand && challenger.schedule != brief.default_schedule &&
      !(brief.winner && brief.winner->schedule == challenger.schedule) &&
      std::ranges::none_of(unconfirmed_, is_it)) {
    unconfirmed_.push_back({task, challenger.decisions, challenger.schedule});
  }
}

/// One for each of `tasks`, in which a task may come several times.
std::vector<std::optional<Candidate>> Search::next_for(const std::vector<std::size_t>& tasks,
                                                       bool at_random) {
  std::vector<std::optional<Candidate>> candidates(tasks.size());
  const auto fill = [&](std::size_t task) {
    for (std::size_t place = 0; place < tasks.size(); ++place) {
      if (tasks[place] != task) {
        continue;
      }
      search::Explorer& proposer = agenda_.subjects[task].proposer();
      std::optional<search::Candidate> found = at_random ? proposer.draw() : proposer.next();
      if (!found) {
        return;
      }
      candidates[place] = {task, std::move(found->decisions), std::move(found->recipe)};
    }
  };
  const std::set<std::size_t> once(tasks.begin(), tasks.end());
  if (const std::vector each(once.begin(), once.end()); tasks.size() >= kFewestInParallel) {
    in_parallel(each.size(), [&](std::size_t number) { fill(each[number]); });
  } else {
    std::ranges::for_each(each, fill);
  }
  return candidates;
}

/// Each trial goes to the task with the most time at stake for each trial that it has had.
void Search::share_out(const SearchRequest& request, std::vector<Candidate>& candidates) {
  std::vector<Milliseconds> stakes = request.stakes;
  while (std::ssize(candidates) < request.count) {
    std::multimap<double, std::pair<std::size_t, std::int64_t>, std::greater<>> waiting;
    const auto line_up = [&](std::size_t task, std::int64_t effort) {
      waiting.emplace(stakes[task].count() / real(effort + 1), std::pair(task, effort));
    };
    for (std::size_t task = 0; task < stakes.size(); ++task) {
      if (stakes[task].count() > 0) {
        line_up(task, agenda_.subjects[task].proposer().effort());
      }
    }
    if (waiting.empty()) {
      return;
    }
    std::vector<std::size_t> tasks;
    while (std::ssize(candidates) + std::ssize(tasks) < request.count) {
      const auto [task, effort] = waiting.extract(waiting.begin()).mapped();
      line_up(tasks.emplace_back(task), effort + 1);
    }
    for (std::size_t place = 0;
         std::optional<Candidate> & found : next_for(tasks, request.at_random)) {
      found ? candidates.push_back(std::move(*found)) : void(stakes[tasks[place]] = {});
      ++place;
    }
  }
}

std::vector<Candidate> Search::propose(const SearchRequest& request) {
  for (const Observation& observation : request.observations) {
    observe(observation, true);
  }
  for (const Candidate& candidate : request.untried) {
    if (!candidate.counted && !candidate.is_by_hand()) {
      agenda_.subjects[candidate.task].explorer->retry({candidate.decisions, candidate.schedule});
    }
  }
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
  for (std::optional<Candidate>& found :
       next_for({unsearched.begin(), unsearched.end()}, request.at_random)) {
    if (found) {
      candidates.push_back(std::move(*found));
    }
  }
  share_out(request, candidates);
  return candidates;
}

}  // namespace tunefarm::coordinator
