#include "coordinator/job.h"

#include <algorithm>
#include <array>
#include <limits>
#include <ranges>

#include "compiler/ir/target.h"
#include "coordinator/timing.h"
#include "support/error.h"

namespace tunefarm::coordinator {
namespace {

using Purpose = Attempt::Purpose;

constexpr std::int64_t kWave = 24;
constexpr Seconds kBuildTimeout(30);

// A task over either keeps its default.
constexpr std::int64_t kMostBytes = 768 << 20;
constexpr double kMostFlops = 1e11;

/// How many CPU cores a GPU counts as, wherever a limit depends on the device's speed.
constexpr int kCoresPerGpu = 100;

}  // namespace

Job::Job(const JobPlan& plan, std::int64_t first_id)
    : record_(plan.record),
      target_(parse_target(record_.setting.target)),
      weight_bytes_(plan.weight_bytes),
      next_id_(first_id),
      spent_(plan.spent) {
  std::multimap<double, std::size_t, std::greater<>> heaviest_first;
  for (const TaskPlan& task : plan.tasks) {
    heaviest_first.emplace(task.flops * task.weight, contests_.size());
    contests_.emplace_back(task, record_.setting);
    started_ += task.trials;
  }
  const double most_flops = kMostFlops * (target_.gpu ? kCoresPerGpu : 1);
  for (const std::size_t task : heaviest_first | std::views::values) {
    Contest& contest = contests_[task];
    if (contest.plan().bytes > kMostBytes ||
        contest.plan().largest_flops.value_or(contest.plan().flops) > most_flops) {
      contest.give_up(fmt::format("too big to measure: the limits are {} MiB and {} GFLOP",
                                  kMostBytes >> 20, most_flops / 1e9));
    } else if (contest.is_timed() || record_.max_trials == 0 || started_ < record_.max_trials) {
      started_ += contest.is_timed() ? 0 : 1;
      pursue(contest.first_attempt());
    }
  }
}

void Job::issue(Attempt attempt, wire::Item item) {
  item.set_id(next_id_++);
  under_way_.emplace(item.id(), std::move(attempt));
  work_.push_back(std::move(item));
}

void Job::pursue(Attempt attempt) {
  if (!attempt.artifact.empty()) {
    built_.push_back(std::move(attempt));
    return;
  }
  wire::Item item;
  item.set_setup_seconds(kBuildTimeout.count());
  item.set_timeout_seconds(kBuildTimeout.count());
  item.mutable_build()->set_task(contests_[attempt.candidate.task].plan().record.text);
  item.mutable_build()->set_schedule(attempt.candidate.schedule);
  item.mutable_build()->set_target(record_.setting.target);
  item.mutable_build()->set_essential(attempt.purpose != Purpose::screen);
  issue(std::move(attempt), std::move(item));
}

void Job::record(const Attempt& attempt, const wire::Result& result, const std::string& worker,
                 std::optional<double> score) {
  const Candidate& candidate = attempt.candidate;
  if (!score) {
    ++failures_;
    last_failure_ = fmt::format("{}: {}", outcome_name(result.outcome()), result.reason());
  }
  observations_.push_back({candidate, score});
  batch_.trials.push_back(
      {.id = next_id_++,
       .job = record_.id,
       .task = contests_[candidate.task].plan().record.key,
       .schedule = candidate.schedule,
       .decisions = candidate.decisions,
       .final = attempt.purpose == Purpose::final || attempt.purpose == Purpose::restore,
       .worker = worker,
       .outcome = outcome_name(result.outcome()),
       .reason = result.reason(),
       .samples_ms = {result.samples_ms().begin(), result.samples_ms().end()},
       .holder_samples_ms = {result.holder_samples_ms().begin(), result.holder_samples_ms().end()},
       .versus_default = score,
       .cold_weights = result.cold_weights(),
       .driver = result.driver()});
  if (const std::optional<wire::Resources>& resources = attempt.resources) {
    db::TrialRecord& trial = batch_.trials.back();
    trial.shared_bytes = resources->shared_bytes();
    if (resources->registers() > 0) {
      trial.registers = resources->registers();
      trial.spill_bytes = resources->spill_bytes();
    }
  }
}

void Job::add_result(const wire::Result& reported, const std::string& worker) {
  auto found = under_way_.extract(reported.item());
  if (!found || !is_running() || contests_[found.mapped().candidate.task].has_given_up()) {
    return;
  }
  Attempt& attempt = found.mapped();
  Contest& contest = contests_[attempt.candidate.task];
  const bool was_build = attempt.artifact.empty();
  wire::Result result = reported;
  if (result.outcome() == wire::OUTCOME_UNKNOWN || !wire::Outcome_IsValid(result.outcome()) ||
      (was_build && result.outcome() == wire::OK && result.artifact().empty())) {
    result = failure(wire::CRASHED, "the worker's result makes no sense");
  } else if (!was_build) {
    result = vet(result, {contest.plan().flops, target_.gpu ? kCoresPerGpu : target_.threads,
                          attempt.purpose != Purpose::baseline, contest.timeout()});
  }

  if (result.has_resources()) {
    attempt.resources = result.resources();
  }

  Contest::Sequel sequel;
  if (result.outcome() == wire::OK && was_build) {
    attempt.artifact = result.artifact();
    sequel = contest.built(attempt);
  } else if (result.outcome() != wire::OK && result.in_setup()) {
    sequel = contest.failed(attempt, result);  // No trial: the candidate never ran.
  } else {
    sequel = result.outcome() == wire::OK ? contest.timed(attempt, result)
                                          : contest.failed(attempt, result);
    record(attempt, result, worker, sequel.score);
  }
  if (sequel.winner) {
    batch_.winners.push_back(std::move(*sequel.winner));
  }
  if (sequel.next) {
    pursue(std::move(*sequel.next));
  }
}

void Job::add_candidates(const std::vector<Candidate>& candidates) {
  searching_ = false;
  exhausted_ = candidates.empty();
  started_ += std::ssize(candidates);
  for (const Candidate& candidate : candidates) {
    pursue({Purpose::screen, candidate});
  }
}

void Job::stop(wire::JobStatus::State state) {
  state_ = is_running() ? state : state_;
}

std::vector<wire::Item> Job::take_work() {
  for (Contest& contest : contests_) {
    if (std::optional<Attempt> final = contest.take_final()) {
      built_.push_back(std::move(*final));
    }
  }
  const auto is_building = [](const Attempt& attempt) { return attempt.artifact.empty(); };
  const bool wave_is_built =
      !searching_ && std::ranges::none_of(under_way_ | std::views::values, is_building);
  if (wave_is_built || std::ssize(built_) >= 2 * kWave) {
    // A task's candidates go together, so that its tensors are warm, and its final goes first.
    std::ranges::stable_sort(built_, {},
                             [](const Attempt& attempt) { return attempt.candidate.task; });
    for (Attempt& attempt : std::exchange(built_, {})) {
      const Contest& contest = contests_[attempt.candidate.task];
      wire::Item item;
      item.set_setup_seconds(contest.setup_timeout().count());
      item.set_timeout_seconds(contest.timeout().count());
      item.mutable_measure()->set_model_weight_bytes(weight_bytes_);
      contest.write_order(attempt, *item.mutable_measure());
      issue(std::move(attempt), std::move(item));
    }
  }
  return std::exchange(work_, {});
}

std::int64_t Job::room() const {
  std::int64_t room = std::numeric_limits<std::int32_t>::max();
  if (record_.max_trials > 0) {
    room = record_.max_trials - started_;
  }
  // Waves shrink toward the end, so that the last one and its finals are done in time.
  if (record_.budget.count() > 0 && started_ > 0) {
    const double at_this_rate =
        static_cast<double>(started_) * ((record_.budget - spent_) / spent_);
    room = static_cast<std::int64_t>(std::min(static_cast<double>(room), at_this_rate / 2));
  }
  return exhausted_ ? 0 : room;
}

std::optional<SearchRequest> Job::take_search_request(std::int64_t measure_workers) {
  // One wave for each measure worker.
  const std::int64_t others = (measure_workers - 1) * kWave;
  if (searching_ || room() <= 0 || std::ssize(under_way_) + std::ssize(built_) > others) {
    return std::nullopt;
  }
  SearchRequest request{record_.id, {}, {}, std::min(room(), kWave)};
  for (const Contest& contest : contests_) {
    request.stakes.push_back(contest.is_open() ? contest.stake() : Milliseconds(0));
  }
  // An empty answer must mean that there is nothing left, not that tasks are still opening.
  const auto opens_task = [](const Attempt& a) {
    return a.purpose == Purpose::baseline || a.purpose == Purpose::restore;
  };
  if (std::ranges::any_of(under_way_ | std::views::values, opens_task) ||
      std::ranges::any_of(built_, opens_task)) {
    return std::nullopt;
  }
  searching_ = true;
  request.observations = std::exchange(observations_, {});
  return request;
}

bool Job::is_complete() const {
  const bool idle = !searching_ && under_way_.empty() && built_.empty();
  return (idle && room() <= 0) || (record_.budget.count() > 0 && spent_ >= record_.budget);
}

db::Batch Job::take_batch() {
  constexpr std::array<const char*, 4> kStates{"running", "done", "cancelled", "failed"};
  batch_.job = record_.id;
  batch_.setting = record_.setting;
  batch_.state = kStates.at(state_);
  batch_.spent = spent_;
  return std::exchange(batch_, {});
}

wire::JobStatus Job::status() const {
  wire::JobStatus status;
  status.set_state(state_);
  status.set_device(record_.setting.device);
  status.set_spent_seconds(spent_.count());
  status.set_failures(failures_);
  status.set_last_failure(last_failure_);
  status.set_exhausted(exhausted_);
  for (const Contest& contest : contests_) {
    *status.add_tasks() = contest.status();
    status.set_trials(status.trials() + contest.plan().trials);
  }
  return status;
}

}  // namespace tunefarm::coordinator
