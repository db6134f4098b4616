#include "compiler/graph/extract.h"
#include "compiler/graph/memory_plan.h"
#include "compiler/ir/text.h"
#include "tests/compiler/compiled.h"
#include "tests/testing.h"

namespace tunefarm {
namespace {

TEST(Extraction, FoldsAScaleIntoTheWeightsAndSharesEqualTasks) {
  const Extraction extraction = extract_tasks(task_from(R"(
    input image: float32[8, 5]
    constant first: float32[8, 8]
    constant second: float32[8, 8]
    constant scale: float32[8]
    constant shift: float32[8]
    conv_1[c < 8, p < 5] = sum(k < 8) image[k, p] * first[c, k]
    relu_2[c < 8, p < 5] = max(conv_1[c, p], 0.0)
    conv_3[c < 8, p < 5] = sum(k < 8) relu_2[k, p] * second[c, k]
    bias_4[c < 8, p < 5] = conv_3[c, p] * scale[c] + shift[c]
    conv_5[c < 8, p < 5] = sum(k < 8) bias_4[k, p] * first[c, k]
    bias_6[c < 8, p < 5] = conv_5[c, p] + shift[c]
    unused_7[c < 8] = scale[c]
    copy_8[c < 8, p < 5] = bias_6[c, p]
    output copy_8)"));
  const Phase& run = extraction.on_run;
  ASSERT_EQ(run.calls.size(), 4U);
  ASSERT_EQ(run.tasks.size(), 3U);
  EXPECT_EQ(run.tasks[1].uses, 2);
  EXPECT_EQ(to_text(run.tasks[1].task),
            "task 1\n"
            "input x: float32[5, 8]\n"
            "constant w: float32[8, 8]\n"
            "constant w2: float32[8]\n"
            "conv[p < 5, c < 8] = sum(k < 8) x[p, k] * w[c, k]\n"
            "bias[p < 5, c < 8] = conv[p, c] + w2[c]\n"
            "output bias\n");
  EXPECT_EQ(summary_of(run.tasks[2].task), "copy -> 8x5");
  ASSERT_EQ(extraction.on_load.calls.size(), 2U);
  EXPECT_THAT(extraction.on_load.calls[0].inputs, testing::ElementsAre("second", "scale"));
}

TEST(MemoryPlan, ReusesMemoryAlongAChain) {
  EXPECT_EQ(plan_memory({{1000, 0, 1}, {1000, 1, 2}, {500, 2, 3}, {1000, 3, 4}}).bytes, 2048);
}

TEST(RandomLifetimes, NeverShareMemoryWhileBothAreLive) {
  for (int round = 0; round < 50; ++round) {
    Dice dice(round);
    std::vector<Lifetime> buffers;
    for (std::size_t step = 0; step < 40; ++step) {
      buffers.push_back({dice.between(1, 5000), step / 2, step / 2 + dice.between(0, 6)});
    }
    const MemoryPlan plan = plan_memory(buffers);
    for (std::size_t a = 0; a < buffers.size(); ++a) {
      ASSERT_LE(plan.offsets[a] + buffers[a].bytes, plan.bytes);
      for (std::size_t b = a + 1; b < buffers.size() && buffers[b].first <= buffers[a].last; ++b) {
        ASSERT_TRUE(plan.offsets[a] + buffers[a].bytes <= plan.offsets[b] ||
                    plan.offsets[b] + buffers[b].bytes <= plan.offsets[a]);
      }
    }
  }
}

}  // namespace
}  // namespace tunefarm
