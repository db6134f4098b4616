// A model's finals, and the plan that holds what they choose.

#include <ranges>

#include "compiler/graph/task_maker.h"
#include "compiler/ir/text.h"
#include "coordinator/limits.h"
#include "tests/coordinator/fixture.h"

namespace tunefarm::coordinator {
namespace {

/// Each task has one schedule that takes half its default's time alone.
class Planning : public CoordinatorTest {
 protected:
  static constexpr double kNoFinals = 0.5;  ///< A budget that is too short for them.

  Planning() {
    relative_time_ = [this](const wire::Measure& order) {
      const bool is_fast =
          fast_.emplace(order.task(), order.candidate()).first->second == order.candidate();
      return is_fast ? 0.5 : order.candidate() == order.reference() ? default_alone_ : 1.1;
    };
    set_time_of_the_fast_in_model(3);
  }

  /// Any other takes 4.
  void set_time_of_the_fast_in_model(double time) {
    time_in_model_ = [=, this](const std::string& schedule) {
      return contains(fast_ | std::views::values, schedule) ? time : 4;
    };
  }

  wire::JobStatus next_job(std::int64_t trials, double budget_seconds = 0) {
    ++job_;
    submit(trials, budget_seconds);
    return work();
  }

  /// Leaves the model with the defaults as its choices.
  void choose_defaults() {
    set_time_of_the_fast_in_model(5);
    ASSERT_EQ(next_job(30).tasks(1).best_ms(), 8);
  }

  db::PlanRecord& row() { return stored_.plans.at(key_of(parse_task(program_))); }
  Plan plan() { return parse_plan(row().text); }

  PlannedSchedule planned(std::size_t task) {
    return plan().schedules.at(plan().partition.on_run.tasks.at(task).key);
  }

  db::WinnerRecord& winner(std::size_t task) {
    return *std::ranges::find(stored_.winners, plan().partition.on_run.keys().at(task),
                              &db::WinnerRecord::task);
  }

  std::map<std::string, std::string> fast_;  ///< By task.
  double default_alone_ = 2;                 ///< Over its holder's time.
};

TEST_F(Planning, FinalsKeepAWinnerThatAlsoWinsInTheModelAndReportTheLatency) {
  const wire::JobStatus status = next_job(30);
  EXPECT_EQ(status.tasks(1).best_ms(), 4);
  EXPECT_EQ(status.tasks(1).model_ms(), 3);
  EXPECT_EQ(status.tasks(1).weight(), 1);
  EXPECT_DOUBLE_EQ(status.model_default_ms(), 8);
  EXPECT_DOUBLE_EQ(status.model_best_ms(), 6);
  EXPECT_EQ(status.model_note(), "");
  EXPECT_EQ(planned(1).schedule, winner(1).schedule);
  EXPECT_EQ(planned(1).best_time, Milliseconds(4));
  EXPECT_EQ(planned(1).instead_of, "");
}

TEST_F(Planning, FinalsChangeNothingIfTheyFail) {
  set_time_of_the_fast_in_model(-1);
  const wire::JobStatus status = next_job(30);
  EXPECT_EQ(status.state(), wire::JobStatus::DONE);
  EXPECT_EQ(status.tasks(1).best_ms(), 4);
  EXPECT_THAT(status.model_note(), HasSubstr("impossible time"));
}

TEST_F(Planning, FinalsFitInTheBudget) {
  EXPECT_THAT(next_job(0, 0.1).model_note(), HasSubstr("needs a budget of about 5 s"));
  step_ = Seconds(0.1);
  const wire::JobStatus status = next_job(0, 4);
  EXPECT_GT(status.model_best_ms(), 0);
  EXPECT_THAT(status.spent_seconds(), testing::AllOf(testing::Gt(2.5), testing::Lt(4)));
}

TEST_F(Planning, OneModelsFinalsLeaveTheSharedWinnerAndAnotherModelsPlanAlone) {
  next_job(30);
  const db::PlanRecord first = row();
  const std::string shared = winner(0).schedule;

  program_.replace(program_.find("= sum(k < 64) small_1"), 5, "= maximum");
  set_time_of_the_fast_in_model(5);
  const wire::JobStatus status = next_job(30);
  ASSERT_EQ(plan().partition.on_run.keys()[0], parse_plan(first.text).partition.on_run.keys()[0]);
  EXPECT_NE(planned(0).schedule, shared);
  EXPECT_TRUE(planned(0).overrules(shared));
  EXPECT_EQ(status.tasks(0).best_ms(), 1);
  EXPECT_EQ(status.tasks(0).model_ms(), 4);
  EXPECT_EQ(status.model_best_ms(), 8);

  EXPECT_EQ(winner(0).schedule, shared);
  EXPECT_EQ(winner(0).best_time, Milliseconds(0.5));
  EXPECT_EQ(stored_.plans.at(first.model).text, first.text);
  program_ = kProgram;
  EXPECT_EQ(next_job(0, kNoFinals).tasks(0).best_ms(), 0.5);
}

TEST_F(Planning, AChoiceOutlastsAJobWithoutFinalsAndATieButNotADefeat) {
  choose_defaults();
  const wire::JobStatus hasty = next_job(0, kNoFinals);
  ASSERT_THAT(hasty.model_note(), HasSubstr("needs a budget"));
  EXPECT_EQ(hasty.tasks(1).best_ms(), 8);
  EXPECT_TRUE(planned(1).overrules(winner(1).schedule));

  set_time_of_the_fast_in_model(3.99);
  EXPECT_EQ(next_job(4).tasks(1).best_ms(), 8);
  set_time_of_the_fast_in_model(3);
  EXPECT_EQ(next_job(4).tasks(1).best_ms(), 4);
  EXPECT_EQ(planned(1).instead_of, "");
}

TEST_F(Planning, AChoiceFallsToAFasterWinnerThatItHasNotMet) {
  choose_defaults();
  fast_.clear();
  EXPECT_EQ(next_job(0, kNoFinals).tasks(1).best_ms(), 2);
  EXPECT_EQ(planned(1).schedule, winner(1).schedule);
  EXPECT_EQ(planned(1).instead_of, "");
}

TEST_F(Planning, AnImportedOrOlderChoiceStaysOnlyIfItIsTimedAndNoSlowerThanTheDefault) {
  choose_defaults();
  const db::PlanRecord chosen = row();
  Plan older = plan();
  older.generator = kGeneratorVersion + 1;
  for (const bool is_imported : {true, false}) {
    for (const auto& [time, stays] : {std::pair(2.0, true), std::pair(50.0, false)}) {
      row().imported = is_imported;
      row().text = is_imported ? chosen.text : to_text(older);
      default_alone_ = time;
      EXPECT_EQ(next_job(0, kNoFinals).tasks(1).best_ms(), stays ? 8 : 4);
      EXPECT_EQ(planned(1).overrules(winner(1).schedule), stays);
      EXPECT_EQ(plan().generator, kGeneratorVersion);
    }
  }
}

TEST_F(Planning, AJobForSomeTasksKeepsTheOtherEntriesButNoUnprovenChoice) {
  choose_defaults();
  further_.add_only(plan().partition.on_run.keys()[0]);
  ASSERT_EQ(next_job(2).tasks_size(), 1);
  EXPECT_TRUE(planned(1).overrules(winner(1).schedule));

  row().imported = true;
  next_job(2);
  EXPECT_THAT(plan().schedules,
              testing::ElementsAre(testing::Key(plan().partition.on_run.keys()[0])));
}

TEST_F(Planning, JobsThatRunTogetherOnOneModelKeepEachOthersEntries) {
  for (const std::string& key : extract_tasks({parse_task(kProgram)}).on_run.keys()) {
    further_.clear_only();
    further_.add_only(key);
    ++job_;
    submit(5);
    ask("measure");
  }
  for (; job_ > 1; --job_) {
    ASSERT_EQ(work().state(), wire::JobStatus::DONE);
  }
  EXPECT_EQ(plan().schedules.size(), 2U);
}

TEST_F(Planning, APlanIsStoredAtTheOpeningAndAgainBeforeAnyEndIsShown) {
  further_.set_source("file");
  (*further_.mutable_dims())["batch = size"] = "1..8";
  submit(1000);
  ask("measure");
  EXPECT_THAT(plan().schedules, testing::IsEmpty());
  EXPECT_EQ(row().source, "file");
  EXPECT_THAT(plan().subject.dims, testing::ElementsAre(testing::Pair("batch = size", "1..8")));

  work(40);
  database_is_up_ = false;
  EXPECT_EQ(poll_or_cancel(true).status().state(), wire::JobStatus::RUNNING);
  database_is_up_ = true;
  EXPECT_EQ(poll().state(), wire::JobStatus::RUNNING);
  EXPECT_EQ(poll().state(), wire::JobStatus::CANCELLED);
  EXPECT_EQ(plan().schedules.size(), 2U);
}

TEST_F(Planning, AJobFollowsAStoredPartitionThatTodaysRulesWouldNotMakeIfItFits) {
  const auto store_as_one_task = [&](const std::string& text) {
    const Task program = parse_task(text);
    FusedGroup all;
    TaskCall call{{0}, {}, program.outputs};
    for (const Stage& stage : program.stages) {
      all.stages.push_back(&stage);
      call.stages.push_back(stage.name);
    }
    const Task task = TaskMaker(program, program).task_of(all, call.inputs);
    stored_.plans[key_of(parse_task(kProgram))] =
        plan_record({{.model = key_of(parse_task(kProgram))},
                     parse_target(target_),
                     "another chip",
                     1,
                     {.on_run = {{{task, key_of(task)}}, {call}}}})
            .value();
  };
  store_as_one_task(kProgram);
  const wire::JobStatus status = next_job(3);
  ASSERT_EQ(status.tasks_size(), 1);
  EXPECT_THAT(plan().partition.on_run.keys(), testing::ElementsAre(status.tasks(0).key()));
  EXPECT_EQ(row().device, "chip");

  store_as_one_task(many_products(1));
  EXPECT_EQ(next_job(3).tasks_size(), 2);
  row().text = "plan 1\n";
  EXPECT_EQ(next_job(3).tasks_size(), 2);
  EXPECT_EQ(plan().partition.on_run.calls.size(), 2U);
}

TEST_F(Planning, AJobWorksThoughItsPlanIsTooBigToStore) {
  program_ = fmt::format("task 1\ninput {0}: float32[1]\ny[i < 1] = {0}[i]\noutput y",
                         std::string(limits::kPlanBytes / 3, 'x'));
  further_.set_is_one_task(true);
  EXPECT_EQ(next_job(1).trials(), 1);
  EXPECT_THAT(stored_.plans, testing::IsEmpty());
}

TEST_F(Planning, ASourceOrADimensionThatAPlanCannotHoldIsRefused) {
  further_.set_source("two\nlines");
  EXPECT_THAT(submit(1).refusal().reason(), HasSubstr("source must be one line"));
  further_.clear_source();
  (*further_.mutable_dims())["seq"] = "a=b";
  EXPECT_THAT(submit(1).refusal().reason(), HasSubstr("a dimension's name and its size"));
  for (std::size_t dim = 0; dim < limits::kDimensions; ++dim) {
    (*further_.mutable_dims())[std::to_string(dim)] = "1";
  }
  EXPECT_THAT(submit(1).refusal().reason(), HasSubstr("up to 256 dimensions"));
}

}  // namespace
}  // namespace tunefarm::coordinator
