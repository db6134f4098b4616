#include "compiler/graph/bands.h"
#include "compiler/graph/extract.h"
#include "compiler/graph/memory_plan.h"
#include "compiler/ir/text.h"
#include "tests/compiler/compiled.h"
#include "tests/testing.h"

namespace tunefarm {
namespace {

TEST(Partition, FoldsAScaleIntoTheWeightsAndSharesEqualTasks) {
  const Partition partition = extract_tasks({task_from(R"(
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
    output copy_8)")});
  const Phase& run = partition.on_run;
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
  ASSERT_EQ(partition.on_load.calls.size(), 1U);
  EXPECT_THAT(partition.on_load.calls[0].inputs, testing::ElementsAre("second", "scale"));
}

/// A depthwise filter of 8 channels, whose `source` is a tensor or two that end in `image`.
Task filtered(std::string_view source, int width) {
  return task_from(fmt::format(R"(
    constant taps: float32[8, 3]
    {}
    conv_2[c < 8, p < {}] = sum(k < 3) image[c, p + k] * taps[c, k]
    copy_3[c < 8, p < {}] = conv_2[c, p]
    output copy_3)",
                               source, width, width));
}

TEST(Partition, FiltersAnInputsPlanesAsTheyLie) {
  const Task program = filtered("input image: float32[8, 12]", 10);
  const Partition partition = extract_tasks({program});
  ASSERT_EQ(partition.on_run.calls.size(), 1U);
  EXPECT_EQ(summary_of(partition.on_run.tasks[0].task), "conv 3 -> 8x10");
}

TEST(Partition, FiltersAlongTheChannelsIfTheyLieLastOrLinesAreShort) {
  const Partition turned =
      extract_tasks({filtered("input x: float32[12, 8]\n image[c < 8, p < 12] = x[p, c]", 10)});
  EXPECT_EQ(summary_of(turned.on_run.tasks[0].task), "conv 3 -> 10x8");
  const Partition narrow = extract_tasks({filtered("input image: float32[8, 4]", 2)});
  EXPECT_EQ(summary_of(narrow.on_run.tasks[0].task), "conv 3 -> 2x8");
}

const char* const kHeads = R"(
  input x: float32[6, 8]
  constant w: float32[8, 8]
  matmul_1[i < 6, j < 8] = sum(k < 8) x[i, k] * w[k, j]
  reshape_2[i < 6, h < 2, d < 4] = matmul_1[i, h * 4 + d]
  transpose_3[h < 2, i < 6, d < 4] = reshape_2[i, h, d]
  transpose_4[h < 2, d < 4, i < 6] = reshape_2[i, h, d]
  matmul_5[h < 2, i < 6, j < 6] = sum(k < 4) transpose_3[h, i, k] * transpose_4[h, k, j]
  transpose_6[i < 6, h < 2, j < 6] = matmul_5[h, i, j]
  copy_7[i < 6, j < 12] = transpose_6[i, j / 6, j % 6]
  output copy_7)";

TEST(Partition, TakesAGatherAtALiteralIndexForASlice) {
  const Task program = task_from(R"(
    input x: float32[3, 6, 4]
    input y: float32[4, 5]
    gather_1[i < 6, k < 4] = x[min(max(select(1 < 0, 1 + 3, 1), 0), 2), i, k]
    matmul_2[i < 6, j < 5] = sum(k < 4) gather_1[i, k] * y[k, j]
    output matmul_2)");
  EXPECT_THAT(to_text(extract_tasks({program}).on_run.tasks.at(0).task),
              HasSubstr("x[1, i, k] * x2"));
}

TEST(Partition, CopiesNothingToSplitAndJoinHeads) {
  const Partition partition = extract_tasks({task_from(kHeads)});
  ASSERT_EQ(partition.on_run.calls.size(), 2U);
  EXPECT_EQ(to_text(partition.on_run.tasks[1].task),
            "task 1\n"
            "input x: float32[6, 2, 4]\n"
            "input x2: float32[6, 2, 4]\n"
            "matmul[i < 6, h < 2, j < 6] = sum(k < 4) x[i, h, k] * x2[j, h, k]\n"
            "output matmul\n");
  EXPECT_EQ(partition.aliases, (Aliases{{"reshape_2", "matmul_1"}, {"copy_7", "matmul_5"}}));
}

TEST(Bands, HoldEveryValueOnceAndAreOnlyForProducts) {
  const Task product = task_from(R"(
    size m = 1..100
    size n = 3..50
    input a: float32[m, n]
    input b: float32[n, 8]
    y[i < m, j < 8] = sum(k < n) a[i, k] * b[k, j]
    output y)");
  const std::vector<Task> bands = split_into_bands(product);
  EXPECT_EQ(bands.size(), 6U);
  const auto holds = [](Range range, std::int64_t n) { return range.low <= n && n <= range.high; };
  for (std::int64_t m = 1; m <= 100; ++m) {
    for (std::int64_t n = 3; n <= 50; ++n) {
      ASSERT_EQ(std::ranges::count_if(bands,
                                      [&](const Task& band) {
                                        return holds(band.sizes[0].range, m) &&
                                               holds(band.sizes[1].range, n);
                                      }),
                1);
    }
  }
  EXPECT_EQ(split_into_bands(
                task_from("size m = 1..999\ninput a: float32[m]\ny[i < m] = exp(a[i])\noutput y"))
                .size(),
            1U);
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
