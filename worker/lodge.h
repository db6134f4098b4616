#pragma once

#include <list>

#include "protocol/blobs.h"
#include "worker/child.h"

namespace tunefarm {

/// Where a worker's items run. Those of tensor tasks share one child. A user's kernel gets another
/// to itself, so that it can neither spoil their checks nor see another user's data.
///
/// It keeps the blobs of the latest items, so that each comes from the farm once.
class Lodge {
 public:
  /// As for a Child.
  Lodge(const Command& program, const Role& role)
      : program_(program), role_(role), child_(program, role.on_crash, role.gpu) {}

  /// Fetches the item's blobs. Returns the item's result if that fails.
  std::optional<wire::Result> provide_for(const wire::Item& item, const FarmCall& farm);

  /// As for a Child, after that. Any outputs go to the farm.
  std::optional<wire::Result> perform(const wire::Item& item, const FarmCall& farm,
                                      const std::function<bool()>& keep_waiting);

  /// Lets go of a guest and of blobs that have long been idle.
  void tidy();

 private:
  wire::Item with_blobs(wire::Item item) const;
  std::optional<wire::Result> perform_for_guest(const wire::Item& item,
                                                const std::function<bool()>& keep_waiting);

  Command program_;
  const Role& role_;
  Child child_;
  std::optional<Child> guest_;
  std::string guest_key_;
  std::list<wire::Blob> blobs_;  ///< The latest first.
  Clock::time_point used_at_;
};

}  // namespace tunefarm
