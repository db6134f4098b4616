// Drives the coordinator's state machine, with the real search, through seeded histories in which
// messages are lost, late, repeated and reordered, and in which everything restarts.
//
// Usage: simulation HISTORIES [FIRST_SEED]

#include <fmt/core.h>

#include <random>
#include <ranges>
#include <set>

#include "compiler/graph/extract.h"
#include "compiler/ir/text.h"
#include "compiler/schedule/lower.h"
#include "coordinator/coordinator.h"
#include "coordinator/search/search.h"
#include "support/error.h"
#include "tests/coordinator/memory_database.h"

namespace tunefarm::coordinator {
namespace {

using wire::Envelope;

constexpr double kCalmFrom = 25;  ///< Seconds. From then on only candidates misbehave.
constexpr double kDeadline = 400;

/// What happened in all the histories, so that a run that tries nothing cannot pass.
using Tally = std::map<std::string, std::int64_t>;

/// Any two have a task in common.
std::string program(int variant) {
  return fmt::format(R"(task 1
    input x: float32[8, 16]
    constant a: float32[16, 16]
    constant b: float32[16, {0}]
    first_1[i < 8, j < 16] = sum(k < 16) x[i, k] * a[k, j]
    second_2[i < 8, j < {0}] = sum(k < 16) first_1[i, k] * b[k, j]
    output second_2)",
                     24 + 8 * variant);
}

/// What a schedule really is. An artifact is its text, after '!' if it is a default or a winner.
struct Nature {
  explicit Nature(std::string_view artifact) {
    const bool is_essential = artifact.starts_with('!');
    const std::size_t hash = std::hash<std::string_view>()(artifact.substr(is_essential ? 1 : 0));
    ms = 0.6 + static_cast<double>(hash % 1000) / 1000;
    is_wrong = !is_essential && hash / 1000 % 11 == 0;
    ms_in_model = ms * (0.8 + static_cast<double>(hash / 1000 % 41) / 100);
    kills = !is_essential && hash / 1000 % 37 == 1;
  }

  double ms;
  double ms_in_model;
  bool is_wrong;
  bool kills;
};

class History : Effects {
 public:
  History(std::uint64_t seed, Tally& tally) : random_(seed), tally_(tally) {}

  void run() {
    restart();
    every(0.1, [this] { tell([](Coordinator&) {}); });
    for (int number = 0, count = 2 + pick(4); number < count; ++number) {
      start_worker(workers_.emplace_back(Worker{number % 2 == 0}));
    }
    for (int number = 0, count = 1 + pick(3); number < count; ++number) {
      start_client(clients_.emplace_back());
    }
    for (int faults = pick(8); faults > 0; --faults) {
      after(between(0, 8), [this] { fault(); });
    }
    while (!is_over()) {
      auto event = events_.extract(events_.begin());
      now_ = event.key();
      ensure(now_ < kDeadline, "every job ends");
      event.mapped()();
    }
    audit();
    audit_plans();
  }

 private:
  using Event = std::function<void()>;

  struct Worker {
    bool builds = false;
    Peer peer = {};
    Envelope saying = {};  ///< Its Ready, Heartbeat or Report.
    double frozen_until = 0;
  };

  struct Client {
    Peer peer;
    Envelope submit;
    bool must_submit = true;
    bool cancels = false;
    double silent_until = 0;
    std::optional<wire::JobStatus> last;
    std::int64_t most_trials_shown = 0;
  };

  // Chance and time.

  int pick(int count) { return static_cast<int>(random_() % count); }
  double between(double low, double high) {
    return low + (high - low) * static_cast<double>(random_() % 100'000) / 100'000;
  }
  bool happens(const char* fault, double chance) {
    const bool does = now_ < kCalmFrom && between(0, 1) < chance * roughness_;
    tally_[fault] += does ? 1 : 0;
    return does;
  }
  void after(double delay, Event event) { events_.emplace(now_ + delay, std::move(event)); }
  void every(double interval, const Event& event) {
    after(interval, [=, this] {
      event();
      every(interval, event);
    });
  }
  Clock::time_point clock() const {
    return Clock::time_point(std::chrono::duration_cast<Clock::duration>(Seconds(now_)));
  }

  /// Messages overtake each other whenever their delays differ.
  void transmit(const Event& arrival) {
    for (int copies = happens("messages repeated", 0.1) ? 2 : 1; copies > 0; --copies) {
      if (!happens("messages lost", 0.1)) {
        after(happens("messages late", 0.1) ? between(0, 6) : between(0, 0.01), arrival);
      }
    }
  }

  void fault() {
    Worker& worker = workers_[pick(static_cast<int>(workers_.size()))];
    switch (pick(6)) {
      case 0:
      case 1:
        ++tally_["coordinator restarts"];
        coordinator_.reset();
        after(between(0.1, 4), [this] { restart(); });
        break;
      case 2:
        ++tally_["database outages"];
        database_free_ = std::max(database_free_, now_ + between(0, 6));
        break;
      case 3:
        ++tally_["worker restarts"];
        reincarnate(worker);
        break;
      case 4:
        ++tally_["workers frozen"];
        worker.frozen_until = now_ + between(1, 6);
        break;
      default:
        ++tally_["clients silent"];
        clients_[pick(static_cast<int>(clients_.size()))].silent_until = now_ + between(5, 15);
    }
  }

  // The coordinator, and its effects.

  void restart() {
    ++life_;
    searches_.clear();
    coordinator_.emplace(static_cast<Effects&>(*this), "local", life_ << 48, clock());
    for (const MemoryDatabase::Job& job : database_.jobs | std::views::values) {
      if (job.record.detached && job.standing.state == "running") {
        coordinator_->adopt(job.record);
      }
    }
  }

  void tell(const std::function<void(Coordinator&)>& event) {
    if (coordinator_) {
      coordinator_->advance(clock());
      event(*coordinator_);
      coordinator_->act();
    }
  }

  /// Runs `errand` in its turn on one of the coordinator's threads, unless that has died by then.
  void post(double& thread_free, const Event& errand) {
    thread_free = std::max(thread_free, now_) + between(0.001, 0.03);
    after(thread_free - now_, [=, life = life_, this] {
      if (coordinator_ && life == life_) {
        errand();
      }
    });
  }

  /// The answer takes a moment too, so a coordinator can die with its write done but unheard of.
  void answer(const std::function<void(Coordinator&)>& event) {
    post(inbox_free_, [=, this] { tell(event); });
  }

  void admit(Handle job, const db::JobRecord& record) override {
    post(database_free_, [=, this] {
      answer([=, stored = database_.admit(record)](Coordinator& c) { c.admitted(job, stored); });
    });
  }

  void open(Handle job, const db::JobRecord& record, const std::optional<Sites>&) override {
    searches_.try_emplace(job, record, shared_, database_.plan_finder());
    post(database_free_, [=, this] {
      post(search_free_, [=, history = db::History(database_), this] {
        if (searches_.contains(job)) {
          const Workload workload = searches_.at(job).resume(history);
          second_screenings_ += history.trials.empty() ? 0 : std::ssize(workload.tasks);
          answer([=](Coordinator& c) { c.opened(job, workload); });
        }
      });
    });
  }

  void search(Handle job, SearchRequest request) override {
    post(search_free_, [=, this] {
      answer([=, found = searches_.at(job).propose(request)](Coordinator& c) {
        c.proposed(job, found);
      });
    });
  }

  void close(Handle job, SearchRequest last) override {
    post(search_free_, [=, this] {
      if (auto closed = searches_.extract(job)) {
        closed.mapped().propose(last);
      }
    });
  }

  void commit(std::vector<db::Batch> batches) override {
    post(database_free_, [=, this] {
      std::ranges::for_each(batches, [&](const db::Batch& batch) { database_.commit(batch); });
      answer([](Coordinator& c) { c.committed({}); });
    });
  }

  void consult(const Message&) override { ensure(false, "nobody asks for more than jobs"); }

  bool send(const Peer& peer, Envelope envelope) override {
    for (const std::int64_t trial : envelope.ack().trials()) {
      ensure(std::ranges::count(database_.trials, trial, &db::TrialRecord::id) == 1,
             "a trial is stored, once, before it is acknowledged");
      ++tally_["trials acknowledged"];
    }
    for (Client& client : clients_) {
      if (client.peer == peer) {
        audit_status(client, envelope);
        transmit([=, &client] { hear(client, envelope); });
      }
    }
    for (Worker& worker : workers_) {
      if (worker.peer == peer) {
        transmit([=, &worker, this] { worker.peer == peer ? hear(worker, envelope) : void(); });
      }
    }
    return true;
  }

  void say(const Peer& peer, const Envelope& envelope) {
    transmit([=, this] { tell([&](Coordinator& c) { c.receive({peer, envelope}); }); });
  }

  // Workers.

  void speak(Worker& worker) {
    if (now_ >= worker.frozen_until) {
      say(worker.peer, worker.saying);
    }
  }

  static void get_ready(Worker& worker) {
    wire::Ready& ready = *worker.saying.mutable_ready();
    ready.set_generator(kGeneratorVersion);
    if (!worker.builds) {
      ready.mutable_device()->set_name("chip");
      ready.mutable_device()->set_instruction_set("x86-64-v3");
      ready.mutable_device()->set_cores(1);
    }
  }

  void reincarnate(Worker& worker) {
    worker.peer = fmt::format("worker {}", ++serial_);
    get_ready(worker);
  }

  void start_worker(Worker& worker) {
    reincarnate(worker);
    every(0.5, [&] { speak(worker); });
  }

  static void rehearse(const wire::Rehearsal& order, wire::Result& result) {
    for (const wire::Rehearsal::Task& task : order.tasks()) {
      for (const std::string& artifact : task.artifacts()) {
        wire::Result& race = *result.add_races() = success();
        race.mutable_samples_ms()->Resize(8, Nature(artifact).ms_in_model);
        race.mutable_holder_samples_ms()->Resize(8, Nature(task.artifacts(0)).ms_in_model);
      }
    }
    result.mutable_samples_ms()->Resize(8, 2);
    result.mutable_holder_samples_ms()->Resize(8, 2);
  }

  wire::Result perform(const wire::Item& item) {
    const wire::Measure& order = item.measure();
    wire::Result result = Nature(order.candidate()).is_wrong && item.has_measure()
                              ? failure(wire::WRONG, "as it always is")
                              : success();
    result.set_item(item.id());
    result.set_driver(fmt::format("run {}", ++serial_));  // The trial keeps it.
    result.set_artifact((item.build().essential() ? "!" : "") + item.build().schedule());
    if (item.has_rehearsal()) {
      rehearse(item.rehearsal(), result);
    }
    for (int sample = 0; item.has_measure() && sample < (order.confirm() ? 8 : 1); ++sample) {
      result.add_samples_ms(Nature(order.candidate()).ms);
      if (!order.holder().empty()) {
        result.add_holder_samples_ms(Nature(order.holder()).ms);
      }
    }
    return result;
  }

  void finish(Worker& worker, const wire::Lease& lease) {
    wire::Report& report = *worker.saying.mutable_report();
    report.set_lease(lease.id());
    for (const wire::Item& item : lease.items()) {
      if (item.has_measure() && Nature(item.measure().candidate()).kills) {
        reincarnate(worker);
        return;
      }
      *report.add_results() = perform(item);
      if (pick(8) == 0) {  // It hands back the rest.
        break;
      }
    }
    speak(worker);
  }

  void hear(Worker& worker, const Envelope& said) {
    ensure(!said.has_refusal(), "no worker is refused");
    if (said.has_lease() && worker.saying.has_ready()) {
      worker.saying.mutable_heartbeat()->set_lease(said.lease().id());
      after(std::max(worker.frozen_until - now_, between(0.01, 0.7)),
            [=, &worker, peer = worker.peer, this] {
              worker.peer == peer ? finish(worker, said.lease()) : void();
            });
    } else if (said.has_ack() && said.ack().lease() == worker.saying.report().lease()) {
      get_ready(worker);
      speak(worker);
    }
  }

  // Clients.

  void start_client(Client& client) {
    client.peer = fmt::format("client {}", ++serial_);
    wire::Submit& job = *client.submit.mutable_submit();
    job.set_job(serial_);
    job.set_program(program(pick(2)));
    job.set_target("x86-64-v3 threads=1");
    job.set_priority(static_cast<wire::Submit::Priority>(pick(3)));
    job.set_detached(pick(3) == 0);
    pick(4) == 0 ? job.set_budget_seconds(between(1, 8)) : job.set_max_trials(1 + pick(30));
    if (!job.detached() && pick(5) == 0) {
      after(between(0, 8), [&] { client.cancels = true; });
    }
    client.silent_until = between(0, 3);
    every(0.3, [&] {
      Envelope poll;
      poll.mutable_poll()->set_job(job.job());
      poll.mutable_poll()->set_cancel(client.cancels);
      if (!client.last && now_ >= client.silent_until) {
        say(client.peer, client.must_submit ? client.submit : poll);
      }
    });
  }

  static void hear(Client& client, const Envelope& said) {
    client.must_submit = said.has_refusal();
    const wire::JobStatus& status = said.status();
    const bool may_leave = client.submit.submit().detached() && status.number() != 0;
    if (!client.last && (status.state() != wire::JobStatus::RUNNING || may_leave)) {
      client.last = status;
    }
  }

  bool has_ended(const Client& client) const {
    const wire::Submit& job = client.submit.submit();
    return client.last &&
           (!job.detached() || database_.jobs.at(job.job()).standing.state == "done");
  }

  bool is_over() const {
    return std::ranges::all_of(clients_, [&](const Client& client) { return has_ended(client); }) &&
           coordinator_ &&
           std::ranges::all_of(coordinator_->tickets() | std::views::values, &Ticket::is_settled);
  }

  // What must hold.

  /// The distinct candidates that the job has checked and timed, and those that failed.
  std::pair<std::int64_t, std::int64_t> stored_for(std::int64_t job) const {
    std::set<std::string> timed;
    std::int64_t failed = 0;
    for (const db::TrialRecord& trial : database_.trials) {
      if (trial.job == job && trial.versus_default && !trial.final) {
        timed.insert(trial.task + trial.schedule);
      }
      failed += trial.job == job && !trial.versus_default ? 1 : 0;
    }
    return {std::ssize(timed), failed};
  }

  void audit_status(Client& client, const Envelope& said) const {
    if (said.has_refusal()) {
      ensure(said.refusal().cause() == wire::Refusal::UNKNOWN_JOB, "no job fails");
      return;
    }
    const wire::Submit& job = client.submit.submit();
    const wire::JobStatus& status = said.status();
    const auto [timed, failed] = stored_for(job.job());
    ensure(status.trials() <= timed && status.failures() <= failed, "only what is stored is shown");
    ensure(status.number() == 0 || status.trials() >= client.most_trials_shown,
           "no count goes down");
    client.most_trials_shown = std::max(client.most_trials_shown, status.trials());
    if (status.state() == wire::JobStatus::DONE && job.max_trials() > 0 && !job.detached()) {
      ensure(status.exhausted() || timed + failed >= job.max_trials(), "no trial is lost");
    }
    if (status.state() != wire::JobStatus::RUNNING && status.tasks_size() > 0) {
      const Plan plan = parse_plan(database_.plans.at(key_of(parse_task(job.program()))).text);
      for (const wire::TaskStatus& task : status.tasks()) {
        ensure(task.unsearched() || plan.schedules.contains(task.key()),
               "a job's plan is stored before its end is shown");
      }
    }
  }

  void audit_plans() {
    for (const db::PlanRecord& stored : database_.plans | std::views::values) {
      for (const auto& [key, planned] : parse_plan(stored.text).schedules) {
        const auto has_passed = [&](const db::TrialRecord& trial) {
          return trial.task == key && trial.schedule == planned.schedule && trial.versus_default;
        };
        ensure(std::ranges::any_of(database_.trials, has_passed) &&
                   planned.best_time <= planned.default_time,
               "a plan's schedule has passed its check, and is no slower than the default");
        tally_["choices in models"] += planned.instead_of.empty() ? 0 : 1;
      }
    }
  }

  void audit() {
    std::set<std::int64_t> ids;
    std::set<std::string> runs;
    std::set<std::string> screened;
    for (const db::TrialRecord& trial : database_.trials) {
      ensure(ids.insert(trial.id).second, "no two trials have one id");
      ensure(trial.set_aside || runs.insert(trial.driver).second, "no result is stored twice");
      const bool is_again = trial.versus_default && !trial.final &&
                            !screened.insert(trial.task + trial.schedule).second;
      ensure(!is_again || --second_screenings_ >= 0,
             "only an unconfirmed leader is screened again");
      tally_["candidates set aside"] += trial.set_aside ? 1 : 0;
    }
    for (const auto& [id, job] : database_.jobs) {
      const auto [timed, failed] = stored_for(id);
      ensure(job.standing.trials == timed && job.standing.failures == failed,
             "a job counts each of its trials once");
      ensure(job.record.max_trials == 0 || timed <= job.record.max_trials, "a job keeps its limit");
      // A late copy of a request can reopen a job just as its coordinator dies. With no client, it
      // is then shown as set aside.
      const bool is_forsaken = job.standing.state == "running" && !job.record.detached;
      ++tally_["jobs " + (is_forsaken ? "set_aside" : job.standing.state)];
    }
    for (const db::WinnerRecord& winner : database_.winners) {
      const bool is_default = winner.best_time == winner.default_time;
      ensure(is_default ||
                 (!Nature(winner.schedule).is_wrong && winner.best_time < winner.default_time),
             "a winner is right, and no slower than the default");
      ensure(std::abs(Nature(winner.schedule).ms - winner.best_time.count()) < 1e-9,
             "a winner has its own time");
    }
  }

  std::mt19937_64 random_;
  Tally& tally_;
  double roughness_ = between(0, 2);
  double now_ = 0;
  std::multimap<double, Event> events_;
  std::int64_t serial_ = 0;

  MemoryDatabase database_;
  std::int64_t life_ = 0;
  std::optional<Coordinator> coordinator_;
  TaskSearches shared_;
  std::map<Handle, Search> searches_;
  double database_free_ = 0;
  double search_free_ = 0;
  double inbox_free_ = 0;
  std::int64_t second_screenings_ = 0;

  std::deque<Worker> workers_;
  std::deque<Client> clients_;
};

int simulate(std::uint64_t histories, std::uint64_t first_seed) {
  Tally tally;
  for (std::uint64_t seed = first_seed; seed < first_seed + histories; ++seed) {
    try {
      History(seed, tally).run();
    } catch (const std::exception& error) {
      fmt::print("{}\n  repeat it with: ./dev simulate 1 {}\n", error.what(), seed);
      return 1;
    }
  }
  fmt::print("{} histories held, with:\n", histories);
  for (const auto& [what, count] : tally) {
    fmt::print("{:>10} {}\n", count, what);
  }
  return histories >= 100 && contains(tally | std::views::values, 0) ? 1 : 0;
}

}  // namespace
}  // namespace tunefarm::coordinator

int main(int argc, char** argv) try {
  return tunefarm::coordinator::simulate(argc > 1 ? std::stoull(argv[1]) : 10'000,
                                         argc > 2 ? std::stoull(argv[2]) : 0);
} catch (...) {
  return tunefarm::report_current_exception();
}
