#include "measure/circuit.h"

#include "compiler/driver/artifact.h"
#include "compiler/ir/sizes.h"
#include "compiler/space/space.h"
#include "tests/compiler/compiled.h"
#include "tests/testing.h"

namespace tunefarm::measure {
namespace {

std::string artifact_of(const std::string& text) {
  const Target target{native_instruction_set(), 1};
  return build_artifact(task_from(text), default_schedule(task_from(text), target), target).bytes;
}

/// What is wrong with a kernel for `actual`, as one for `wanted`.
std::string fault_of(const std::string& wanted, const std::string& actual) try {
  const auto machine = cpu_machine(1);
  Circuit circuit(task_from(wanted), *machine);
  circuit.load(artifact_of(wanted));
  circuit.check_across_sizes(*circuit.load(artifact_of(actual)), artifact_of(wanted), Seconds(60));
  return "";
} catch (const WrongOutput& error) {
  return error.what();
}

TEST(Circuit, MeetsEachEndOfAHeavyTaskButNeverAllAtOnce) {
  const Task task = task_from(R"(
    size batch = 1..16
    size seq = 1..512
    input x: float32[batch, seq, 768]
    constant w: float32[768, 3072]
    y[b < batch, i < seq, j < 3072] = sum(k < 768) x[b, i, k] * w[k, j]
    output y)");
  EXPECT_THAT(timing_sizes(task), testing::ElementsAre(typical_sizes(task)));
  EXPECT_THAT(checking_sizes(task), testing::IsSupersetOf({SizeValues{16, 1}, SizeValues{1, 512}}));
  EXPECT_THAT(checking_sizes(task), testing::Not(testing::Contains(SizeValues{16, 512})));
}

TEST(Circuit, CatchesOneDroppedTermInTheFirstLinkOfAChain) {
  const auto task = [](const std::string& term) {
    return R"(input x: float32[300, 64]
      constant a: float32[64, 256]
      constant b: float32[256, 64]
      up[i < 300, j < 256] = sum(k < 64) )" +
           term + R"(
      down[i < 300, j < 64] = sum(k < 256) up[i, k] * b[k, j]
      output down)";
  };
  const std::string whole = task("x[i, k] * a[k, j]");
  EXPECT_EQ(fault_of(whole, task("a[k, j] * x[i, k]")), "");
  EXPECT_THAT(
      fault_of(whole, task("select(i == 123 && j == 45 && k == 6, 0.0, x[i, k]) * a[k, j]")),
      HasSubstr("down[123, "));
}

TEST(Circuit, CatchesAKernelThatIsWrongOnlyAtAnEndOrInOneTail) {
  const auto task = [](const std::string& value) {
    return "size m = 20..900\ninput x: float32[m]\ny[i < m] = " + value + "\noutput y";
  };
  EXPECT_EQ(fault_of(task("x[i]"), task("x[i] * 1.0")), "");
  for (const std::string size : {"20", "900", "31"}) {
    EXPECT_THAT(fault_of(task("x[i]"), task("select(m == " + size + " && i == 7, 0.0, x[i])")),
                HasSubstr("at the sizes [" + size + "], y[7] is 0"));
  }
}

TEST(Circuit, HugeMaskedValuesDoNotHideAFaultInTheRest) {
  const auto task = [](const std::string& term) {
    return "input x: float32[9000]\ninput keep: bool[9000]\n"
           "y[i < 9000] = select(keep[i], 0.0, -3.0e38) + " +
           term + "\noutput y";
  };
  EXPECT_THAT(fault_of(task("x[i]"), task("x[i] * 1.001")), HasSubstr("the interpreter gives"));
}

TEST(Circuit, AnIndexCheckIsTriedOnIndicesOutOfRange) {
  const auto task = [](const std::string& term) {
    return "input ids: int64[64]\nbad[] = maximum(k < 64) " + term + "\noutput bad";
  };
  EXPECT_THAT(fault_of(task("select(ids[k] < 30000, 0, ids[k])"), task("0")),
              HasSubstr("bad[] is 0"));
}

}  // namespace
}  // namespace tunefarm::measure
