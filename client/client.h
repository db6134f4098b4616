#pragma once

#include <functional>
#include <string>
#include <vector>

#include "protocol/socket.h"

namespace tunefarm {

/// Talks to a coordinator. Each call repeats its request until it is answered. It throws InputError
/// if the farm refuses the request as wrong, and Error if the work fails or the farm is out of
/// reach.
class Client {
 public:
  /// `while_waiting` is called many times a second during every call, and may throw to end it.
  Client(std::string endpoint, Seconds connect_time, std::function<void()> while_waiting = [] {});

  /// The devices of the measure workers that are alive.
  std::vector<wire::Device> devices();

  /// The winners of these tasks, for every target and device.
  std::vector<wire::Winner> look_up(const std::vector<std::string>& keys);

  /// Runs a job to its end, through restarts of the coordinator, and returns its last status.
  /// `on_status` sees its progress several times a second, and returns false to cancel it.
  wire::JobStatus run_job(wire::Submit job,
                          const std::function<bool(const wire::JobStatus&)>& on_status);

 private:
  /// The answer may be a refusal only if its cause is UNKNOWN_JOB.
  wire::Envelope call(wire::Envelope request);

  std::string endpoint_;
  Socket socket_;
  Seconds connect_time_;
  std::function<void()> while_waiting_;
  std::uint64_t requests_ = 0;
  bool reached_ = false;
};

}  // namespace tunefarm
