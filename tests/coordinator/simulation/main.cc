// Drives the coordinator's state machine, with the real search, through seeded histories in which
// messages are lost, late, repeated and reordered, and in which everything restarts.
//
// Usage: simulation HISTORIES [FIRST_SEED]

#include <fmt/core.h>

#include "coordinator/search/search.h"
#include "support/error.h"
#include "tests/coordinator/simulation/auditor.h"
#include "tests/coordinator/simulation/client.h"

namespace tunefarm::coordinator::simulation {
namespace {

/// The coordinator, with its threads as events, among workers and clients.
class History : Effects {
 public:
  History(std::uint64_t seed, Tally& tally) : world_(seed, tally), tally_(tally) {}

  void run() {
    constexpr double kDeadline = 400;
    restart();
    world_.every(0.1, [this] { tell([](Coordinator&) {}); });
    const Say say = [this](const Peer& peer, const Envelope& envelope) {
      world_.transmit([=, this] { tell([&](Coordinator& c) { c.receive({peer, envelope}); }); });
    };
    for (int number = 0, count = 2 + world_.pick(4); number < count; ++number) {
      workers_.emplace_back(world_, say, number % 2 == 0);
    }
    for (int count = 1 + world_.pick(3); count > 0; --count) {
      clients_.emplace_back(world_, say);
    }
    for (int faults = world_.pick(8); faults > 0; --faults) {
      world_.after(world_.between(0, 8), [this] { fault(); });
    }
    while (!is_over()) {
      world_.run_next_event();
      ensure(world_.now() < kDeadline, "every job ends");
    }
    auditor_.check_the_end();
  }

 private:
  void fault() {
    Worker& worker = workers_[world_.pick(static_cast<int>(workers_.size()))];
    switch (world_.pick(6)) {
      case 0:
      case 1:
        ++tally_["coordinator restarts"];
        coordinator_.reset();
        world_.after(world_.between(0.1, 4), [this] { restart(); });
        break;
      case 2:
        ++tally_["database outages"];
        database_free_ = std::max(database_free_, world_.now() + world_.between(0, 6));
        break;
      case 3:
        ++tally_["worker restarts"];
        worker.reincarnate();
        break;
      case 4:
        ++tally_["workers frozen"];
        worker.freeze_until(world_.now() + world_.between(1, 6));
        break;
      default:
        ++tally_["clients silent"];
        clients_[world_.pick(static_cast<int>(clients_.size()))].keep_silent_until(
            world_.now() + world_.between(5, 15));
    }
  }

  void restart() {
    ++life_;
    searches_.clear();
    coordinator_.emplace(static_cast<Effects&>(*this), "local", life_ << 48, world_.clock());
    for (const MemoryDatabase::Job& job : database_.jobs | std::views::values) {
      if (job.record.detached && job.standing.state == "running") {
        coordinator_->adopt(job.record);
      }
    }
  }

  void tell(const std::function<void(Coordinator&)>& event) {
    if (coordinator_) {
      coordinator_->advance(world_.clock());
      event(*coordinator_);
      coordinator_->act();
    }
  }

  /// Runs `errand` in its turn on one of the coordinator's threads, unless that has died by then.
  void post(double& thread_free, const World::Event& errand) {
    thread_free = std::max(thread_free, world_.now()) + world_.between(0.001, 0.03);
    world_.after(thread_free - world_.now(), [=, life = life_, this] {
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
          auditor_.allow_second_screenings(history.trials.empty() ? 0 : std::ssize(workload.tasks));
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
      auditor_.check_acknowledged(trial);
    }
    for (Client& client : clients_) {
      if (client.peer() == peer) {
        auditor_.check_status(client.job(), envelope);
        world_.transmit([=, &client] { client.hear(envelope); });
      }
    }
    for (Worker& worker : workers_) {
      if (worker.peer() == peer) {
        world_.transmit([=, &worker] { worker.peer() == peer ? worker.hear(envelope) : void(); });
      }
    }
    return true;
  }

  bool has_ended(const Client& client) const {
    const wire::Submit& job = client.job();
    return client.has_left() &&
           (!job.detached() || database_.jobs.at(job.job()).standing.state == "done");
  }

  bool is_over() const {
    return std::ranges::all_of(clients_, [&](const Client& client) { return has_ended(client); }) &&
           coordinator_ &&
           std::ranges::all_of(coordinator_->tickets() | std::views::values, &Ticket::is_settled);
  }

  World world_;
  Tally& tally_;
  MemoryDatabase database_;
  Auditor auditor_{database_, tally_};

  std::int64_t life_ = 0;
  std::optional<Coordinator> coordinator_;
  TaskSearches shared_;
  std::map<Handle, Search> searches_;
  double database_free_ = 0;
  double search_free_ = 0;
  double inbox_free_ = 0;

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
}  // namespace tunefarm::coordinator::simulation

int main(int argc, char** argv) try {
  return tunefarm::coordinator::simulation::simulate(argc > 1 ? std::stoull(argv[1]) : 10'000,
                                                     argc > 2 ? std::stoull(argv[2]) : 0);
} catch (...) {
  return tunefarm::report_current_exception();
}
