#pragma once

#include "compiler/schedule/lower.h"
#include "tests/coordinator/simulation/world.h"

namespace tunefarm::coordinator::simulation {

/// What a schedule really is. An artifact is its text, after '!' if it is a default or a winner.
struct Nature {
  explicit Nature(std::string_view artifact) {
    const bool is_essential = artifact.starts_with('!');
    const std::size_t hash = std::hash<std::string_view>()(artifact.substr(is_essential ? 1 : 0));
    ms = 0.6 + static_cast<double>(hash % 1000) / 1000;
    is_wrong = !is_essential && hash / 1000 % 11 == 0;
    ms_in_model = ms * (0.8 + static_cast<double>(hash / 1000 % 41) / 100);
    kills = !is_essential && hash / 1000 % 37 == 1;
  }

  double ms;
  double ms_in_model;
  bool is_wrong;
  bool kills;
};

/// A builder or a measure worker, which finds each schedule's Nature. Events refer to it.
class Worker {
 public:
  Worker(World& world, Say say, bool builds)
      : world_(world), say_(std::move(say)), builds_(builds) {
    reincarnate();
    world_.every(0.5, [this] { speak(); });
  }

  const Peer& peer() const { return peer_; }
  void freeze_until(double time) { frozen_until_ = time; }

  void reincarnate() {
    peer_ = fmt::format("worker {}", world_.next_serial());
    get_ready();
  }

  void hear(const Envelope& said) {
    ensure(!said.has_refusal(), "no worker is refused");
    if (said.has_lease() && saying_.has_ready()) {
      saying_.mutable_heartbeat()->set_lease(said.lease().id());
      world_.after(std::max(frozen_until_ - world_.now(), world_.between(0.01, 0.7)),
                   [=, peer = peer_, this] { peer_ == peer ? finish(said.lease()) : void(); });
    } else if (said.has_ack() && said.ack().lease() == saying_.report().lease()) {
      get_ready();
      speak();
    }
  }

 private:
  void speak() {
    if (world_.now() >= frozen_until_) {
      say_(peer_, saying_);
    }
  }

  void get_ready() {
    wire::Ready& ready = *saying_.mutable_ready();
    ready.set_generator(kGeneratorVersion);
    if (!builds_) {
      ready.mutable_device()->set_name("chip");
      ready.mutable_device()->set_instruction_set("x86-64-v3");
      ready.mutable_device()->set_cores(1);
    }
  }

  static void rehearse(const wire::Rehearsal& order, wire::Result& result) {
    for (const wire::Rehearsal::Task& task : order.tasks()) {
      for (const std::string& artifact : task.artifacts()) {
        wire::Result& race = *result.add_races() = success();
        race.mutable_samples_ms()->Resize(8, Nature(artifact).ms_in_model);
        race.mutable_holder_samples_ms()->Resize(8, Nature(task.artifacts(0)).ms_in_model);
      }
    }
    result.mutable_samples_ms()->Resize(8, 2);
    result.mutable_holder_samples_ms()->Resize(8, 2);
  }

  wire::Result perform(const wire::Item& item) {
    const wire::Measure& order = item.measure();
    wire::Result result = Nature(order.candidate()).is_wrong && item.has_measure()
                              ? failure(wire::WRONG, "as it always is")
                              : success();
    result.set_item(item.id());
    result.set_driver(fmt::format("run {}", world_.next_serial()));  // The trial keeps it.
    result.set_artifact((item.build().essential() ? "!" : "") + item.build().schedule());
    if (item.has_rehearsal()) {
      rehearse(item.rehearsal(), result);
    }
    for (int sample = 0; item.has_measure() && sample < (order.confirm() ? 8 : 1); ++sample) {
      result.add_samples_ms(Nature(order.candidate()).ms);
      if (!order.holder().empty()) {
        result.add_holder_samples_ms(Nature(order.holder()).ms);
      }
    }
    return result;
  }

  void finish(const wire::Lease& lease) {
    wire::Report& report = *saying_.mutable_report();
    report.set_lease(lease.id());
    for (const wire::Item& item : lease.items()) {
      if (item.has_measure() && Nature(item.measure().candidate()).kills) {
        reincarnate();
        return;
      }
      *report.add_results() = perform(item);
      if (world_.pick(8) == 0) {  // It hands back the rest.
        break;
      }
    }
    speak();
  }

  World& world_;
  Say say_;
  bool builds_;
  Peer peer_;
  Envelope saying_;  ///< Its Ready, Heartbeat or Report.
  double frozen_until_ = 0;
};

}  // namespace tunefarm::coordinator::simulation
