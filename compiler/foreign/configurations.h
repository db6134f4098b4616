#pragma once

#include <random>

#include "compiler/foreign/kernel.h"

namespace tunefarm::foreign {

/// Those that meet a kernel's restrictions. It never goes through the whole product of their
/// values: parameters that no restriction ties together are solved apart, and within such a group,
/// the spans of the parameters that are still open rule most values out early. Thread-safe.
class Configurations {
 public:
  using Picks = std::vector<std::size_t>;  ///< For each parameter, the number of its value.

  /// Takes under a few seconds. Throws InputError, which names a restriction, if it finds none.
  explicit Configurations(const Kernel& kernel);

  /// Nothing if they are too many to count.
  std::optional<std::int64_t> count() const { return count_; }

  /// From 0, which it always has, to the count.
  std::optional<Picks> numbered(std::int64_t number) const;

  /// Each is as likely as the next if they were counted, and roughly so if not.
  Picks draw(std::mt19937_64& random) const;

  Configuration values_of(const Picks& picks) const;

 private:
  struct Group {
    std::vector<std::size_t> members;  ///< In the order in which they are settled.
    std::vector<Formula> restrictions = {};
    std::vector<std::uint16_t> solutions = {};  ///< The members' picks, for one after another.
    bool is_complete = false;

    std::size_t size() const { return solutions.size() / members.size(); }
    void copy(std::size_t solution, Picks& picks) const;
  };

  class Walk;

  void form_groups();
  void solve(Group& group) const;
  [[noreturn]] void blame(Group group) const;

  std::vector<Parameter> parameters_;
  std::vector<Formula> restrictions_;
  std::vector<Span> spans_;
  std::vector<Group> groups_;
  std::optional<std::int64_t> count_ = 1;
};

}  // namespace tunefarm::foreign
