#include "compiler/ir/sizes.h"
#include "compiler/schedule/plan.h"
#include "compiler/space/space.h"
#include "tests/compiler/compiled.h"
#include "tests/compiler/random_task.h"

namespace tunefarm {
namespace {

const std::string kPadded = R"(
  size n = 1..2
  size side = 1..7
  input x: float32[n, side, 9, 20]
  constant w: float32[27, 20, 3, 3]
  pad[b < n, h < side + 2, v < 11, c < 20] =
      select(1 <= h && h <= side && 1 <= v && v < 10, x[b, h - 1, v - 1, c], 0.0)
  conv[b < n, h < side, v < 9, c < 27] =
      sum(kh < 3, kw < 3, kc < 20) pad[b, h + kh, v + kw, kc] * w[c, kc, kh, kw]
  relu[b < n, h < side, v < 9, c < 27] = max(conv[b, h, v, c], 0.0)
  output relu)";

TEST(Winograd, IsRightAsPlainLoopsInAnyLayout) {
  const Task task = task_from(R"(
    input x: float32[24, 7, 8]
    input w: float32[3, 2, 3, 24]
    y[c < 2, i < 5, j < 6] = sum(v < 3, k < 24, u < 3) w[v, c, u, k] * x[k, u + i, j + v]
    output y)");
  EXPECT_TRUE(matches_interpreter(task, schedule_from("winograd y by 2")));
  EXPECT_TRUE(matches_interpreter(task, schedule_from("winograd y by 4")));
}

TEST(Winograd, RandomPointsOfItsSketchAreRightAtEveryKindOfTail) {
  const Task open = task_from(kPadded);
  for (std::int64_t round = 0; round < setting("TUNEFARM_TEST_CASES", 600) / 75; ++round) {
    Dice dice(round);
    const Task task =
        round % 4 == 0 ? open : at_sizes(open, {dice.between(1, 2), dice.between(1, 7)});
    const auto level = dice.pick<std::string>({"x86-64-v2", "x86-64-v3", "x86-64-v4"});
    const Space space = spaces_for(task, target_named(level, 2)).at(dice.between(1, 2));
    Point point;
    for (const std::size_t options : space.shape()) {
      point.push_back(dice.engine()() % options);
    }
    ASSERT_TRUE(matches_interpreter(task, space.schedule(point), checking_sizes(task)));
  }
}

TEST(Winograd, TransformsOperandsThatWereRoundedToBfloat16) {
  const Task task = task_from(R"(
    input x: float32[8, 9, 20]
    constant w: float32[27, 20, 3, 3]
    y[i < 6, j < 7, c < 27] = sum(u < 3, v < 3, k < 20)
        float32(bfloat16(x[i + u, j + v, k])) * float32(bfloat16(w[c, k, u, v]))
    output y)");
  const Target target{richest_instruction_set(), 2};
  const std::vector<Space> spaces = spaces_for(task, target);
  ASSERT_EQ(spaces.size(), 3U);
  for (const Space& space : spaces) {
    EXPECT_TRUE(matches_interpreter(task, space.schedule(space.ranked().front()), {{}}, target));
  }
}

TEST(Winograd, IsRefusedWhereItWouldBeWrongOrIsForbidden) {
  const auto refusal = [](const std::string& term, const std::string& more = "") {
    const Task task = task_from(
        "input x: float32[20, 20, 4]\nconstant w: float32[4, 3, 3]\n"
        "y[i < 4, j < 4, c < 4] = sum(u < 3, v < 3) " +
        term + "\noutput y\n" + more);
    return complaint_of<ScheduleError>([&] { make_plan(task, schedule_from("winograd y by 2")); });
  };
  for (const char* term :
       {"x[2 * i + u, j + v, 0] * w[c, u, v]", "x[i + 2 * u, j + v, 0] * w[c, u, v]",
        "x[i + u, j + v, c] * w[c, u, v]", "x[i + u, j + v, u] * w[c, u, v]",
        "x[i + u, j + v, 0] * w[i, u, v]", "x[i + u, j + v, 0] + w[c, u, v]"}) {
    EXPECT_THAT(refusal(term), HasSubstr("is no float32 convolution")) << term;
  }
  EXPECT_THAT(refusal("x[i + u, j + v, 0] * w[c, u, v]", "forbid winograd"), HasSubstr("forbids"));
}

}  // namespace
}  // namespace tunefarm
