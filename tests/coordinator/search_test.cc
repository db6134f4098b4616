#include "compiler/ir/text.h"
#include "compiler/space/space.h"
#include "compiler/space/transfer.h"
#include "coordinator/search/model_calls.h"
#include "coordinator/search/nearest.h"
#include "coordinator/search/task_problems.h"
#include "search/placement.h"
#include "support/text.h"
#include "tests/coordinator/fixture.h"

namespace tunefarm::coordinator {
namespace {

std::string product_of_size(int rows, int depth) {
  return fmt::format(R"(task 1
    input x: float32[{0}, {1}]
    constant w: float32[{1}, 512]
    y[i < {0}, j < 512] = sum(k < {1}) x[i, k] * w[k, j]
    output y)",
                     rows, depth);
}

/// A search's first candidates.
std::vector<Candidate> searched(const std::string& task, const std::string& target,
                                std::int64_t count, const db::History& history = {}) {
  TaskSearches shared;
  Search search(
      {.id = 1, .name = "", .program = task, .is_one_task = true, .setting = {target, "chip"}},
      shared);
  search.resume(history);
  return search.propose({.stakes = {Milliseconds(1)}, .count = count});
}

std::string convolution_of_side(int side) {
  return fmt::format(R"(task 1
    input x: float32[{1}, {1}, 32]
    constant w: float32[3, 3, 32, 32]
    y[i < {0}, j < {0}, f < 32] = sum(r < 3, s < 3, c < 32) x[i + r, j + s, c] * w[r, s, c, f]
    output y)",
                     side, side + 2);
}

/// A winner of `program`'s task, with these decisions.
db::WinnerRecord winner_for(const std::string& program, const std::string& decisions) {
  return {.task = "",
          .setting = {"x86-64-v3 threads=1", "chip"},
          .schedule = "",
          .decisions = decisions,
          .default_time = Milliseconds(2),
          .best_time = Milliseconds(1),
          .task_text = to_text(extract_tasks({parse_task(program)}).on_run.tasks[0].task)};
}

TEST(Search, StartsFromTheWinnersOfTheNearestRelatives) {
  const std::string target = "x86-64-v3 threads=1";
  const auto winner_with = [&](int side, const std::string& label) {
    std::string found;
    for (const Candidate& one : searched(convolution_of_side(side), target, 48)) {
      found = contains(split_text(one.decisions, " "), label) ? one.decisions : found;
    }
    return winner_for(convolution_of_side(side), found);
  };
  const db::WinnerRecord near = winner_with(26, "winograd=2");
  const db::WinnerRecord far = winner_with(32, "winograd=4");
  db::History history;
  history.relatives = {winner_for(product_of_size(24, 32), "tile=1x1"), far, near};
  const auto tried = searched(convolution_of_side(24), target, 24, history);
  EXPECT_EQ(tried.at(0).decisions, near.decisions);
  EXPECT_EQ(tried.at(1).decisions, far.decisions);
}

TEST(Search, StartsFromTheWinnerOfATaskThatNoLongerArises) {
  const auto leaky = [](const std::string& declaration, const std::string& slope) {
    return fmt::format(R"(task 1
      input x: float32[96, 128]
      constant w: float32[128, 192]
      {}
      product[i < 96, j < 192] = sum(k < 128) x[i, k] * w[k, j]
      leaky[i < 96, j < 192] = max(product[i, j], {} * product[i, j])
      output leaky)",
                       declaration, slope);
  };
  const std::string target = "x86-64-v3 threads=1";
  const std::string found = searched(leaky("", "0.25"), target, 48).back().decisions;
  db::History history;
  history.relatives = {winner_for(leaky("", "0.25"), found)};
  const auto tried = searched(leaky("constant s: float32[1]", "s[0]"), target, 24, history);
  EXPECT_EQ(tried.at(0).decisions, found);
}

TEST(Relatives, HaveTheSameStagesOrElseTheVerySameReductions) {
  const auto product = [](int columns, const std::string& last) {
    return fmt::format(
        "task 1\ninput x: float32[8, {0}]\ny[i < 8, j < {0}] = sum(k < 8) x[k, i] * x[k, j]\n"
        "{1}[i < 8, j < {0}] = {1}(y[i, j])\noutput {1}\n",
        columns, last);
  };
  db::WinnerRecord winner = winner_for(product(16, "tanh"), "");
  winner.task_text = product(16, "tanh");
  const Relatives relatives({winner});
  const Target target = parse_target("x86-64-v4 threads=8");
  EXPECT_NE(relatives.nearest(product(64, "tanh"), target), nullptr);
  EXPECT_NE(relatives.nearest(product(16, "erf"), target), nullptr);
  EXPECT_EQ(relatives.nearest(product(64, "erf"), target), nullptr);
  EXPECT_EQ(relatives.nearest(product(16, "tanh"), parse_target("cuda:sm_80")), nullptr);
}

TEST(Search, LeavesTheLightestTasksOutOnceItMayNotGoOn) {
  TaskSearches shared;
  const db::JobRecord job{.id = 1,
                          .name = "",
                          .program = many_products(100),
                          .setting = {"x86-64-v3 threads=1", "chip"}};
  int pauses = 0;
  const Workload workload = Search(job, shared, {}, [&] { return ++pauses < 0; }).resume({});
  EXPECT_GT(pauses, 100);
  ASSERT_EQ(workload.tasks.size(), 100U);
  EXPECT_EQ(std::ranges::count_if(workload.tasks, &TaskBrief::is_left_out), 100 - kFewestTasks);
  EXPECT_TRUE(workload.tasks.front().is_left_out());
  EXPECT_FALSE(workload.tasks.back().is_left_out());
}

const Target kOneCore{instruction_set_named("x86-64-v3"), 1};

bool is_winograd(const search::Candidate& candidate) {
  return candidate.decisions.find("winograd") != std::string::npos;
}

TEST(TaskProblems, AreSoonLeftIfTheirCandidatesAllFail) {
  search::Explorer search(problems_of(parse_task(convolution_of_side(24)), kOneCore), 1);
  int wasted = 0;
  for (int trial = 0; trial < 120; ++trial) {
    const search::Candidate candidate = search.next().value();
    wasted += is_winograd(candidate) ? 1 : 0;
    search.observe({candidate, is_winograd(candidate) ? std::nullopt : std::optional(1.0)});
  }
  EXPECT_GT(wasted, 4);
  EXPECT_LT(wasted, 24);
}

/// As they were before the sketch had the decision `tile`.
std::string without_tile(const std::string& decisions) {
  std::vector<std::string> labels = split_text(decisions, " ");
  EXPECT_EQ(std::erase_if(labels, [](const auto& one) { return one.starts_with("tile="); }), 1U);
  return join(labels, " ");
}

TEST(Search, GoesOnFromStoredTrialsAsBeforeWhenTheirSketchGainsADecision) {
  const std::string target = "x86-64-v4 threads=2";
  const std::string task = product_of_size(256, 512);
  db::History history;
  for (const Candidate& candidate : searched(task, target, 48)) {
    history.trials.push_back({.task = key_of(parse_task(task)),
                              .schedule = candidate.schedule,
                              .decisions = candidate.decisions,
                              .worker = "",
                              .outcome = "ok",
                              .versus_default = 2 - 0.025 * real(std::ssize(history.trials))});
  }
  const auto next_schedules = [&] {
    return join(searched(task, target, 24, history), "", std::mem_fn(&Candidate::schedule));
  };
  const std::string before = next_schedules();
  for (db::TrialRecord& trial : history.trials) {
    trial.decisions = without_tile(trial.decisions);
  }
  EXPECT_EQ(next_schedules(), before);
  history.trials.resize(24);
  EXPECT_NE(next_schedules(), before);
}

TEST(Transfer, KeepsWhatTheSearchFoundButSharesTheWorkOutAgain) {
  const Task task = parse_task(product_of_size(256, 512));
  const Space alone(task, kOneCore);
  const Point found = alone.overlaid(alone.ranked().at(1), "row_blocks=1 column_blocks=1 unroll=2");
  const Target many{kOneCore.instructions, 8};
  const Space space(task, many);
  const std::string schedule = to_text(transferred(alone.describe(found), task, many));

  const std::optional<search::Placement> moved =
      search::place(problems_of(task, many),
                    {join(split_text(alone.describe(found), " "), " ",
                          [](const std::string& label) {
                            return label.find("_blocks=") == std::string::npos ? label : "";
                          }),
                     schedule});
  ASSERT_TRUE(moved);
  EXPECT_THAT(space.describe(moved->point),
              testing::Not(HasSubstr("row_blocks=1 column_blocks=1 ")));
}

TEST(ModelCalls, ShareTheArenaAndSeedWhatNoCallWrites) {
  const ModelCalls model = calls_of(extract_tasks({parse_task(kProgram)}));
  ASSERT_EQ(model.calls.size(), 2U);
  EXPECT_THAT(model.calls[0].offsets, testing::ElementsAre(-1, -1, 0));
  EXPECT_THAT(model.calls[1].offsets, testing::ElementsAre(0, -1, 4 * 64 * 64));
  EXPECT_EQ(model.arena_bytes, 4 * 64 * (64 + 512));
}

TEST_F(CoordinatorTest, StopsOnceItsGainsDryUpUnlessItWasAskedForSoManyTrials) {
  submit(0, 1e6);
  const wire::JobStatus status = work();
  EXPECT_TRUE(status.dried_up());
  EXPECT_EQ(status.state(), wire::JobStatus::DONE);
  EXPECT_THAT(status.trials(), testing::AllOf(testing::Gt(384), testing::Lt(450)));

  ++job_;
  submit(500, 1e6);
  EXPECT_EQ(work().trials(), 500);
}

}  // namespace
}  // namespace tunefarm::coordinator
