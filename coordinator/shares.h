#pragma once

#include <map>
#include <string>
#include <vector>

#include "coordinator/workload.h"

namespace tunefarm::coordinator {

/// Divides one device's time, or the builders', among jobs.
///
/// It goes to owners in proportion to the weight of their heaviest job, so more jobs get an owner
/// no more time. An owner's part goes to its jobs in proportion to their weights. Time that a job
/// cannot use goes to the others, and it can save up only a few seconds of that.
class Shares {
 public:
  void join(Handle job, const std::string& owner, double weight);
  void leave(Handle job);

  std::size_t size() const { return accounts_.size(); }

  /// Of the jobs that have work, which must be some, the one that is furthest behind its share.
  Handle pick(const std::vector<Handle>& waiting);

  /// `time` is negative to take back too high an estimate.
  void charge(Handle job, Seconds time);

  /// The job's share over the largest.
  double standing(Handle job) const { return accounts_.at(job).rate / largest_rate_; }

 private:
  struct Account {
    std::string owner;
    double weight = 1;
    double rate = 1;
    double served = 0;  ///< Seconds, over its rate.
  };

  void set_rates();

  std::map<Handle, Account> accounts_;
  double largest_rate_ = 1;
  double front_ = 0;  ///< How far the jobs that have had work all along are served.
};

}  // namespace tunefarm::coordinator
