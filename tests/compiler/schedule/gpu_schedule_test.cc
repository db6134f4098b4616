#include "compiler/driver/gpu_kernel.h"
#include "compiler/schedule/lower.h"
#include "tests/compiler/compiled.h"
#include "tests/cuda/emulated.h"
#include "tests/testing.h"

namespace tunefarm {
namespace {

const Target kTuring = parse_target("cuda:sm_75");
const Target kAmpere = parse_target("cuda:sm_80");

const char* const kProduct = R"(
  input a: float32[40, 72]
  input b: float32[72, 48]
  p[i < 40, j < 48] = sum(k < 72) a[i, k] * b[k, j]
  y[i < 40, j < 48] = max(p[i, j], 0.0)
  output y)";

/// By hand, and without a Product step, so that the tiles have tails.
const std::string kTiled = R"(
  split p.i by 16 mask
  split p.j by 16 mask
  split p.k by 16 mask
  reorder p.i.outer p.j.outer p.k.outer p.i.inner p.j.inner p.k.inner
  fuse p.i.outer p.j.outer as block
  blocks p.block
  threads p.i.inner
  threads p.j.inner
  cache_read a in p as a_tile
  compute a_tile at p.k.outer
  threads a_tile.a0
  threads a_tile.a1
  cache_read b in p as b_tile
  compute b_tile at p.k.outer
  threads b_tile.a0
  threads b_tile.a1
  finish p in y
)";

runtime::cuda::Kernel built(const Task& task, const Schedule& schedule, const Target& target) {
  return build_for_gpu(lower(plan_loops(task, schedule), target), *target.gpu).kernel;
}

std::string refusal_of(const std::string& task, const std::string& schedule,
                       const Target& target = kTuring) {
  return complaint_of<ScheduleError>(
      [&] { lower(plan_loops(task_from(task), schedule_from(schedule)), target); });
}

TEST(GpuSchedules, APipelineCopiesAsynchronouslyFromSm80AndThroughRegistersBefore) {
  const Task task = task_from(kProduct);
  EXPECT_TRUE(matches_interpreter(task, schedule_from(kTiled), {{}}, kAmpere));
  const Schedule pipelined =
      schedule_from(kTiled + "pipeline p.k.outer buffers 3\npad_rows a_tile by 1");
  for (const Target& target : {kTuring, kAmpere}) {
    EXPECT_TRUE(matches_interpreter(task, pipelined, {{}}, target));
    const runtime::cuda::Kernel kernel = built(task, pipelined, target);
    EXPECT_EQ(kernel.ptx.find("cp.async") != std::string::npos, target.gpu->level >= 80);
    EXPECT_EQ(kernel.run.at(0).static_shared_bytes, 3 * 4 * (16 * 17 + 16 * 16));
  }
}

TEST(GpuSchedules, ThreadsShareAReductionThroughShufflesAndSharedMemory) {
  for (const std::string type : {"float32", "int64", "int8"}) {
    const Task task = task_from("size n = 1..300\ninput x: " + type +
                                "[3, n]\ny[i < 3] = minimum(k < n) x[i, k]\noutput y");
    for (const std::string team : {"5", "32", "128"}) {
      const Schedule schedule = schedule_from("split y.k by " + team + R"( mask
        reorder y.k.outer y.i y.k.inner
        threads y.i
        threads y.k.inner)");
      EXPECT_TRUE(matches_interpreter(task, schedule, {{1}, {37}, {300}}, kTuring));
      EXPECT_THAT(built(task, schedule, kTuring).ptx, HasSubstr("shfl.sync.bfly"));
    }
  }
}

TEST(GpuSchedules, SharedMemoryAbove48KibIsAskedForAndAboveTheLimitIsRefusedByBuffer) {
  const auto task = [](const std::string& rows) {
    return "input x: float32[" + rows + ", 256]\ninput w: float32[256]\ny[j < 256] = sum(i < " +
           rows + ") x[i, j] * w[j]\noutput y";
  };
  const std::string staged = R"(
    split y.j by 256 mask
    blocks y.j.outer
    threads y.j.inner
    cache_read x in y as x_tile
    compute x_tile at y.j.outer
    threads x_tile.a1
    cache_read w in y as w_tile
    compute w_tile at y.j.outer)";
  EXPECT_TRUE(matches_interpreter(task_from(task("63")), schedule_from(staged), {{}}, kTuring));
  const auto launch = built(task_from(task("63")), schedule_from(staged), kTuring).run.at(0);
  EXPECT_EQ(launch.static_shared_bytes, 0);
  EXPECT_EQ(launch.launch_shared_bytes, 65536);
  EXPECT_EQ(refusal_of(task("64"), staged),
            "y needs 66560 bytes of shared memory a block, and cuda:sm_75 has at most 65536:\n"
            "  w_tile: 1024 bytes\n  x_tile: 65536 bytes");
}

TEST(GpuSchedules, ThatBreakARuleOrALimitAreRefusedWithIt) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"threads p.i\nthreads p.j", "p needs 40 x 48 threads, and a block has at most 1024"},
      {"reorder p.k p.i p.j\nthreads p.i\nunroll p.j\nblocks p.k", "p.k is a reduction loop"},
      {"split p.i by 8 mask\nreorder p.k p.i.outer p.i.inner p.j\nthreads p.i.outer\nunroll "
       "p.i.inner\nunroll p.j",
       "p keeps 384 values in registers, and each of 32 threads has at most 255"},
      {"blocks p.j", "p.j: blocks must be the outermost loop"},
      {"threads p.i\nthreads p.k", "p.i: thread loops must stand together"},
      {"parallel p.i", "p.i: parallel and prefetch need a CPU target"},
      {"threads y.i\ncompute p at y.i\nthreads p.j", "y.i: p must be computed outside all"},
      {"threads p.i\npipeline p.k buffers 2", "p.k: a pipeline must be a serial loop outside"},
      {"reorder p.k p.i p.j\nfinish p in y", "p must gather its results in registers"},
      {"finish y in p", "y must be a reduction that is no output"},
      {"product y by 8 8 8 parts 1", "y is no sum of products"}};
  for (const auto& [schedule, reason] : cases) {
    EXPECT_THAT(refusal_of(kProduct, schedule), HasSubstr(reason));
  }
  EXPECT_THAT(refusal_of(kProduct, "blocks p.i", parse_target("x86-64-v3 threads=1")),
              HasSubstr("need a GPU target, not x86-64-v3"));
  EXPECT_THAT(
      refusal_of("input x: int8[4294967296]\ny[i < 4294967296] = x[i]\noutput y", "blocks y.i"),
      HasSubstr("y needs 4294967296 blocks, and a launch has at most 2147483647"));
  for (const std::string reader :
       {"y[i < 4, j < 4] = s[i]", "y[i < 6] = select(i < 4, s[i], 0.0)"}) {
    EXPECT_THAT(refusal_of("input x: float32[4, 4]\ns[i < 4] = sum(k < 4) x[i, k]\n" + reader +
                               "\noutput y",
                           "finish s in y"),
                HasSubstr("each element of y must read an element of s of its own"));
  }
}

TEST(GpuSchedules, AVectorIsLoadedWholeOnlyWhereItIsAligned) {
  EXPECT_TRUE(
      matches_interpreter(task_from("input x: int8[3, 20]\ny[i < 3, j < 16] = x[i, j]\noutput y"),
                          schedule_from("threads y.i\nvectorize y.j"), {{}}, kTuring));
}

TEST(GpuSchedules, ProductAndFinishServeACpuToo) {
  EXPECT_TRUE(matches_interpreter(
      task_from(kProduct),
      schedule_from("product p by 16 32 5 parts 1\ninline p\nfinish p_sums in y")));
  EXPECT_TRUE(matches_interpreter(task_from(kProduct),
                                  schedule_from("product p by 1 7 5 parts 3\nfinish p in y")));
}

/// A fault ends the process's use of its GPU, so each run has a process of its own.
void expect_fault(const runtime::cuda::Kernel& kernel, const Task& task) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto run = [&] {
    std::fputs(complaint_of<std::runtime_error>([&] {
                 run_on_gpu(kernel, task, {}, seeded_tensors(task));
               }).c_str(),
               stderr);
    std::_Exit(0);
  };
  EXPECT_EXIT(run(), testing::ExitedWithCode(0), "race at shared|unwritten shared");
}

TEST(GpuSchedules, AKernelWithAnyBarrierOrWaitOfItsLoopRemovedIsCaught) {
  const Task task = task_from(kProduct);
  const std::vector<std::tuple<std::string, std::string, int>> cases{
      {kTiled, "bar.sync", 2},
      {kTiled + "pipeline p.k.outer buffers 2", "bar.sync", 1},
      {kTiled + "pipeline p.k.outer buffers 2", "cp.async.wait_group", 1}};
  for (const auto& [schedule, instruction, count] : cases) {
    const runtime::cuda::Kernel whole = built(task, schedule_from(schedule), kAmpere);
    std::size_t place = 0;
    for (int i = 0; i < count; ++i) {
      place = whole.ptx.find(instruction, place + 1);
      runtime::cuda::Kernel broken = whole;
      broken.cubin.clear();
      broken.ptx.insert(place, "// ");
      expect_fault(broken, task);
    }
  }
}

}  // namespace
}  // namespace tunefarm
