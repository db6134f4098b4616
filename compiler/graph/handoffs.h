#pragma once

#include <map>
#include <set>

#include "compiler/graph/fusion.h"

namespace tunefarm {

/// The tensors that pass from one group to just one other, across which the two could be joined.
/// The groups must stay where they are while it lives.
class Handoffs {
 public:
  Handoffs(const Task& program, std::vector<FusedGroup>& groups)
      : readers_(readers_of(program)), outputs_(program.outputs.begin(), program.outputs.end()) {
    for (FusedGroup& group : groups) {
      ended_by_.emplace(group.stages.back()->name, &group);
    }
  }

  /// The group whose result is `tensor`, if only `reader` needs that. Otherwise null.
  FusedGroup* giver(const std::string& tensor, const FusedGroup& reader) const {
    const auto found = ended_by_.find(tensor);
    return found != ended_by_.end() && !outputs_.contains(tensor) &&
                   reader.holds(readers_.at(tensor))
               ? found->second
               : nullptr;
  }

  /// Moves the stages of `giver` to the front of `reader`, and leaves it empty.
  void join(FusedGroup& giver, FusedGroup& reader) {
    ended_by_.erase(giver.stages.back()->name);
    reader.stages.insert(reader.stages.begin(), giver.stages.begin(), giver.stages.end());
    giver.stages.clear();
  }

 private:
  std::map<std::string, std::vector<std::string>> readers_;
  std::set<std::string> outputs_;
  std::map<std::string, FusedGroup*> ended_by_;
};

}  // namespace tunefarm
