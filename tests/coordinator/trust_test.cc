// What a job believes: of stored winners, of timings, and of its own search.

#include "tests/coordinator/fixture.h"

namespace tunefarm::coordinator {
namespace {

using testing::Each;
using testing::Field;

class Trust : public CoordinatorTest {
 protected:
  wire::JobStatus next_job(std::int64_t trials, double budget_seconds = 0) {
    ++job_;
    submit(trials, budget_seconds);
    return work();
  }

  /// Leaves the big task with a winner that takes half its default's time, and nothing else.
  db::WinnerRecord& only_winner() {
    relative_time_ = [](const wire::Measure&) { return 0.5; };
    next_job(3);
    stored_.trials.clear();
    std::erase_if(stored_.winners, [](const db::WinnerRecord& one) { return !one.searched; });
    return stored_.winners.at(0);
  }
};

TEST_F(Trust, ATaskIsTunedOnlyOnceARivalHasRacedItsDefault) {
  const wire::JobStatus timed = next_job(2);
  EXPECT_THAT(stored_.winners, Each(Field(&db::WinnerRecord::searched, false)));
  EXPECT_EQ(timed.note(),
            "2 of 2 tasks are not tuned, since the trials were too few; about 18 trials would do");

  EXPECT_EQ(next_job(2).note(), "");  // One each, though the big task has eight times the stake.
  EXPECT_THAT(stored_.winners, Each(Field(&db::WinnerRecord::searched, true)));
}

TEST_F(Trust, ATaskWithNothingButItsDefaultIsTunedToo) {
  program_ = "task 1\ninput x: float32[1]\ny_1[i < 1] = x[i] + 1.0\noutput y_1";
  const wire::JobStatus status = next_job(50);
  ASSERT_EQ(status.trials(), 1);
  EXPECT_TRUE(stored_.winners.at(0).searched);
}

TEST_F(Trust, AnImportedWinnersTimeIsNotBelieved) {
  db::WinnerRecord& imported = only_winner();
  imported.imported = true;
  imported.best_time = Milliseconds(1e-5);
  const std::string slow = imported.schedule;
  relative_time_ = [&](const wire::Measure& order) { return order.candidate() == slow ? 50 : 1.1; };
  const wire::TaskStatus task = next_job(40).tasks(1);
  EXPECT_EQ(task.best_ms(), 8);
  EXPECT_GT(task.trials(), 30);
  EXPECT_THAT(task.note(), HasSubstr("imported winner took 50.00 times"));
  EXPECT_NE(stored_.winners.at(0).schedule, slow);
}

TEST_F(Trust, AnOlderWinnerKeepsItsPlaceUnlessItIsSlowerThanTheDefault) {
  const std::string old = only_winner().schedule;
  for (const auto& [time, stays] : {std::pair(1.0, true), std::pair(1.2, false)}) {
    stored_.winners.at(0).setting.generator = 0;
    relative_time_ = [&](const wire::Measure&) { return time; };
    next_job(2);
    EXPECT_EQ(stored_.winners.at(0).schedule == old, stays);
    EXPECT_TRUE(stored_.winners.at(0).searched);
  }
}

TEST_F(Trust, TimingsWithoutTheLockDecideNothingAndAreTakenAgain) {
  relative_time_ = [](const wire::Measure&) { return 0.5; };
  is_disturbed_ = [](const wire::Item&) { return true; };
  EXPECT_THAT(next_job(10).note(), HasSubstr("10 timings did not count"));
  EXPECT_THAT(stored_.winners, testing::IsEmpty());
  EXPECT_THAT(stored_.trials, testing::IsEmpty());

  is_disturbed_ = [](const wire::Item& item) { return item.measure().confirm(); };
  EXPECT_EQ(next_job(10).tasks(1).best_ms(), 8);

  is_disturbed_ = [](const wire::Item&) { return false; };
  EXPECT_EQ(next_job(2).tasks(1).best_ms(), 4);
}

TEST_F(Trust, ATimingWithoutTheLockDropsNoStoredWinner) {
  db::WinnerRecord& old = only_winner();
  old.setting.generator = 0;
  const std::string schedule = old.schedule;
  relative_time_ = [](const wire::Measure&) { return 3; };
  is_disturbed_ = [](const wire::Item&) { return true; };
  next_job(4);
  EXPECT_EQ(stored_.winners.at(0).schedule, schedule);
}

TEST_F(Trust, AJobOfManyTasksQueuesFewAtATimeAndSearchesSomeWithinItsBudget) {
  program_ = many_products(150);
  step_ = Seconds(0.1);
  submit(0, 4);
  work(2);
  EXPECT_LE(coordinator_.dispatcher().queued().build, 24);
  const wire::JobStatus status = work();
  EXPECT_LE(status.spent_seconds(), 4.1);
  EXPECT_FALSE(status.tasks(149).unsearched());
  EXPECT_TRUE(status.tasks(0).unsearched());
  EXPECT_THAT(status.note(), HasSubstr("since the budget was too small; a budget of about"));
}

}  // namespace
}  // namespace tunefarm::coordinator
