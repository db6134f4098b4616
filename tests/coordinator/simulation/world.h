#pragma once

#include <functional>
#include <map>
#include <random>

#include "coordinator/coordinator.h"

namespace tunefarm::coordinator::simulation {

using wire::Envelope;

/// What happened in all the histories, so that a run that tries nothing cannot pass.
using Tally = std::map<std::string, std::int64_t>;

/// How a worker or a client reaches the coordinator.
using Say = std::function<void(const Peer&, const Envelope&)>;

/// Chance, time, and a network that is unkind at first.
class World {
 public:
  using Event = std::function<void()>;

  World(std::uint64_t seed, Tally& tally) : random_(seed), tally_(tally) {}

  /// In seconds.
  double now() const { return now_; }
  std::int64_t next_serial() { return ++serial_; }

  int pick(int count) { return static_cast<int>(random_() % count); }
  double between(double low, double high) {
    return low + (high - low) * static_cast<double>(random_() % 100'000) / 100'000;
  }
  void after(double delay, Event event) { events_.emplace(now_ + delay, std::move(event)); }
  void every(double interval, const Event& event) {
    after(interval, [=, this] {
      event();
      every(interval, event);
    });
  }
  Clock::time_point clock() const {
    return Clock::time_point(std::chrono::duration_cast<Clock::duration>(Seconds(now_)));
  }

  /// Messages overtake each other whenever their delays differ.
  void transmit(const Event& arrival) {
    for (int copies = happens("messages repeated", 0.1) ? 2 : 1; copies > 0; --copies) {
      if (!happens("messages lost", 0.1)) {
        after(happens("messages late", 0.1) ? between(0, 6) : between(0, 0.01), arrival);
      }
    }
  }

  void run_next_event() {
    auto event = events_.extract(events_.begin());
    now_ = event.key();
    event.mapped()();
  }

 private:
  static constexpr double kCalmFrom = 25;  ///< From then on only candidates misbehave.

  bool happens(const char* fault, double chance) {
    const bool does = now_ < kCalmFrom && between(0, 1) < chance * roughness_;
    tally_[fault] += does ? 1 : 0;
    return does;
  }

  std::mt19937_64 random_;
  Tally& tally_;
  double roughness_ = between(0, 2);
  double now_ = 0;
  std::multimap<double, Event> events_;
  std::int64_t serial_ = 0;
};

}  // namespace tunefarm::coordinator::simulation
