#pragma once

#include <fmt/core.h>

#include "compiler/graph/extract.h"
#include "compiler/schedule/lower.h"
#include "coordinator/coordinator.h"
#include "coordinator/search/search.h"
#include "tests/coordinator/memory_database.h"
#include "tests/testing.h"

namespace tunefarm::coordinator {

/// Two products, the second with eight times the work of the first.
inline const char* const kProgram = R"(task 1
  input x: float32[64, 64]
  constant a: float32[64, 64]
  constant b: float32[64, 512]
  small_1[i < 64, j < 64] = sum(k < 64) x[i, k] * a[k, j]
  big_2[i < 64, j < 512] = sum(k < 64) small_1[i, k] * b[k, j]
  output big_2)";

/// That many tasks, each with a little more work than the last.
inline std::string many_products(int count) {
  std::string inputs = "task 1\ninput x: float32[4, 8]\n";
  std::string stages;
  std::string last = "x";
  for (int width = 8; width < 8 + count; ++width) {
    inputs += fmt::format("constant w{0}: float32[{0}, {1}]\n", width, width + 1);
    stages += fmt::format("y_{0}[i < 4, j < {1}] = sum(k < {0}) {2}[i, k] * w{0}[k, j]\n", width,
                          width + 1, last);
    last = fmt::format("y_{}", width);
  }
  return inputs + stages + "output " + last;
}

/// The state machine with the real search. The test plays the workers, the database and the clock.
/// A builder's artifact is the schedule's own text.
class CoordinatorTest : public testing::Test, Effects {
 protected:
  wire::Envelope submit(std::int64_t max_trials, double budget_seconds = 0) {
    wire::Envelope envelope;
    wire::Submit& job = *envelope.mutable_submit();
    job.set_job(job_);
    job.set_program(program_);
    job.set_target(target_);
    job.set_max_trials(max_trials);
    job.set_budget_seconds(budget_seconds);
    job.set_priority(priority_);
    job.set_detached(detached_);
    job.MergeFrom(further_);
    return say("client", envelope);
  }

  /// The last message that `peer` got in return.
  wire::Envelope say(const Peer& peer, const wire::Envelope& envelope) {
    coordinator_.receive({peer, envelope, keys_[peer]});
    for (coordinator_.act(); !errands_.empty() || (database_is_up_ && uncommitted_);
         coordinator_.act()) {
      std::ranges::for_each(std::exchange(errands_, {}), [](const auto& errand) { errand(); });
      if (database_is_up_ && uncommitted_) {
        std::ranges::for_each(*uncommitted_,
                              [&](const db::Batch& batch) { stored_.commit(batch); });
        uncommitted_.reset();
        coordinator_.committed({});
      }
    }
    return std::exchange(mail_[peer], {});
  }

  wire::Envelope poll_or_cancel(bool cancel) {
    wire::Envelope envelope;
    envelope.mutable_poll()->set_job(job_);
    envelope.mutable_poll()->set_cancel(cancel);
    return say("client", envelope);
  }

  wire::JobStatus poll() { return poll_or_cancel(false).status(); }

  wire::Envelope ready(const Peer& worker) const {
    wire::Envelope envelope;
    if (worker.starts_with("builder")) {
      envelope.mutable_ready()->set_generator(kGeneratorVersion);
    } else {
      wire::Device& device = *envelope.mutable_ready()->mutable_device();
      device.set_name("chip");
      device.set_instruction_set(device_);
      device.set_cores(4);
    }
    envelope.mutable_ready()->set_takes_declarations(takes_declarations_);
    return envelope;
  }

  wire::Lease ask(const Peer& worker) {
    return (mail_[worker].has_lease() ? std::exchange(mail_[worker], {})
                                      : say(worker, ready(worker)))
        .lease();
  }

  wire::Envelope results_of(const wire::Lease& lease, double slowness = 1) const {
    wire::Envelope envelope;
    envelope.mutable_report()->set_lease(lease.id());
    for (const wire::Item& item : lease.items()) {
      wire::Result& result = *envelope.mutable_report()->add_results();
      result.set_item(item.id());
      result.set_outcome(wire::OK);
      result.set_disturbed(!item.has_build() && is_disturbed_(item));
      result.set_artifact(item.build().schedule());
      if (item.has_rehearsal()) {
        rehearse(item.rehearsal(), result);
      }
      if (item.has_measure() && !item.measure().holder().empty() && setup_fails_) {
        result.set_outcome(wire::CRASHED);
        result.set_reason("out of memory");
        result.set_in_setup(true);
      }
      const wire::Measure& order = item.measure();
      if (holders_are_wrong_ && order.holder() != order.reference()) {
        result.set_outcome(wire::WRONG);
        result.set_in_setup(true);
      }
      const double scale = slowness * (order.task().find("512") == std::string::npos ? 1 : 8);
      for (int sample = 0; item.has_measure() && sample < 16; ++sample) {
        result.add_samples_ms(order.holder().empty() ? scale : scale * relative_time_(order));
        if (!order.holder().empty()) {
          result.add_holder_samples_ms(scale);
        }
      }
    }
    return envelope;
  }

  void rehearse(const wire::Rehearsal& order, wire::Result& result) const {
    std::array<double, 2> runs{};
    for (const wire::Rehearsal::Task& task : order.tasks()) {
      const auto time_of = [&](int entrant) { return time_in_model_(task.artifacts(entrant)); };
      for (int entrant = 0; entrant < task.artifacts_size(); ++entrant) {
        wire::Result& race = *result.add_races() = success();
        race.mutable_samples_ms()->Resize(8, time_of(entrant));
        race.mutable_holder_samples_ms()->Resize(8, time_of(0));
      }
      runs = {runs[0] + time_of(0), runs[1] + time_of(task.artifacts_size() > 1 ? 1 : 0)};
    }
    result.mutable_holder_samples_ms()->Resize(8, runs[0]);
    result.mutable_samples_ms()->Resize(8, runs[1]);
  }

  void pass(Seconds time) {
    for (; time > Seconds(0); time -= Seconds(1)) {
      coordinator_.advance(now_ +=
                           std::chrono::duration_cast<Clock::duration>(std::min(time, Seconds(1))));
    }
  }

  /// Lets a builder and a measure worker work for `rounds`, or until the job ends.
  wire::JobStatus work(int rounds = 1000) {
    for (; rounds > 0 && poll().state() == wire::JobStatus::RUNNING; --rounds) {
      for (const Peer worker : {"builder", "measure"}) {
        if (const wire::Lease lease = ask(worker); lease.id() != 0) {
          say(worker, results_of(lease));
        }
      }
      pass(step_);
    }
    return poll();
  }

  std::int64_t job_ = 1;
  std::string program_ = kProgram;
  std::string target_ = "x86-64-v3 threads=1";
  std::string device_ = "x86-64-v4";
  bool database_is_up_ = true;
  bool setup_fails_ = false;
  bool holders_are_wrong_ = false;
  wire::Submit::Priority priority_ = wire::Submit::NORMAL;
  bool detached_ = false;
  wire::Submit further_;  ///< What else `submit` says.
  bool takes_declarations_ = false;
  std::map<Peer, std::string> keys_;
  Clock::time_point now_;
  Coordinator coordinator_{*this, "local", 1000, now_};
  MemoryDatabase stored_;
  std::function<double(const wire::Measure&)> relative_time_ = [](const wire::Measure&) {
    return 1.1;
  };
  std::function<double(const std::string& schedule)> time_in_model_ = [](const std::string&) {
    return 1.0;
  };
  std::function<bool(const wire::Item&)> is_disturbed_ = [](const wire::Item&) { return false; };
  Seconds step_{0.01};  ///< Of each round of `work`.

 private:
  bool send(const Peer& peer, wire::Envelope envelope) override {
    mail_[peer] = std::move(envelope);
    return true;
  }
  void admit(Handle job, const db::JobRecord& record) override {
    errands_.emplace_back([=, this] { coordinator_.admitted(job, stored_.admit(record)); });
  }
  void open(Handle job, const db::JobRecord& record, const std::optional<Sites>&) override {
    errands_.emplace_back([=, this] {
      coordinator_.opened(job, searches_.try_emplace(job, record, shared_, stored_.plan_finder())
                                   .first->second.resume(stored_));
    });
  }
  void search(Handle job, SearchRequest request) override {
    errands_.emplace_back(
        [=, this] { coordinator_.proposed(job, searches_.at(job).propose(request)); });
  }
  void close(Handle job, SearchRequest last) override {
    errands_.emplace_back([=, this] {
      if (auto closed = searches_.extract(job)) {
        closed.mapped().propose(last);
      }
    });
  }
  void commit(std::vector<db::Batch> batches) override { uncommitted_ = std::move(batches); }
  void consult(const Message& request) override { mail_[request.peer].mutable_done(); }

  TaskSearches shared_;
  std::map<Handle, Search> searches_;
  std::vector<std::function<void()>> errands_;
  std::optional<std::vector<db::Batch>> uncommitted_;
  std::map<Peer, wire::Envelope> mail_;
};

}  // namespace tunefarm::coordinator
