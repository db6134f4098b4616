#include "coordinator/coordinator.h"

#include <fmt/core.h>

#include <cmath>

#include "compiler/graph/extract.h"
#include "compiler/schedule/lower.h"
#include "coordinator/search.h"
#include "tests/testing.h"

namespace tunefarm::coordinator {
namespace {

/// Two products, the second with eight times the work of the first.
const char* const kProgram = R"(task 1
  input x: float32[64, 64]
  constant a: float32[64, 64]
  constant b: float32[64, 512]
  small_1[i < 64, j < 64] = sum(k < 64) x[i, k] * a[k, j]
  big_2[i < 64, j < 512] = sum(k < 64) small_1[i, k] * b[k, j]
  output big_2)";

/// The state machine with the real search. The test plays the workers, the database and the clock.
/// A builder's artifact is the schedule's own text.
class CoordinatorTest : public testing::Test, Effects {
 protected:
  void submit(std::int64_t max_trials, double budget_seconds = 0) {
    wire::Envelope envelope;
    wire::Submit& job = *envelope.mutable_submit();
    job.set_job(job_);
    job.set_program(program_);
    job.set_extraction(kExtractionVersion);
    job.set_target(target_);
    job.set_max_trials(max_trials);
    job.set_budget_seconds(budget_seconds);
    say("client", envelope);
  }

  /// The last message that `peer` got in return.
  wire::Envelope say(const Peer& peer, const wire::Envelope& envelope) {
    coordinator_.receive({peer, envelope});
    while (!errands_.empty()) {
      std::ranges::for_each(std::exchange(errands_, {}), [](const auto& errand) { errand(); });
    }
    for (; database_is_up_ && !uncommitted_.empty(); uncommitted_.pop_front()) {
      std::ranges::copy(uncommitted_.front().trials, std::back_inserter(stored_.trials));
      for (const db::WinnerRecord& winner : uncommitted_.front().winners) {
        std::erase_if(stored_.winners,
                      [&](const db::WinnerRecord& old) { return old.task == winner.task; });
        stored_.winners.push_back(winner);
      }
      coordinator_.committed(std::nullopt);
    }
    return std::exchange(mail_[peer], {});
  }

  wire::JobStatus poll() {
    wire::Envelope envelope;
    envelope.mutable_poll()->set_job(job_);
    return say("client", envelope).status();
  }

  wire::Lease ask(const Peer& worker) {
    if (mail_[worker].has_lease()) {
      return std::exchange(mail_[worker], {}).lease();
    }
    wire::Envelope envelope;
    if (worker.starts_with("builder")) {
      envelope.mutable_ready()->set_generator(kGeneratorVersion);
    } else {
      wire::Device& device = *envelope.mutable_ready()->mutable_device();
      device.set_name("chip");
      device.set_instruction_set(device_);
      device.set_cores(4);
    }
    return say(worker, envelope).lease();
  }

  wire::Envelope results_of(const wire::Lease& lease) const {
    wire::Envelope envelope;
    envelope.mutable_report()->set_lease(lease.id());
    for (const wire::Item& item : lease.items()) {
      wire::Result& result = *envelope.mutable_report()->add_results();
      result.set_item(item.id());
      result.set_outcome(wire::OK);
      result.set_artifact(item.build().schedule());
      if (item.has_measure() && !item.measure().holder().empty() && setup_fails_) {
        result.set_outcome(wire::CRASHED);
        result.set_reason("out of memory");
        result.set_in_setup(true);
      }
      const wire::Measure& order = item.measure();
      if (holders_are_wrong_ && order.holder() != order.reference()) {
        result.set_outcome(wire::WRONG);
        result.set_in_setup(true);
      }
      const double scale = order.task().find("512") == std::string::npos ? 1 : 8;
      for (int sample = 0; item.has_measure() && sample < 16; ++sample) {
        result.add_samples_ms(order.holder().empty() ? scale : scale * relative_time_(order));
        if (!order.holder().empty()) {
          result.add_holder_samples_ms(scale);
        }
      }
    }
    return envelope;
  }

  void pass(Seconds time) {
    coordinator_.advance(now_ += std::chrono::duration_cast<Clock::duration>(time));
  }

  /// Lets a builder and a measure worker work for `rounds`, or until the job ends.
  wire::JobStatus work(int rounds = 1000) {
    for (; rounds > 0 && poll().state() == wire::JobStatus::RUNNING; --rounds) {
      for (const Peer worker : {"builder", "measure"}) {
        if (const wire::Lease lease = ask(worker); lease.id() != 0) {
          say(worker, results_of(lease));
        }
      }
      pass(Seconds(0.01));
    }
    return poll();
  }

  std::int64_t job_ = 1;
  std::string program_ = kProgram;
  std::string target_ = "x86-64-v3 threads=1";
  std::string device_ = "x86-64-v4";
  bool database_is_up_ = true;
  bool setup_fails_ = false;
  bool holders_are_wrong_ = false;
  db::History stored_;
  std::function<double(const wire::Measure&)> relative_time_ = [](const wire::Measure&) {
    return 1.1;
  };

 private:
  bool send(const Peer& peer, wire::Envelope envelope) override {
    mail_[peer] = std::move(envelope);
    return true;
  }
  void open(const db::JobRecord& job) override {
    errands_.emplace_back([=, this] { coordinator_.opened(search_.emplace(job).resume(stored_)); });
  }
  void search(SearchRequest request) override {
    errands_.emplace_back(
        [=, this] { coordinator_.proposed(request.job, search_->propose(request)); });
  }
  void commit(db::Batch batch) override { uncommitted_.push_back(std::move(batch)); }
  void look_up(const Message&) override { ADD_FAILURE() << "nobody asked for winners"; }
  void close(std::int64_t) override {}

  Clock::time_point now_;
  Coordinator coordinator_{*this, 1000, now_};
  std::optional<Search> search_;
  std::vector<std::function<void()>> errands_;
  std::deque<db::Batch> uncommitted_;
  std::map<Peer, wire::Envelope> mail_;
};

TEST_F(CoordinatorTest, TimesTheDefaultsFirstAndThenSpendsTrialsWhereTheTimeIs) {
  submit(60);
  const wire::JobStatus status = work();
  EXPECT_EQ(status.state(), wire::JobStatus::DONE);
  EXPECT_EQ(status.trials(), 60);
  EXPECT_GT(status.tasks(1).trials(), 5 * status.tasks(0).trials());
  EXPECT_EQ(stored_.trials.at(0).versus_default, 1);
  EXPECT_EQ(stored_.trials.at(1).versus_default, 1);
  EXPECT_EQ(status.tasks(1).best_ms(), 8);
}

TEST_F(CoordinatorTest, ReplacesTheDefaultOnlyOnAConfirmedWin) {
  relative_time_ = [](const wire::Measure& order) { return order.confirm() ? 1.0 : 0.5; };
  submit(20);
  EXPECT_EQ(work().tasks(1).best_ms(), 8);
  EXPECT_THAT(stored_.trials, testing::Contains(testing::Field(&db::TrialRecord::final, true)));

  relative_time_ = [](const wire::Measure&) { return 0.5; };
  ++job_;
  submit(1);
  EXPECT_EQ(work().tasks(1).best_ms(), 4);
  EXPECT_EQ(stored_.winners.back().schedule, stored_.trials.back().schedule);
}

TEST_F(CoordinatorTest, NeverBelievesAnImpossibleTime) {
  for (const double lie : {0.0, -1.0, std::nan(""), 1e-9, HUGE_VAL}) {
    relative_time_ = [=](const wire::Measure&) { return lie; };
    ++job_;
    submit(6);
    const wire::JobStatus status = work();
    EXPECT_EQ(status.state(), wire::JobStatus::DONE);
    EXPECT_EQ(status.tasks(1).best_ms(), 8);
    EXPECT_EQ(stored_.trials.back().outcome, "wrong");
    EXPECT_THAT(stored_.trials.back().reason, HasSubstr("impossible time"));
    EXPECT_FALSE(stored_.trials.back().versus_default);
  }
}

TEST_F(CoordinatorTest, BlamesNoCandidateForAWorkerThatCannotSetItsTaskUp) {
  setup_fails_ = true;
  submit(500);
  const wire::JobStatus status = work();
  EXPECT_EQ(status.state(), wire::JobStatus::DONE);
  EXPECT_EQ(status.tasks(1).note(), "setting it up failed: out of memory");
  EXPECT_EQ(stored_.trials.size(), 2U);
}

TEST_F(CoordinatorTest, ReplacesAStoredWinnerThatFailsItsCheckByTheDefault) {
  const auto improved = [&] {
    return std::ranges::count_if(stored_.winners, [](const db::WinnerRecord& winner) {
      return winner.best_time < winner.default_time;
    });
  };
  relative_time_ = [](const wire::Measure&) { return 0.9; };
  submit(30);
  work();
  ASSERT_EQ(improved(), 2);

  relative_time_ = [](const wire::Measure&) { return 1.1; };
  holders_are_wrong_ = true;
  ++job_;
  submit(60);
  EXPECT_EQ(work().tasks(1).note(), "");
  EXPECT_EQ(improved(), 0);
}

TEST_F(CoordinatorTest, GivesACandidateThatCrashedOnceASecondChance) {
  submit(3);
  work();
  const std::string schedule = stored_.trials.back().schedule;
  for (const bool is_tried_again : {true, false}) {
    stored_.trials.back().outcome = "crashed";
    stored_.trials.back().versus_default.reset();
    ++job_;
    submit(1);
    work();
    EXPECT_EQ(stored_.trials.back().schedule == schedule, is_tried_again);
  }
}

TEST_F(CoordinatorTest, ALaterJobRepeatsNoTrial) {
  submit(15);
  work();
  ++job_;
  submit(15);
  EXPECT_EQ(work().trials(), 15);
  std::set<std::string> distinct;
  for (const db::TrialRecord& trial : stored_.trials) {
    distinct.insert(trial.task + trial.schedule);
  }
  EXPECT_EQ(distinct.size(), 30U);
}

TEST_F(CoordinatorTest, TimesAnOlderGeneratorsWinnerAgainBeforeAnythingElse) {
  relative_time_ = [](const wire::Measure&) { return 0.5; };
  submit(3);
  work();
  stored_.trials.clear();
  const db::WinnerRecord old = stored_.winners.back();
  stored_.winners.back().setting.generator = 0;
  relative_time_ = [](const wire::Measure&) { return 0.75; };
  ++job_;
  submit(1);
  EXPECT_EQ(work().tasks(1).best_ms(), 6);
  EXPECT_EQ(stored_.winners.back().schedule, old.schedule);
  EXPECT_EQ(stored_.winners.back().setting.generator, kGeneratorVersion);
}

TEST_F(CoordinatorTest, AcknowledgesAndShowsATrialOnlyOnceItIsCommitted) {
  submit(2);
  ask("measure");
  for (wire::Lease lease = ask("builder"); lease.id() != 0; lease = ask("builder")) {
    say("builder", results_of(lease));
  }
  const wire::Envelope report = results_of(ask("measure"));
  database_is_up_ = false;
  EXPECT_FALSE(say("measure", report).has_ack());
  pass(Seconds(2));
  EXPECT_FALSE(say("measure", report).has_ack());
  EXPECT_EQ(poll().trials(), 0);
  EXPECT_EQ(poll().note(), "waiting for the database");
  database_is_up_ = true;
  EXPECT_TRUE(say("measure", report).has_ack());
  EXPECT_TRUE(say("measure", report).has_ack());
  EXPECT_EQ(poll().trials(), 2);
  EXPECT_EQ(stored_.trials.size(), 2U);
}

TEST_F(CoordinatorTest, GivesALapsedLeaseToAnotherWorkerAndIgnoresTheLateReport) {
  submit(1);
  ask("measure");
  const wire::Lease lost = ask("builder that hangs");
  ASSERT_EQ(lost.items_size(), 1);
  pass(Dispatcher::kLeaseTime + Seconds(1));
  EXPECT_EQ(work().trials(), 1);
  EXPECT_TRUE(say("builder that hangs", results_of(lost)).has_ack());
  EXPECT_EQ(stored_.trials.size(), 1U);
}

TEST_F(CoordinatorTest, GivesUpOnAnItemThatKeepsLosingWorkers) {
  submit(1);
  ask("measure");
  for (int loss = 0; loss < Dispatcher::kMaxLosses; ++loss) {
    ASSERT_EQ(ask(fmt::format("builder {}", loss)).items_size(), 1);
    pass(Dispatcher::kLeaseTime + Seconds(1));
    poll();
  }
  ASSERT_EQ(stored_.trials.size(), 1U);
  EXPECT_EQ(stored_.trials[0].outcome, "crashed");
}

TEST_F(CoordinatorTest, SpendsTheBudgetOnlyWhileItHasWorkers) {
  submit(0, 0.5);
  for (int second = 0; second < 5; ++second) {
    ask("measure");
    pass(Seconds(1));
    EXPECT_EQ(poll().note(), "waiting for a builder");
  }
  const wire::JobStatus status = work();
  EXPECT_EQ(status.state(), wire::JobStatus::DONE);
  EXPECT_GT(status.trials(), 10);
  EXPECT_LE(status.spent_seconds(), 0.52);
}

TEST_F(CoordinatorTest, AGpuGetsOnlyCodeThatFitsItAndMayBeFarFasterThanACore) {
  program_ = R"(task 1
    input x: float32[4096, 4096]
    y_1[i < 4096, j < 4096] = sum(k < 4096) x[i, k] * x[k, j]
    output y_1)";
  target_ = "cuda:sm_80";
  device_ = "cuda:sm_89";
  submit(3);
  EXPECT_EQ(work(5).note(), "waiting for a measure worker that runs cuda:sm_80");
  device_ = "cuda:sm_90";
  const wire::JobStatus status = work();  // At a millisecond a run, which is 137 TFLOP/s.
  EXPECT_EQ(status.trials(), 3);
  EXPECT_EQ(status.failures(), 0);
}

}  // namespace
}  // namespace tunefarm::coordinator
