#include <cmath>

#include "tests/coordinator/fixture.h"

namespace tunefarm::coordinator {
namespace {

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
  submit(4);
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

TEST_F(CoordinatorTest, GivesACandidateThatWasSetAsideNone) {
  submit(4);
  work();
  db::TrialRecord& killer = stored_.trials.back();
  killer.outcome = "crashed";
  killer.versus_default.reset();
  killer.set_aside = true;
  ++job_;
  submit(1);
  work();
  EXPECT_NE(stored_.trials.at(4).schedule, stored_.trials.at(3).schedule);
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

TEST(Dispatcher, AsksACrowdToSpeakLessOftenAndWaitsLongerForIt) {
  Dispatcher dispatcher(1);
  const auto start = Clock::now();
  const auto after = [&](int seconds) { return start + std::chrono::seconds(seconds); };
  Message ready;
  ready.envelope.mutable_ready()->set_worker("one of many");
  ready.envelope.mutable_ready()->set_generator(1);
  for (int number = 0; number < 2000; ++number) {
    EXPECT_EQ(dispatcher.pace(), Seconds(number < 1024 ? 0.5 : 1));
    ready.peer = std::to_string(number);
    dispatcher.ready(ready, start);
  }
  ready.envelope.mutable_ready()->set_pace(1e9);
  dispatcher.ready(ready, start);
  dispatcher.expire(after(5));
  EXPECT_EQ(dispatcher.roster().workers().size(), 2000U);
  dispatcher.expire(after(7));
  EXPECT_EQ(dispatcher.roster().workers().size(), 1U);
  dispatcher.expire(after(25));
  EXPECT_EQ(dispatcher.roster().workers().size(), 0U);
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
  EXPECT_TRUE(stored_.trials[0].set_aside);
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

TEST_F(CoordinatorTest, TimesWhatIsBuiltWhenTheWholeWaveWouldOutlastTheBudget) {
  submit(2);
  work();
  ++job_;
  submit(0, 10);  // Its tasks are timed already, so it has no rate by which to size a wave.
  while (poll().state() == wire::JobStatus::RUNNING) {
    if (const wire::Lease lease = ask("measure"); lease.id() != 0) {
      say("measure", results_of(lease));
    }
    const wire::Lease lease = ask("builder");
    pass(Seconds(std::max(lease.items_size(), 1)));
    say("builder", results_of(lease));
  }
  EXPECT_GT(poll().trials(), 0);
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
  pass(Dispatcher::kLeaseTime * 2);
  device_ = "cuda:sm_90";
  const wire::JobStatus status = work();  // At a millisecond a run, which is 137 TFLOP/s.
  EXPECT_EQ(status.trials(), 3);
  EXPECT_EQ(status.failures(), 0);
}

}  // namespace
}  // namespace tunefarm::coordinator
