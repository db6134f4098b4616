// What the state machine does for several jobs, owners, keys and workers at once.

#include <set>

#include "coordinator/limits.h"
#include "tests/coordinator/fixture.h"

namespace tunefarm::coordinator {
namespace {

using wire::Refusal;

class SharedFarm : public CoordinatorTest {
 protected:
  SharedFarm() {
    detached_ = true;
    coordinator_.set_keys(all_keys_);
  }

  /// A product that no other job has.
  void submit_own(const std::string& owner, wire::Submit::Priority priority) {
    keys_["client"] = owner;
    priority_ = priority;
    program_ = fmt::format(
        "task 1\ninput x: float32[256, 512]\nconstant w: float32[512, {0}]\n"
        "y_1[i < 256, j < {0}] = sum(k < 512) x[i, k] * w[k, j]\noutput y_1",
        256 + 64 * ++job_);
    submit(0);
  }

  /// Builds take no time, and each measurement 20 ms. Returns each job's share of the trials.
  std::vector<double> shares_after(std::size_t trials) {
    while (stored_.trials.size() < trials) {
      build_all();
      const wire::Lease lease = ask("measure");
      pass(Seconds(0.02 * lease.items_size()));
      say("measure", results_of(lease));
    }
    std::vector<double> shares;
    for (const auto& [id, job] : stored_.jobs) {
      shares.push_back(static_cast<double>(job.standing.trials) / static_cast<double>(trials));
    }
    return shares;
  }

  void build_all() {
    for (wire::Lease lease = ask("builder"); lease.id() != 0; lease = ask("builder")) {
      say("builder", results_of(lease));
    }
  }

  bool is_drained(const Peer& worker) const {
    return coordinator_.dispatcher().roster().workers().at(worker).drained_at.has_value();
  }

  /// Each works in turn, at its own slowness.
  void race(const std::map<Peer, double>& workers, int rounds) {
    for (; rounds > 0; --rounds) {
      for (const auto& [worker, slowness] : workers) {
        build_all();
        wire::Envelope report = results_of(ask(worker), slowness);
        auto& results = *report.mutable_report()->mutable_results();
        results.erase(results.begin() + std::min(1, results.size()), results.end());
        say(worker, report);
      }
      pass(Seconds(0.25));
    }
  }

  std::vector<PublicKey> all_keys_{{"root", "admin", "root"},   {"ada", "client", "ada"},
                                   {"bob", "client", "bob"},    {"ci", "read-only", "ci"},
                                   {"node", "builder", "node"}, {"chip", "measure", "chip"}};
};

auto about(double share) {
  return testing::DoubleNear(share, 0.05);
}

TEST_F(SharedFarm, TwoJobsWithTheSameTasksShareTheirTrialsAndTheirWinners) {
  relative_time_ = [](const wire::Measure&) { return 0.9; };
  submit(20);
  ++job_;
  submit(20);
  const wire::JobStatus second = work();
  --job_;
  const wire::JobStatus first = work();
  std::multiset<std::string> screened;
  for (const db::TrialRecord& trial : stored_.trials) {
    if (!trial.final) {
      EXPECT_EQ(screened.count(*screened.insert(trial.task + trial.schedule)), 1U);
    }
  }
  EXPECT_EQ(first.trials() + second.trials(), 40);
  EXPECT_EQ(screened.size(), 40U);
  EXPECT_LT(second.tasks(1).best_ms(), second.tasks(1).default_ms());
  EXPECT_EQ(first.tasks(1).default_ms(), second.tasks(1).default_ms());
}

TEST_F(SharedFarm, ALowPriorityJobGetsItsShareOfBuildersThatAreShort) {
  submit_own("ada", wire::Submit::HIGH);
  submit_own("bob", wire::Submit::LOW);
  while (stored_.trials.size() < 340) {
    const wire::Lease builds = ask("builder");
    pass(Seconds(0.03 * builds.items_size()));
    say("builder", results_of(builds));
    say("measure", results_of(ask("measure")));
  }
  EXPECT_NEAR(stored_.jobs.at(job_).standing.trials, 20, 8);
}

TEST_F(SharedFarm, AWorkerThatCannotSetATaskUpLeavesItToAnother) {
  ask("measure-small");
  submit(30);
  for (int round = 0; round < 200; ++round) {
    build_all();
    for (const char* worker : {"measure", "measure-small"}) {
      setup_fails_ = worker != std::string_view("measure");
      say(worker, results_of(ask(worker)));
    }
    pass(Seconds(0.05));
  }
  EXPECT_EQ(poll().trials(), 30);
  EXPECT_EQ(poll().tasks(1).note(), "");
}

TEST_F(SharedFarm, AJobOpensATaskThatACancelledOneWasOpening) {
  ask("measure");
  submit(10);
  ++job_;
  submit(10);
  --job_;
  EXPECT_EQ(poll_or_cancel(true).status().state(),
            wire::JobStatus::RUNNING);  // Until it is stored.
  EXPECT_EQ(poll().state(), wire::JobStatus::CANCELLED);
  ++job_;
  EXPECT_EQ(work().tasks(1).default_ms(), 8);
}

TEST_F(SharedFarm, OwnersGetEqualSharesHoweverManyJobsTheySubmit) {
  for (const char* owner : {"ada", "ada", "ada", "bob"}) {
    submit_own(owner, wire::Submit::NORMAL);
  }
  EXPECT_THAT(shares_after(400),
              testing::ElementsAre(about(1.0 / 6), about(1.0 / 6), about(1.0 / 6), about(0.5)));
}

TEST_F(SharedFarm, EachStepOfPriorityIsFourTimesTheShareAndNobodyStarves) {
  submit_own("ada", wire::Submit::HIGH);
  submit_own("bob", wire::Submit::NORMAL);
  submit_own("root", wire::Submit::LOW);
  EXPECT_THAT(shares_after(300), testing::ElementsAre(about(16.0 / 21), about(4.0 / 21),
                                                      testing::DoubleNear(1.0 / 21, 0.03)));
}

TEST_F(SharedFarm, OnlyADetachedJobOutlivesItsClient) {
  submit(5);
  ++job_;
  detached_ = false;
  submit(5);
  pass(Ticket::kClientTime + Seconds(2));
  ask("builder");
  EXPECT_EQ(stored_.jobs.at(1).standing.note, "waiting for a measure worker that runs " + target_);
  EXPECT_EQ(stored_.jobs.at(2).standing.state, "set_aside");
  pass(Seconds(1));
  EXPECT_EQ(poll_or_cancel(false).refusal().cause(), Refusal::UNKNOWN_JOB);
  submit(5);
  EXPECT_EQ(work().state(), wire::JobStatus::DONE);
}

TEST_F(SharedFarm, DrainsAWorkerThatDriftsUntilItHasRestedOrIsTheLast) {
  submit_own("ada", wire::Submit::NORMAL);
  race({{"steady", 1}, {"drifter", 1.3}}, 30);
  EXPECT_FALSE(is_drained("drifter"));
  race({{"steady", 1}, {"drifter", 2}}, 30);
  EXPECT_TRUE(is_drained("drifter"));
  EXPECT_EQ(ask("drifter").id(), 0);
  race({{"steady", 2}, {"drifter", 2}}, 30);
  EXPECT_FALSE(is_drained("steady"));

  wire::Envelope leave;
  leave.mutable_leave();
  say("steady", leave);
  EXPECT_NE(ask("drifter").id(), 0);
}

TEST_F(SharedFarm, OnlyAWorkerThatTakesDeclarationsGetsATaskWithOne) {
  program_ = R"(task 1
    input x: float32[64]
    y[i < 64] = x[i] * x[i] + x[i]
    output y
    intrinsic 1
    name squared
    input a: float32[8]
    c[i < 8] = a[i] * a[i] + a[i]
    output c
    compute llvm.fma.v8f32(a, a, a))";
  takes_declarations_ = true;
  ask("measure");
  submit(1);
  takes_declarations_ = false;
  EXPECT_EQ(ask("builder with no sandbox").id(), 0);
  EXPECT_THAT(poll().note(), HasSubstr("waiting for workers that take source code"));
  takes_declarations_ = true;
  EXPECT_NE(ask("builder").id(), 0);
}

TEST_F(SharedFarm, EachRoleMayDoItsOwnAndNoMore) {
  std::map<std::string, wire::Envelope> requests{{"build", ready("builder")},
                                                 {"measure", ready("")}};
  requests["report"].mutable_report();
  requests["submit"].mutable_submit();
  requests["check"].mutable_check();
  requests["look_up"].mutable_best();
  requests["view"].mutable_view();
  requests["list_keys"].mutable_view()->set_subject(wire::View::KEYS);
  requests["add_key"].mutable_add_key();
  requests["revoke"].mutable_revoke_key();
  requests["import"].mutable_import_winners();
  requests["prune"].mutable_prune();
  const std::map<std::string, std::string> allowed{
      {"root", "add_key check import list_keys look_up prune revoke submit view "},
      {"ada", "check look_up submit view "},
      {"ci", "look_up view "},
      {Gate::kHttp, "look_up view "},
      {"node", "build report "},
      {"chip", "measure report "},
      {"stranger", ""}};
  for (const auto& [key, expected] : allowed) {
    keys_[key] = key;
    std::string deeds;
    for (const auto& [deed, request] : requests) {
      deeds += say(key, request).refusal().cause() == Refusal::DENIED ? "" : deed + " ";
    }
    EXPECT_EQ(deeds, expected) << key;
  }
}

TEST_F(SharedFarm, OnlyItsOwnerOrAnAdminCancelsAJob) {
  submit_own("ada", wire::Submit::NORMAL);
  keys_["client"] = "bob";
  EXPECT_THAT(poll_or_cancel(true).refusal().reason(), HasSubstr("belongs to 'ada'"));
  keys_["client"] = "root";
  EXPECT_EQ(poll().state(), wire::JobStatus::RUNNING);
  poll_or_cancel(true);
  EXPECT_EQ(poll().note(), "cancelled by root");
}

TEST_F(SharedFarm, AWorkerReportsOnlyOnItsOwnLeaseAndLosesItWithItsKey) {
  keys_ = {{"measure", "chip"}, {"impostor", "chip"}};
  submit(1);
  ask("measure");
  build_all();
  const wire::Lease lease = ask("measure");
  ask("impostor");
  EXPECT_EQ(say("impostor", results_of(lease)).ack().trials_size(), 0);
  EXPECT_TRUE(stored_.trials.empty());

  all_keys_.pop_back();
  coordinator_.set_keys(all_keys_);
  EXPECT_EQ(say("measure", results_of(lease)).refusal().reason(), "this key is revoked");
  EXPECT_TRUE(stored_.trials.empty());
  EXPECT_EQ(say("local", results_of(ask("local"))).ack().trials_size(), 1);
}

TEST_F(SharedFarm, KeepsItsStatedLimits) {
  keys_["client"] = "ada";
  for (job_ = 1; job_ <= limits::kJobsOfOwner; ++job_) {
    ASSERT_TRUE(submit(1).has_status());
  }
  EXPECT_THAT(submit(1).refusal().reason(), HasSubstr("which is the limit"));

  keys_["client"] = "bob";
  program_.resize(limits::kRequestBytes, ' ');
  EXPECT_THAT(submit(1).refusal().reason(), HasSubstr("up to 16 MiB"));

  wire::Envelope request;
  request.mutable_list_devices();
  int answered = 1;
  for (; say("client", request).has_devices(); ++answered) {
  }
  EXPECT_EQ(answered, limits::kKeyRate);
  EXPECT_EQ(say("client", request).refusal().cause(), Refusal::BUSY);
  pass(Seconds(1));
  EXPECT_TRUE(say("client", request).has_devices());
}

TEST_F(SharedFarm, ACheckObjectsToAWrongOrSlowScheduleAndStoresNothing) {
  wire::Envelope request;
  request.mutable_check()->set_target(target_);
  for (const char* schedule : {"fast", "slow", "wrong"}) {
    request.mutable_check()->add_cases()->set_schedule(schedule);
    request.mutable_check()->mutable_cases()->rbegin()->set_default_schedule("default");
  }
  EXPECT_THAT(say("client", request).refusal().reason(), HasSubstr("has no workers"));
  relative_time_ = [](const wire::Measure& order) { return order.candidate() == "slow" ? 2 : 0.9; };
  ask("builder");
  ask("measure");
  while (!say("client", request).verdicts().done()) {
    build_all();
    const wire::Lease lease = ask("measure");
    wire::Envelope report = results_of(lease);
    for (int i = 0; i < lease.items_size(); ++i) {
      if (lease.items(i).measure().candidate() == "wrong") {
        report.mutable_report()->mutable_results(i)->MergeFrom(failure(wire::WRONG, "y[0] is 1"));
      }
    }
    say("measure", report);
  }
  EXPECT_THAT(
      say("client", request).verdicts().objections(),
      testing::ElementsAre("", "it takes 2.00 times the default's time", "wrong: y[0] is 1"));
  EXPECT_TRUE(stored_.trials.empty());
}

}  // namespace
}  // namespace tunefarm::coordinator
