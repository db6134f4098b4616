#pragma once

#include <functional>
#include <string>
#include <vector>

#include "protocol/link.h"

namespace tunefarm {

/// Talks to a coordinator. Each call repeats its request until it is answered. It throws InputError
/// if the farm refuses the request or the key, and Error if the work fails or the farm is out of
/// reach. Not thread-safe.
class Client {
 public:
  struct Patience {
    Seconds to_connect{2};
    Seconds for_answer{60};  ///< From a farm that has been reached.
  };

  /// `while_waiting` is called many times a second during every call, and may throw to end it.
  Client(const Address& address, Patience patience, std::function<void()> while_waiting = [] {});

  /// Any request. Its answer is never a refusal.
  wire::Envelope call(const wire::Envelope& request);

  /// The devices of the measure workers that are alive.
  std::vector<wire::Device> devices();

  /// The winners of any number of tasks, for every target and device, and the times of those
  /// defaults that nothing has raced yet.
  std::vector<wire::Winner> look_up(const std::vector<std::string>& keys);

  /// For each of any number of tasks' texts, the nearest winner, which is empty if there is none.
  std::vector<wire::Winner> nearest(const std::vector<std::string>& tasks,
                                    const std::string& target);

  /// The winners of these tasks, with their texts. With no keys, of all.
  std::vector<wire::Winner> export_winners(const std::vector<std::string>& keys);

  /// The plans of the model with that key, or else of that source, or with neither, all.
  std::vector<wire::StoredPlan> plans(const std::string& model, const std::string& source);

  /// Returns how many of them the farm still had.
  std::int64_t forget(const std::vector<wire::Winner>& winners);

  /// A JSON object. `job` is a number, for the subject JOB.
  std::string view(wire::View::Subject subject, std::int64_t job = 0);

  /// Runs a job to its end, through restarts of the coordinator, and returns its last status.
  /// `on_status` sees its progress several times a second, and returns false to cancel it.
  wire::JobStatus run_job(wire::Submit job,
                          const std::function<bool(const wire::JobStatus&)>& on_status);

  /// Returns once the job is stored. It gets a random id if it has none.
  wire::JobStatus detach_job(wire::Submit job);

  /// Returns once its end is stored, or nothing if the farm does not have it in hand.
  std::optional<wire::JobStatus> cancel_job(std::int64_t id);

  /// Waits for all the verdicts. An objection is empty if there is none.
  wire::Verdicts check(wire::Check request);

 private:
  /// The answer may be a refusal only if its cause is UNKNOWN_JOB.
  wire::Envelope exchange(wire::Envelope request);

  std::string endpoints_;
  Link link_;
  Patience patience_;
  std::function<void()> while_waiting_;
  std::uint64_t requests_ = 0;
  bool reached_ = false;
};

}  // namespace tunefarm
