#include "runtime/thread_pool.h"

#include "tests/testing.h"

namespace tunefarm::runtime {
namespace {

struct Tally {
  std::vector<int> visits;
  std::vector<std::atomic<int>> occupants;
  std::atomic<bool> shared_a_number = false;
};

void visit(void* closure, std::int64_t step, std::int64_t thread) {
  Tally& tally = *static_cast<Tally*>(closure);
  if (++tally.occupants.at(thread) > 1) {
    tally.shared_a_number = true;
  }
  ++tally.visits.at(step);
  --tally.occupants.at(thread);
}

TEST(ThreadPool, RunsEveryStepOnceWhetherItsThreadsAreAwakeOrNot) {
  for (const int threads : {1, 2, 7}) {
    ThreadPool pool(threads);
    Dice dice(threads);
    for (int loop = 0; loop < 2000; ++loop) {
      const std::int64_t steps = dice.between(0, dice.one_in(5) ? 1000 : 9);
      Tally tally{std::vector<int>(steps), std::vector<std::atomic<int>>(threads)};
      pool.run(visit, &tally, steps);
      ASSERT_EQ(tally.visits, std::vector<int>(steps, 1));
      ASSERT_FALSE(tally.shared_a_number);
      if (dice.one_in(100)) {
        std::this_thread::sleep_for(std::chrono::milliseconds(2));
      }
    }
  }
}

}  // namespace
}  // namespace tunefarm::runtime
