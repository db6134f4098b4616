#pragma once

#include <memory>
#include <string>

#include "support/basics.h"

namespace tunefarm {

/// A service's Prometheus metrics, served at /metrics until the process ends. Thread-safe.
class Metrics {
 public:
  /// A metric with at most one label, whose values must come from a small, fixed set.
  struct Name {
    const char* name;
    const char* help;
    const char* label = nullptr;
  };

  /// `address` is HOST:PORT, or "off". If it is empty, this serves on 127.0.0.1 at `usual_port`, or
  /// at a free port if that one is taken. Logs where it serves. Throws InputError.
  Metrics(const std::string& address, int usual_port);
  ~Metrics();

  void count(const Name& counter, const std::string& label, double amount = 1);
  void set(const Name& gauge, const std::string& label, double value);
  void observe(const Name& histogram, Seconds duration);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tunefarm
