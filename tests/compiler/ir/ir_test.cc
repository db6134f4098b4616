#include <cmath>

#include "compiler/ir/affine.h"
#include "compiler/ir/interpreter.h"
#include "compiler/ir/text.h"
#include "support/error.h"
#include "tests/compiler/compiled.h"
#include "tests/testing.h"

namespace tunefarm {
namespace {

Expr random_index(Dice& dice, int depth) {
  if (depth == 0) {
    return dice.one_in(4) ? Expr(dice.between(-5, 9))
                          : variable(dice.pick<std::string>({"a", "b", "c"}));
  }
  const Expr x = random_index(dice, depth - 1);
  const Expr n =
      dice.one_in(8) ? variable("c") : Expr(dice.pick<std::int64_t>({2, 3, 4, 6, 8, 12, 24}));
  const Expr y = random_index(dice, static_cast<int>(dice.between(0, depth - 1)));
  return dice.pick<Expr>({x + y, x - y, x * n + y, x / n, x % n, x / n * n + x % n + y,
                          minimum(x, y), maximum(x, y), x * y});
}

TEST(RandomIndices, KeepTheirValuesAndRangesWhenSimplified) {
  for (std::int64_t round = 0; round < 5 * setting("TUNEFARM_TEST_CASES", 600); ++round) {
    Dice dice(round);
    const std::vector<Axis> axes{
        {"a", dice.between(1, 9)}, {"b", dice.between(1, 5)}, {"c", dice.between(1, 4)}};
    const Stage before{"before", axes, random_index(dice, 4)};
    const Ranges ranges = ranges_of({}, before);
    const Stage after{"after", axes, simplify(before.body, ranges)};
    const Range range = range_of(after.body, ranges);
    Interpreter interpreter({{}, {}, {before, after}, {}}, {}, {});
    for (std::int64_t position = 0; position < most_points(axes, {}); ++position) {
      const std::int64_t value = interpreter.at("before", position).integer;
      ASSERT_EQ(interpreter.at("after", position).integer, value)
          << to_text(before.body) << " became " << to_text(after.body);
      ASSERT_TRUE(range.low <= value && value <= range.high) << to_text(after.body);
    }
  }
}

TEST(NormalForm, CancelsFusesAndSplits) {
  const Ranges ranges{{"o", {0, 255}}, {"i", {0, 63}}, {"f", {0, 999}}, {"m", {1, 50}}};
  const auto normal = [&](const Expr& index) { return to_text(simplify(index, ranges)); };
  const Expr split = variable("o") * 64 + variable("i");
  const Expr f = variable("f");
  const Expr m = variable("m");
  EXPECT_EQ(normal(split / 64), "o");
  EXPECT_EQ(normal(split % 64), "i");
  EXPECT_EQ(normal(split / 128), "o / 2");
  EXPECT_EQ(normal(split / 128 * 128 + split % 128), "i + o * 64");
  EXPECT_EQ(normal(split / 7 * 7 + split % 7), "i + o * 64");
  EXPECT_EQ(normal(f / 5 / 3 * 15 + f / 5 % 3 * 5 + f % 5), "f");
  EXPECT_EQ(normal((f / m * m + f % m) * 8), "f * 8");
}

TEST(Noise, LetsARoundedValueMoveOneStepAtATieAndNoneElsewhere) {
  const auto steps_allowed = [](double real) {
    const Value rounded = apply(Op::round, Type::float32, {.real = real, .noise = 1e-6});
    return kNoiseMargin * convert(Type::float32, Type::uint8, rounded).noise;
  };
  EXPECT_EQ(steps_allowed(6.5), 1);
  EXPECT_EQ(steps_allowed(254.500001), 1);
  EXPECT_EQ(steps_allowed(6.49), 0);
  EXPECT_EQ(steps_allowed(7), 0);
  EXPECT_EQ(steps_allowed(300.5), 0);
  const Value doubtful{.integer = 6, .noise = 1 / kNoiseMargin};
  EXPECT_EQ(kNoiseMargin * apply(Op::mul, Type::int32, doubtful, {.integer = -5}).noise, 5);
}

const char* const kPinned =
    "task 1\n"
    "size m = 1..256\n"
    "input x: float32[m, 64]\n"
    "constant w: int32[64, 32]\n"
    "sum[i < m, j < 32] = sum(k < 64) x[i, k] * float32(w[k, j] % int32(-3))\n"
    "edge[i < m + 1] = select(0 < i && (i <= 4 || i == 9), sum[i - 1, 0] - (1.0 - 1e-05), -inf)\n"
    "peak[] = maximum(i < m) max(exp(edge[i]), sqrt(0.1))\n"
    "output edge, peak\n";

TEST(TaskText, KeepsTheSpellingAndTheKeysOfVersion1) {
  EXPECT_EQ(to_text(parse_task(kPinned)), kPinned);
  EXPECT_EQ(key_of(parse_task(kPinned)), "cc49a52f1c1f14c4415b1f1beeb0e2aa");
}

TEST(TaskText, KeepsEveryDigitOfAFloat64) {
  const std::string text =
      "task 1\ny[] = float64(0.30000000000000004) * float64(-1e+300)\noutput y\n";
  const Task task = parse_task(text);
  EXPECT_EQ(to_text(task), text);
  EXPECT_EQ(Interpreter(task, {}, {}).at("y", 0).real, (0.1 + 0.2) * -1e300);
}

TEST(TaskText, ReadsTheSameHoweverItWasSaved) {
  std::string saved = "\xef\xbb\xbf# A comment\r\n";
  for (const char c : std::string(kPinned)) {
    saved += c == '\n' ? " \r\n\r\n" : (c == ' ' ? "\t" : std::string(1, c));
  }
  EXPECT_EQ(to_text(parse_task(saved)), kPinned);
}

TEST(TaskText, RefusesMistakesWithTheirCause) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"y[i < 4] = x[i]", "line 2, column 12: 'x' is not defined"},
      {"input x: float32[4]\ny[i < 4] = x[i] + i", "the operands are float32 and int64"},
      {"input x: float32[4]\ny[i < 4] = x[i, i]\noutput y",
       "'x' is float32[4], so it takes one index for each axis, not 2"},
      {"y[i < 4] = j\noutput y", "line 2, column 12: 'j' is no axis or size"},
      {"y[i < 0] = i\noutput y", "not always a positive integer"},
      {"y[i < 9999999, j < 9999999] = i\noutput y", "over the limit"},
      {"y[] = 1\ny[] = 2\noutput y", "'y' is defined twice"},
      {"y[] = 1", "a task needs a line such as 'output y'"},
      {"y[] = " + std::string(100000, '('), "nested too deeply"},
  };
  for (const auto& [text, cause] : cases) {
    EXPECT_THAT(complaint_of<InputError>([&] { task_from(text); }), HasSubstr(cause));
  }
}

TEST(Interpreter, SumsInFloat64AndRefusesStrayReads) {
  const std::vector<float> x{1e8F, 1, -1e8F};
  Interpreter interpreter(task_from(R"(
    input x: float32[3]
    total[] = sum(k < 3) x[k]
    next[i < 3] = x[i + 1]
    output total, next)"),
                          {}, {x.data()});
  EXPECT_EQ(interpreter.at("total", 0).real, 1);
  EXPECT_EQ(complaint_of<InputError>([&] { interpreter.at("next", 2); }),
            "'next' reads index 3 on axis 0 of 'x', whose extent is 3");
}

}  // namespace
}  // namespace tunefarm
