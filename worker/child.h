#pragma once

#include <cstdint>
#include <functional>
#include <optional>

#include "support/process.h"
#include "worker/worker.h"

namespace tunefarm {

/// The flag with which a worker starts itself as a child. A descriptor's number follows it, and
/// then that of the role's GPU, if it has one.
inline constexpr std::string_view kChildFlag = "--child";

/// The same for a child that is to run a user's kernel.
inline constexpr std::string_view kGuestFlag = "--guest";

/// The process in which a worker's items run, under time and memory limits. It is reused until an
/// item fails in it, since that item may have written anywhere.
class Child {
 public:
  /// `program` runs a worker's program. The rest is as in that worker's Role.
  Child(Command program, wire::Outcome on_crash, std::optional<Role::Gpu> gpu,
        std::string_view flag = kChildFlag);

  /// Whatever the item does, this returns its result. It calls `keep_waiting` several times a
  /// second, and gives up with nothing if that returns false.
  std::optional<wire::Result> perform(const wire::Item& item,
                                      const std::function<bool()>& keep_waiting);

 private:
  void start();
  wire::Result crashed();

  Command program_;
  wire::Outcome on_crash_;
  std::optional<Role::Gpu> gpu_;
  std::string_view flag_;
  Descriptor channel_;
  Descriptor output_;
  std::optional<Process> process_;
};

/// The child's side. It answers each item on `channel` twice, after setting up and after
/// performing, until the parent closes it.
void serve_parent(const Descriptor& channel, const Role& role);

}  // namespace tunefarm
