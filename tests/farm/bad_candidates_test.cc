// Bad candidates go through the real coordinator, workers and database. The test stands in for a
// builder to slip them in, or for the coordinator to aim one at the real builder.

#include <fmt/core.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <thread>

#include "client/client.h"
#include "compiler/driver/artifact.h"
#include "compiler/graph/extract.h"
#include "compiler/ir/text.h"
#include "compiler/schedule/lower.h"
#include "db/connection.h"
#include "db/private_server.h"
#include "protocol/listener.h"
#include "support/text.h"
#include "tests/testing.h"

namespace tunefarm {
namespace {

using namespace std::chrono_literals;

const char* const kProduct = R"(task 1
  input x: float32[8, 4608]
  constant w: float32[4608, 16]
  product[i < 8, j < 16] = sum(k < 4608) x[i, k] * w[k, j]
  output product)";

const std::string kTarget = Target{native_instruction_set(), 1}.text();

Process service(const std::string& name, std::vector<std::string> arguments) {
  arguments.insert(arguments.end(), {"--metrics", "off", "--timing-lock", ""});
  return Process({Path(PROGRAMS) / ("tunefarm-" + name), std::move(arguments)});
}

/// A worker whose results `make` decides.
std::jthread fake_worker(const std::string& endpoint, const wire::Ready& ready,
                         const std::function<wire::Result(const wire::Item&)>& make) {
  return std::jthread([=](const std::stop_token& stop) {
    Link socket({endpoint});
    while (!stop.stop_requested()) {
      wire::Envelope envelope;
      *envelope.mutable_ready() = ready;
      socket.send(envelope);
      if (const auto message = socket.receive(20ms); message && message->has_lease()) {
        envelope.mutable_report()->set_lease(message->lease().id());
        for (const wire::Item& item : message->lease().items()) {
          (*envelope.mutable_report()->add_results() = make(item)).set_item(item.id());
        }
        socket.send(envelope);
      }
    }
  });
}

class BadCandidates : public testing::Test {
 protected:
  BadCandidates() { server_.await(); }

  /// Runs a job to its end, and returns its trials in order: their outcomes and their reasons.
  std::vector<db::Row> tune(std::int64_t trials) const {
    Process coordinator = service("coordinator", {"--db", server_.url(), "--listen", endpoint_});
    wire::Submit job;
    job.set_program(kProduct);
    job.set_target(kTarget);
    job.set_max_trials(trials);
    EXPECT_EQ(Client({endpoint_}, {30s}).run_job(job, [](const auto&) { return true; }).state(),
              wire::JobStatus::DONE);
    db::Connection database(server_.url());
    EXPECT_THAT(database.run("select t.outcome from winners w join trials t using (schedule)"),
                testing::AllOf(
                    testing::Not(testing::IsEmpty()),
                    testing::Each(testing::Field(&db::Row::fields, testing::ElementsAre("ok")))));
    return database.run("select outcome, reason from trials where not final order by id");
  }

  TemporaryFolder folder_;
  std::string endpoint_ = "ipc://" + (folder_ / "farm.sock").string();
  db::PrivateServer server_{folder_ / "state"};
};

TEST_F(BadCandidates, NeitherWinNorStallTheJobNorTakeTheWorkerDown) {
  struct Case {
    std::string fault;
    std::string outcome;
    std::string reason;
  };
  std::vector<Case> cases{
      {"half_output", "wrong", "product[4, "},
      {"dropped_term", "wrong", "product[3, 5] is"},
      {"stale_output", "wrong", "the interpreter gives"},
      {"overread", "crashed", "Segmentation fault"},
      {"input_write", "crashed", "Segmentation fault"},
      {"endless", "timed_out", "no result after"},
      {"greedy", "crashed", "Segmentation fault"},
      {"garbage", "crashed", "file too short"},
      {"opens_socket", "crashed", "a system call that the sandbox forbids"},
      {"writes_file", "crashed", "a system call that the sandbox forbids"},
  };
  if (::syscall(SYS_landlock_create_ruleset, nullptr, 0, 1) > 0) {
    cases.push_back({"reads_file", "crashed", "Aborted"});
  }
  write_file(folder_ / "secret", "a key");
  ::setenv("TUNEFARM_TEST_SECRET", (folder_ / "secret").c_str(), 1);
  ::setenv("TUNEFARM_TEST_BAIT", (folder_ / "bait").c_str(), 1);
  // The default is built honestly, and so is a candidate after each bad one.
  std::size_t builds = 0;
  wire::Ready ready;
  ready.set_generator(kGeneratorVersion);
  const std::jthread builder = fake_worker(endpoint_, ready, [&](const wire::Item& item) {
    wire::Result result;
    result.set_outcome(wire::OK);
    if (builds++ % 2 == 0) {
      result.set_artifact(build_artifact(parse_task(item.build().task()),
                                         parse_schedule(item.build().schedule()),
                                         parse_target(kTarget))
                              .bytes);
    } else {
      const std::string& fault = cases.at(builds / 2 - 1).fault;
      result.set_artifact(fault == "garbage"
                              ? fault
                              : read_if_present(fmt::format("{}/lib{}.so", BAD_KERNELS, fault)));
    }
    return result;
  });
  Process measure = service("measure", {"--farm", endpoint_, "--memory-limit", "256"});

  const std::vector<db::Row> trials = tune(2 * std::ssize(cases) + 1);
  ASSERT_EQ(trials.size(), 2 * cases.size() + 1);
  for (std::size_t i = 0; i < cases.size(); ++i) {
    EXPECT_THAT(trials[2 * i + 1].fields,
                testing::ElementsAre(cases[i].outcome, HasSubstr(cases[i].reason)))
        << cases[i].fault;
    EXPECT_EQ(trials[2 * i + 2].fields[0], "ok") << "after " << cases[i].fault;
  }
  EXPECT_FALSE(measure.ended());
  EXPECT_FALSE(std::filesystem::exists(folder_ / "bait"));
}

TEST_F(BadCandidates, DoNotWinWhenAWorkerReportsZeroANegativeTimeOrNaN) {
  const std::vector<double> times{0.5, 0, -1, std::nan("")};
  std::size_t reports = 0;
  wire::Ready ready;
  ready.mutable_device()->set_instruction_set("x86-64-v4");
  ready.mutable_device()->set_name("a broken clock");
  ready.mutable_device()->set_cores(1);
  const std::jthread measure = fake_worker(endpoint_, ready, [&](const wire::Item& item) {
    wire::Result result;
    result.set_outcome(wire::OK);
    result.add_samples_ms(times.at(reports++));
    if (!item.measure().holder().empty()) {
      result.add_holder_samples_ms(times[0]);
    }
    return result;
  });
  const Process builder = service("builder", {"--farm", endpoint_});

  const std::vector<db::Row> trials = tune(std::ssize(times));
  ASSERT_EQ(trials.size(), times.size());
  for (std::size_t i = 1; i < trials.size(); ++i) {
    EXPECT_THAT(trials[i].fields, testing::ElementsAre("wrong", HasSubstr("impossible time")));
  }
}

/// Plays the coordinator for one worker.
class Dispatch {
 public:
  explicit Dispatch(const std::string& endpoint) : socket_(endpoint) {}

  /// Leases one build, and calls `meanwhile` with each heartbeat.
  wire::Result build(
      const std::string& task, const std::string& steps, Seconds timeout,
      const std::function<void()>& meanwhile = [] {}) {
    wire::Envelope envelope;
    envelope.mutable_lease()->set_id(++leases_);
    wire::Item& item = *envelope.mutable_lease()->add_items();
    item.set_setup_seconds(100);
    item.set_timeout_seconds(timeout.count());
    item.mutable_build()->set_task(task);
    item.mutable_build()->set_schedule("schedule 1\n" + steps);
    item.mutable_build()->set_target(target);
    item.mutable_build()->set_essential(essential);
    while (true) {
      for (const Message& message : socket_.receive(1s)) {
        if (message.envelope.has_ready()) {
          socket_.send(message.peer, envelope);
        } else if (message.envelope.has_heartbeat()) {
          meanwhile();
        } else if (message.envelope.report().lease() == leases_) {
          envelope.mutable_ack()->set_lease(leases_);
          socket_.send(message.peer, envelope);
          return message.envelope.report().results(0);
        }
      }
    }
  }

  std::string target = kTarget;
  bool essential = false;

 private:
  Listener socket_;
  std::int64_t leases_ = 0;
};

const char* const kSlow =
    "task 1\ninput x: float32[60, 60]\ny[i < 60, j < 60] = exp(exp(exp(x[j, i])))\noutput y";

TEST(Builder, OutlivesACodeGeneratorThatCrashesOrHangs) {
  const TemporaryFolder folder;
  Dispatch dispatch(folder / "farm.sock");
  Process builder = service("builder", {"--farm", folder / "farm.sock"});
  const std::string unrolled = "unroll y.i\nunroll y.j";

  // No schedule is known to crash LLVM, so the crash is brought about while it works.
  const wire::Result crashed = dispatch.build(kSlow, unrolled, 100s, [&] {
    const std::string children =
        read_if_present(fmt::format("/proc/{0}/task/{0}/children", builder.id()));
    for (const std::string& child : split_text(children, " \n")) {
      ::kill(std::stoi(child), SIGSEGV);
    }
  });
  EXPECT_EQ(crashed.outcome(), wire::BUILD_FAILED);
  EXPECT_THAT(crashed.reason(), HasSubstr("Segmentation fault"));
  EXPECT_EQ(dispatch.build(kSlow, unrolled, 100ms).outcome(), wire::TIMED_OUT);
  EXPECT_EQ(dispatch.build(kProduct, "vectorize product.k", 100s).outcome(), wire::ILLEGAL);
  EXPECT_EQ(dispatch.build(kProduct, "", 100s).outcome(), wire::OK);
  EXPECT_FALSE(builder.ended());
}

TEST(Builder, FinishesTheItemInHandAfterSigterm) {
  const TemporaryFolder folder;
  Dispatch dispatch(folder / "farm.sock");
  Process builder = service("builder", {"--farm", folder / "farm.sock"});
  bool signalled = false;
  const wire::Result result =
      dispatch.build(kSlow, "unroll y.i\nsplit y.j by 30 peel\nunroll y.j.inner", 100s, [&] {
        if (!std::exchange(signalled, true)) {
          builder.signal(SIGTERM);
        }
      });
  EXPECT_TRUE(signalled);
  EXPECT_EQ(result.outcome(), wire::OK);
  EXPECT_TRUE(builder.ended(30s) && builder.succeeded());
}

TEST(Builder, ReportsAGpuKernelsNeedsAndDropsACandidateThatSpillsBadly) {
  const TemporaryFolder folder;
  Dispatch dispatch(folder / "farm.sock");
  const Process builder = service("builder", {"--farm", folder / "farm.sock"});
  const std::string task = R"(task 1
    input x: float32[1024, 64, 64]
    y[i < 1024, j < 64] = sum(k < 64) exp(x[i, k, j])
    output y)";
  // The accumulators take all 64 registers that each of 1,024 threads can have.
  const std::string crowded = "reorder y.i y.k y.j\nthreads y.i\nunroll y.j";
  dispatch.target = "cuda:sm_80";
  const wire::Result roomy = dispatch.build(task, "threads y.i", 100s);
  EXPECT_EQ(roomy.outcome(), wire::OK);
  EXPECT_GT(roomy.resources().registers(), 0);
  EXPECT_EQ(roomy.resources().spill_bytes(), 0);

  const wire::Result dropped = dispatch.build(task, crowded, 100s);
  EXPECT_EQ(dropped.outcome(), wire::ILLEGAL);
  EXPECT_THAT(dropped.reason(),
              HasSubstr(fmt::format("spills {} bytes", dropped.resources().spill_bytes())));
  dispatch.essential = true;
  EXPECT_EQ(dispatch.build(task, crowded, 100s).outcome(), wire::OK);
}

}  // namespace
}  // namespace tunefarm
