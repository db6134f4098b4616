#include "tests/coordinator/fixture.h"

namespace tunefarm::coordinator {
namespace {

class Calibration : public CoordinatorTest {
 protected:
  /// Returns whether it had work.
  bool work_on(const std::string& host, double slowness) {
    const Peer worker = "measure on " + host;
    wire::Envelope hello = ready(worker);
    hello.mutable_ready()->set_worker(host + ":1");
    const wire::Lease lease = say(worker, hello).lease();
    if (lease.id() != 0) {
      say(worker, results_of(lease, slowness));
    }
    wire::Envelope leave;
    leave.mutable_leave();
    say(worker, leave);
    return lease.id() != 0;
  }

  void build_all() {
    for (wire::Lease lease; (lease = ask("builder")).id() != 0;) {
      say("builder", results_of(lease));
    }
  }
};

TEST_F(Calibration, TakesTheSlownessOfTheHostThatTimedTheDefaultsOutOfEveryTime) {
  submit(400);
  const std::array<std::pair<const char*, double>, 3> hosts{
      {{"slow", 3}, {"first", 1}, {"second", 1}}};
  while (poll().trials() < 2) {
    build_all();
    work_on("slow", 3);
  }
  EXPECT_DOUBLE_EQ(poll().tasks(0).default_ms(), 3);
  for (std::size_t turn = 0; poll().trials() < 380 && turn < 1000; ++turn) {
    build_all();
    work_on(hosts[turn % 3].first, hosts[turn % 3].second);
  }
  EXPECT_DOUBLE_EQ(poll().tasks(0).default_ms(), 1);
  EXPECT_DOUBLE_EQ(poll().tasks(1).default_ms(), 8);
  ASSERT_EQ(stored_.winners.size(), 2U);
  EXPECT_DOUBLE_EQ((stored_.winners[0].default_time + stored_.winners[1].default_time).count(), 9);
}

TEST_F(Calibration, CountsTheTrialsThatAJobHasLeftBeforeAnyWorkerHasJoined) {
  submit(100);
  const Ticket& ticket = coordinator_.tickets().begin()->second;
  EXPECT_EQ(ticket.trials_to_come(), 100);
  work(4);
  EXPECT_EQ(ticket.trials_to_come(), 100 - poll().trials());
}

}  // namespace
}  // namespace tunefarm::coordinator
