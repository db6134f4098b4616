#include "compiler/graph/forks.h"

#include <cmath>

#include "compiler/plan/fit.h"
#include "compiler/space/space.h"
#include "tests/compiler/compiled.h"
#include "tests/testing.h"

namespace tunefarm {
namespace {

/// It starts on planes, joins two branches for two readers, and enlarges its result.
Task branching_model() {
  return task_from(R"(
    input image: float32[16, 1024]
    constant first: float32[32, 16]
    constant narrow: float32[16, 64]
    constant wide: float32[16, 64, 3]
    conv_1[c < 32, p < 1024] = sum(k < 16) image[k, p] * first[c, k]
    tanh_2[c < 32, p < 1024] = tanh(conv_1[c, p])
    concat_3[c < 64, p < 1024] = select(c < 32, conv_1[c, p], tanh_2[c - 32, p])
    relu_4[c < 64, p < 1024] = max(concat_3[c, p], 0.0)
    conv_5[c < 16, p < 1022] = sum(k < 64) relu_4[k, p] * narrow[c, k]
    conv_6[c < 16, p < 1022] = sum(k < 64, t < 3) relu_4[k, p + t] * wide[c, k, t]
    add_7[c < 16, p < 1022] = conv_5[c, p] + conv_6[c, p]
    resize_8[c < 16, p < 4088] = add_7[c, p / 4] * 0.5
    copy_9[c < 16, p < 4088] = resize_8[c, p]
    output copy_9)");
}

std::vector<float> result_of(const Partition& partition, const Task& program) {
  std::map<std::string, std::vector<float>> tensors;
  for (const Input& input : program.inputs) {
    for (std::int64_t i = 0; i < most_elements(input.shape, {}); ++i) {
      tensors[input.name].push_back(std::sin(static_cast<float>(i * i % 977)) / 4);
    }
  }
  for (const TaskCall& call : partition.on_run.calls) {
    std::vector<std::vector<float>> inputs;
    std::ranges::transform(call.inputs, std::back_inserter(inputs),
                           [&](const std::string& name) { return tensors.at(name); });
    const Task& task = partition.on_run.tasks[call.bands[0]].task;
    tensors[call.outputs[0]] =
        output_of(task, default_schedule(task, {native_instruction_set()}), inputs);
  }
  return tensors.at(program.outputs[0]);
}

TEST(Forks, EveryMixOfThemGivesAValidPlanAndTheSameResult) {
  const Task program = branching_model();
  const std::vector<Fork> forks = forks_of({program}, [] {});
  std::set<std::string> kinds;
  for (const Fork& fork : forks) {
    kinds.insert(fork.sites.begin()->first);
  }
  EXPECT_THAT(kinds, testing::ElementsAre("feeding", "planes", "turning back"));

  const Partition usual = extract_tasks({program});
  const std::vector<float> expected = result_of(usual, program);
  for (std::size_t mix = 1; mix < std::size_t{1} << forks.size(); ++mix) {
    Sites sites;
    for (std::size_t i = 0; i < forks.size(); ++i) {
      for (const auto& [kind, stages] : (mix >> i) % 2 == 1 ? forks[i].sites : Sites()) {
        sites[kind].insert(stages.begin(), stages.end());
      }
    }
    Rulings rulings(sites);
    const Partition other = extract_tasks({program}, rulings, [] {});
    EXPECT_NE(other.on_run.keys(), usual.on_run.keys());
    check_fit(other, {program});
    EXPECT_THAT(result_of(other, program), testing::Pointwise(testing::FloatNear(1e-4), expected));
  }
}

TEST(Forks, OneThatRepeatsIsTimedOnceAndHasOnlyTheCallsThatDiffer) {
  std::string text = "input x_0: float32[512, 64]\nconstant w: float32[64, 64]\n";
  for (int layer = 1; layer <= 3; ++layer) {
    text += fmt::format(R"(
      relu_{0}[i < 512, j < 64] = max(x_{1}[i, j], 0.0)
      matmul_{0}[i < 512, j < 64] = sum(k < 64) relu_{0}[i, k] * w[k, j]
      x_{0}[i < 512, j < 64] = matmul_{0}[i, j] + x_{1}[i, j])",
                        layer, layer - 1);
  }
  const std::vector<Fork> forks = forks_of({task_from(text + "\noutput x_3")}, [] {});
  ASSERT_EQ(forks.size(), 1U);
  EXPECT_EQ(forks[0].repeats, 3);
  EXPECT_EQ(forks[0].sites, (Sites{{"feeding", {"relu_1", "relu_2", "relu_3"}}}));
  EXPECT_EQ(forks[0].ways[0].on_run.calls.size(), 2U);
  EXPECT_EQ(forks[0].ways[1].on_run.calls.size(), 1U);
}

}  // namespace
}  // namespace tunefarm
