#include "compiler/ir/affine.h"
#include "compiler/ir/text.h"
#include "compiler/schedule/lower.h"
#include "compiler/space/space.h"
#include "tests/compiler/compiled.h"
#include "tests/testing.h"

namespace tunefarm {
namespace {

const char* const kLayer = R"(
  input x: float32[10, 300]
  constant w: float32[300, 20]
  product[i < 10, j < 20] = sum(k < 300) x[i, k] * w[k, j]
  relu[i < 10, j < 20] = max(product[i, j], 0.0)
  output relu)";

TEST(ScheduleText, KeepsTheSpellingOfVersion1) {
  const std::string text =
      "schedule 1\nsplit a.i by 6 peel\nsplit a.j by 8 mask\nsplit a.k by 2 pad\n"
      "fuse a.i.outer a.j.outer as tile\nreorder a.tile a.k.inner\nparallel a.tile\n"
      "unroll a.i.inner\nvectorize a.j.inner\ninline b\ncompute c at a.tile\n"
      "cache_read x in a as copy\npack w in a as panel layout 1/16 0 1%16\ncache_write a as sums\n"
      "prefetch panel at a.tile\n";
  EXPECT_EQ(to_text(parse_schedule(text)), text);
}

TEST(ScheduleText, NamesThePlaceOfAMistake) {
  EXPECT_EQ(
      complaint_of<InputError>([] { schedule_from("\nsplit a.i by 4 cut\n"); }),
      "schedule line 3, column 16: expected a tail: peel, mask, pad or shift, but found 'cut'");
  EXPECT_THAT(complaint_of<InputError>([] { parse_schedule("schedule 2\n"); }),
              HasSubstr("this is version 2, but this tunefarm reads up to 1"));
}

TEST(Primitives, RefuseWithTheStepAndTheReason) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"split relu.q by 2 peel",
       "'split relu.q by 2 peel': there is no loop relu.q; the loops of relu are: relu.i relu.j"},
      {"inline conv", "there is no stage conv; the stages are: product relu"},
      {"split relu.i by 0 peel", "a factor must be from 1"},
      {"split relu.i by 4 pad",
       "only a whole parallel axis of a stage that is no output can be padded"},
      {"unroll relu.i\nsplit relu.i by 2 peel",
       "relu.i is already parallel, unrolled or vectorized"},
      {"fuse relu.j relu.i as f", "relu.i is not directly inside relu.j"},
      {"fuse product.j product.k as f", "a reduction loop and a parallel axis cannot be fused"},
      {"fuse product.i product.j as k", "needs a new name"},
      {"reorder relu.i product.j", "the loops must be of one stage"},
      {"parallel product.k", "product.k is a reduction loop"},
      {"vectorize relu.i", "it must be the innermost loop, but relu.j is inside it"},
      {"parallel relu.i\ncompute product at relu.i\nparallel product.j", "are nested"},
      {"inline product", "product is a reduction"},
      {"inline relu", "relu is an output"},
      {"compute product at relu.i\nsplit relu.i by 2 peel", "product is computed at relu.i"},
      {"vectorize relu.j\ncompute product at relu.j", "cannot be computed in the vectorized loop"},
      {"cache_read x in product as c\ncompute c at relu.i",
       "but product reads it outside that loop"},
      {"cache_read x in relu as c", "relu does not read x; it reads: product"},
      {"pack x in product as p", "x is not a constant"},
      {"pack w in product as p layout 0 1/4",
       "the layout must hold axis 1 once, or as both 1/N and 1%N"},
      {"split product.k by 2 peel\ncache_write product as t", "split and fuse them there"},
      {"cache_read x in product as c\nunroll c.a1",
       "c.a1 has up to 300 steps, and at most 256 can be unrolled"},
      {"fuse relu.i relu.j as f\nvectorize relu.f", "a vector holds at most 64"},
  };
  for (const auto& [steps, reason] : cases) {
    EXPECT_THAT(complaint_of<ScheduleError>(
                    [&] { lower(plan_loops(task_from(kLayer), schedule_from(steps))); }),
                HasSubstr(reason));
  }
}

TEST(Primitives, ACopyHoldsOnlyTheSliceThatItsReaderTakes) {
  const Schedule schedule = schedule_from("cache_read x in y as c layout 2 1 0");
  for (const auto& [second, shape] : {std::pair("1", "[8, 1, 5]"), std::pair("2", "[8, 3, 5]")}) {
    const Task task = task_from(fmt::format(R"(
      input x: float32[5, 3, 8]
      y[i < 5, j < 5] = sum(k < 8) x[i, 1, k] * x[j, {}, k]
      output y)",
                                            second));
    EXPECT_THAT(to_text(build_loops(plan_loops(task, schedule))),
                HasSubstr(fmt::format(" c: float32{}", shape)));
    EXPECT_TRUE(matches_interpreter(task, schedule));
  }
}

TEST(Lowering, PeelsATailAndKeepsATileInAccumulators) {
  const LoopPlan plan = plan_loops(task_from(kLayer), schedule_from(R"(
    split relu.j by 8 peel
    vectorize relu.j.inner
    compute product at relu.j.outer
    reorder product.k product.j
    vectorize product.j)"));
  const std::string loops = to_text(build_loops(plan));
  EXPECT_THAT(loops, HasSubstr("if relu.j.outer < 2:"));
  EXPECT_THAT(loops, HasSubstr("registers product.accumulator: float32[8]"));
  EXPECT_THAT(loops, HasSubstr("registers product.accumulator: float32[4]"));
}

TEST(Lowering, PacksConstantsInPrepareAlone) {
  const Kernel kernel = lower(
      plan_loops(task_from(kLayer), schedule_from("pack w in product as p layout 1/8 0 1%8")));
  EXPECT_TRUE(accesses_of(kernel.prepare).reads.contains("w"));
  EXPECT_FALSE(accesses_of(kernel.run).reads.contains("w"));
  EXPECT_GE(kernel.prepared_bytes, 3 * 300 * 8 * 4);
}

TEST(Lowering, SpreadsTheNextPanelsPrefetchOverAllTheRows) {
  const LoopPlan plan = plan_loops(task_from(kLayer), schedule_from(R"(
    pack w in product as p layout 1/10 0 1%10
    split product.j by 10 peel
    reorder product.j.outer product.i product.k product.j.inner
    vectorize product.j.inner
    prefetch p at product.j.outer)"));
  // A panel has 300 x 10 elements, and 10 rows take 300 steps each.
  EXPECT_THAT(
      to_text(build_loops(plan)),
      testing::AllOf(HasSubstr("p.cursor1[] = 3000"), HasSubstr("fetch p[product.j.outer, 0, "),
                     HasSubstr("p.cursor1[] = p.cursor1[] + 1\n")));
}

TEST(RoomToGrow, OneKernelServesAProductAtEverySymbolicSize) {
  const Task task = task_from(R"(
    size m = 1..40
    input x: float32[m, 24]
    constant w: float32[24, 20]
    product[i < m, j < 20] = sum(k < 24) x[i, k] * w[k, j]
    output product)");
  std::vector<std::vector<std::int64_t>> every_size;
  for (std::int64_t m = 1; m <= 40; ++m) {
    every_size.push_back({m});
  }
  EXPECT_TRUE(
      matches_interpreter(task, default_schedule(task, {native_instruction_set(), 2}), every_size));
  // A padded tile has no test for the last rows in its inner loop.
  EXPECT_TRUE(matches_interpreter(task, schedule_from(R"(
    cache_write product as tile
    split product.i by 6 mask
    parallel product.i.outer
    compute tile at product.i.outer
    split tile.i by 6 pad
    split tile.j by 8 peel
    reorder tile.j.outer tile.k tile.i.inner tile.j.inner
    unroll tile.i.inner
    vectorize tile.j.inner)"),
                                  every_size));
}

TEST(RoomToGrow, ProductSoftmaxAndProductAreOneTaskThatRunsFusedOrApart) {
  const Task task = task_from(R"(
    input q: float32[13, 16]
    input key: float32[19, 16]
    input v: float32[19, 24]
    scores[i < 13, j < 19] = sum(k < 16) q[i, k] * key[j, k]
    peak[i < 13] = maximum(j < 19) scores[i, j]
    weights[i < 13, j < 19] = exp(scores[i, j] - peak[i])
    total[i < 13] = sum(j < 19) weights[i, j]
    softmax[i < 13, j < 19] = weights[i, j] / total[i]
    attended[i < 13, d < 24] = sum(j < 19) softmax[i, j] * v[j, d]
    output attended)");
  EXPECT_TRUE(matches_interpreter(task, default_schedule(task, {native_instruction_set(), 2})));
  const Schedule fused = schedule_from(R"(
    inline softmax
    split attended.i by 4 peel
    parallel attended.i.outer
    compute total at attended.i.outer
    compute weights at attended.i.outer
    compute peak at attended.i.outer
    compute scores at attended.i.outer
    vectorize weights.j)");
  EXPECT_TRUE(matches_interpreter(task, fused));
  EXPECT_THAT(to_text(build_loops(plan_loops(task, fused))), HasSubstr("scores: float32[4, 19]"));
  EXPECT_EQ(lower(plan_loops(task, fused)).workspace_bytes, 0);
}

void visit_stores(Block& block, const std::function<void(const Store&)>& visitor) {
  for (Statement& statement : block) {
    if (const auto* store = std::get_if<Store>(&statement)) {
      visitor(*store);
    }
    std::ranges::for_each(blocks_in(statement),
                          [&](Block* inner) { visit_stores(*inner, visitor); });
  }
}

TEST(RoomToGrow, FuseThenSplitOfAStagedReluIsProvablyContiguous) {
  const Task task = task_from(R"(
    input x: float32[128, 128]
    relu[i < 128, j < 128] = max(x[i, j], 0.0)
    output relu)");
  const Schedule schedule = schedule_from(R"(
    cache_write relu as result
    cache_read x in result as staged
    fuse relu.i relu.j as f
    fuse result.i result.j as f
    fuse staged.a0 staged.a1 as f
    split relu.f by 64 peel
    compute result at relu.f.outer
    compute staged at relu.f.outer
    vectorize staged.f
    vectorize result.f
    vectorize relu.f.inner)");
  EXPECT_TRUE(matches_interpreter(task, schedule));

  Kernel kernel = lower(plan_loops(task, schedule));
  EXPECT_THAT(to_text(kernel.run),
              testing::AllOf(HasSubstr("for relu.f.outer < 256:"), HasSubstr("staged: float32[64]"),
                             HasSubstr("result: float32[64]")));
  std::vector<std::string> accesses;
  visit_stores(kernel.run, [&](const Store& store) {
    accesses.push_back(to_text(reads_in(store.value).at(0)));
    accesses.push_back(store.buffer + "[" + to_text(store.indices[0]) + "]");
  });
  EXPECT_THAT(accesses,
              testing::ElementsAre("x[ramp64(relu.f.outer * 64, 1)]", "staged[ramp64(0, 1)]",
                                   "staged[ramp64(0, 1)]", "result[ramp64(0, 1)]",
                                   "result[ramp64(0, 1)]", "relu[ramp64(relu.f.outer * 64, 1)]"));
}

TEST(GeneratedArithmetic, EqualsTheInterpreterAtTheEdges) {
  const Task task = task_from(R"(
    input index: int64[40]
    input x: float32[9]
    sweep[i < 350] = exp(float32(i - 170) * 0.5)
    special[i < 4] = select(i == 0, nan, select(i == 1, inf, select(i == 2, -inf, 3e10)))
    exps[i < 3] = exp(special[i])
    clamped[i < 4] = min(max(special[i], 0.0), 6.0) + max(1.0, special[i])
    rounded[i < 4] = int32(special[i])
    divided[a < 9, b < 7] = int32(a - 4) / int32(b - 3) * int32(100) + int32(a - 4) % int32(b - 3)
    wrapped[i < 8] = int32(i) * int32(1000000000)
    signs[i < 9] = x[i] < 0.0 || i == 3
    gathered[i < 40] = select(signs[index[i]], x[index[i]], sqrt(2.0))
    output sweep, exps, clamped, rounded, divided, wrapped, signs, gathered)");
  EXPECT_TRUE(matches_interpreter(task, {}));
  EXPECT_TRUE(matches_interpreter(task, default_schedule(task, {native_instruction_set(), 1})));
}

}  // namespace
}  // namespace tunefarm
