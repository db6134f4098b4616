#include <cmath>
#include <limits>
#include <random>

#include "compiler/ir/sizes.h"
#include "compiler/schedule/loop_plan.h"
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

/// The direct space, and then the two of Winograd's method, whichever is the default's.
std::vector<Space> direct_first(const Task& task, const Target& target) {
  std::vector<Space> spaces = spaces_for(task, target);
  std::ranges::stable_partition(
      spaces, [](const Space& space) { return space.decisions().back().name != "winograd"; });
  return spaces;
}

TEST(Winograd, RandomPointsOfItsSketchAreRightAtEveryKindOfTail) {
  const Task open = task_from(kPadded);
  for (std::int64_t round = 0; round < setting("TUNEFARM_TEST_CASES", 600) / 75; ++round) {
    Dice dice(round);
    const Task task =
        round % 4 == 0 ? open : at_sizes(open, {dice.between(1, 2), dice.between(1, 7)});
    const auto level = dice.pick<std::string>({"x86-64-v2", "x86-64-v3", "x86-64-v4"});
    const Space space = direct_first(task, target_named(level, 2)).at(dice.between(1, 2));
    Point point;
    for (const std::size_t options : space.shape()) {
      point.push_back(dice.engine()() % options);
    }
    ASSERT_TRUE(matches_interpreter(task, space.schedule(point), checking_sizes(task)));
  }
}

std::vector<float> normal_values(std::size_t count) {
  std::mt19937 random(count);
  std::vector<float> values(count);
  std::ranges::generate(values, [&] { return std::normal_distribution<float>()(random); });
  return values;
}

/// How many results are further from the direct sum's than rounding explains.
std::int64_t spoiled(const std::vector<float>& found, const std::vector<float>& direct) {
  std::int64_t count = 0;
  for (std::size_t i = 0; i < direct.size(); ++i) {
    const bool is_same = found[i] == direct[i] || (std::isnan(found[i]) && std::isnan(direct[i]));
    count += is_same || std::abs(found[i] - direct[i]) < 1e-3 + 1e-5 * std::abs(direct[i]) ? 0 : 1;
  }
  return count;
}

TEST(Winograd, SpreadsNoOutlierBeyondTheWindowsThatHoldIt) {
  const Task task = at_sizes(task_from(kPadded), {2, 7});
  const Target target{native_instruction_set(), 2};
  const std::vector<Space> spaces = direct_first(task, target);
  const std::vector<float> clean = normal_values(std::size_t{2} * 7 * 9 * 20);
  const std::vector<float> filters = normal_values(std::size_t{27} * 20 * 9);
  const auto convolved = [&](std::size_t space, const std::vector<float>& image) {
    return output_of(task, spaces[space].schedule(spaces[space].ranked().front()),
                     {image, filters});
  };
  Dice dice(0);
  const float infinity = std::numeric_limits<float>::infinity();
  for (const float outlier : {std::nanf(""), infinity, -infinity, -3.4e38F, 1e9F, -9999.0F}) {
    std::vector<float> image = clean;
    image[dice.between(0, std::ssize(image) - 1)] = outlier;
    const std::vector<float> direct = convolved(0, image);
    EXPECT_EQ(spoiled(convolved(1, image), direct), 0) << outlier;
    EXPECT_EQ(spoiled(convolved(2, image), direct), 0) << outlier;
  }

  // The method itself rounds differently, and it does run on an even image of any scale.
  for (const float scale : {1e-9F, 1.0F, 1e9F}) {
    std::vector<float> image = clean;
    std::ranges::for_each(image, [&](float& pixel) { pixel *= scale; });
    EXPECT_NE(convolved(1, image), convolved(0, image)) << scale;
  }
}

TEST(Winograd, GuardsAnImageThatAnEarlierStageComputesOnEitherDevice) {
  const Task task = task_from(R"(
    input x: float32[4, 6, 7]
    input w: float32[2, 4, 3, 3]
    twice[k < 4, i < 6, j < 7] = x[k, i, j] * 2.0
    y[c < 2, i < 4, j < 5] = sum(k < 4, u < 3, v < 3) twice[k, i + u, j + v] * w[c, k, u, v]
    output y)");
  std::vector<std::vector<float>> inputs{normal_values(168), normal_values(72)};
  const Schedule winograd = schedule_from("winograd y by 4");
  for (const Target& target : {Target{native_instruction_set()}, parse_target("cuda:sm_80")}) {
    for (const float pixel : {1.0F, 1e9F}) {
      inputs[0][8] = pixel;
      EXPECT_EQ(spoiled(output_of(task, winograd, inputs, target), output_of(task, {}, inputs)), 0);
    }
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
    return complaint_of<ScheduleError>([&] { plan_loops(task, schedule_from("winograd y by 2")); });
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
