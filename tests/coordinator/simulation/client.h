#pragma once

#include "tests/coordinator/simulation/world.h"

namespace tunefarm::coordinator::simulation {

/// Submits one job, and polls until it has ended or may be left. Events refer to it.
class Client {
 public:
  Client(World& world, const Say& say) {
    wire::Submit& job = *submit_.mutable_submit();
    job.set_job(world.next_serial());
    peer_ = fmt::format("client {}", job.job());
    job.set_program(program(world.pick(2)));
    job.set_target("x86-64-v3 threads=1");
    job.set_priority(static_cast<wire::Submit::Priority>(world.pick(3)));
    job.set_detached(world.pick(3) == 0);
    world.pick(4) == 0 ? job.set_budget_seconds(world.between(1, 8))
                       : job.set_max_trials(1 + world.pick(30));
    if (!job.detached() && world.pick(5) == 0) {
      world.after(world.between(0, 8), [this] { cancels_ = true; });
    }
    silent_until_ = world.between(0, 3);
    world.every(0.3, [&world, say, this] {
      if (!has_left_ && world.now() >= silent_until_) {
        say(peer_, must_submit_ ? submit_ : poll());
      }
    });
  }

  const Peer& peer() const { return peer_; }
  const wire::Submit& job() const { return submit_.submit(); }
  bool has_left() const { return has_left_; }
  void keep_silent_until(double time) { silent_until_ = time; }

  void hear(const Envelope& said) {
    must_submit_ = said.has_refusal();
    has_left_ |= said.status().state() != wire::JobStatus::RUNNING ||
                 (job().detached() && said.status().number() != 0);
  }

 private:
  /// Any two have a task in common.
  static std::string program(int variant) {
    return fmt::format(R"(task 1
      input x: float32[8, 16]
      constant a: float32[16, 16]
      constant b: float32[16, {0}]
      first_1[i < 8, j < 16] = sum(k < 16) x[i, k] * a[k, j]
      second_2[i < 8, j < {0}] = sum(k < 16) first_1[i, k] * b[k, j]
      output second_2)",
                       24 + 8 * variant);
  }

  Envelope poll() const {
    Envelope envelope;
    envelope.mutable_poll()->set_job(job().job());
    envelope.mutable_poll()->set_cancel(cancels_);
    return envelope;
  }

  Peer peer_;
  Envelope submit_;
  bool must_submit_ = true;
  bool cancels_ = false;
  bool has_left_ = false;
  double silent_until_ = 0;
};

}  // namespace tunefarm::coordinator::simulation
