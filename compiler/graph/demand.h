#pragma once

#include <set>

#include "compiler/graph/module.h"
#include "compiler/graph/partition.h"

namespace tunefarm {

/// Which of a run's calls its script needs, and when.
///
/// A call is made just before the first action that needs its result. It leaves a loop whose rounds
/// cannot change it, and a branch if anything outside needs it too. That is always safe, since a
/// task stays within its tensors at any sizes.
class Demand {
 public:
  /// Numbers of calls, in an order that they can run in.
  using Calls = std::set<std::size_t>;

  /// Both must outlive this.
  Demand(const Module& module, const Partition& partition);

  /// The tensor whose memory this one is.
  std::string owner_of(std::string tensor) const;

  /// The calls that these tensors need, but for those that are `done`.
  Calls calls_for(std::vector<std::string> tensors, const Calls& done) const;

  /// Those to make just before `action`.
  Calls calls_before(const Action& action, const Calls& done) const;

  /// What the outputs and the last checks read.
  std::vector<std::string> results() const;

 private:
  /// Those that `script` needs, and that nothing in it changes.
  Calls steady_calls(const Script& script, const Calls& done) const;

  const Module& module_;
  const Phase& run_;
  Aliases aliases_;  ///< With the views.
  std::map<std::string, std::size_t> writers_;
};

}  // namespace tunefarm
