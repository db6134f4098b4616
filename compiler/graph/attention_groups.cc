#include <algorithm>

#include "compiler/graph/handoffs.h"
#include "compiler/ir/attention.h"
#include "compiler/ir/contraction.h"

namespace tunefarm {
namespace {

/// The groups that reduce, and that only `group` reads.
std::vector<FusedGroup*> reducing_givers(const FusedGroup& group, const Handoffs& handoffs) {
  std::vector<FusedGroup*> found;
  for (const Stage* stage : group.stages) {
    for (const std::string& name : sources_of(*stage)) {
      FusedGroup* giver = handoffs.giver(name, group);
      if (giver != nullptr && !giver->constant &&
          std::ranges::any_of(giver->stages, &Stage::reduces)) {
        found.push_back(giver);
      }
    }
  }
  return found;
}

/// Takes in the softmax and the scores, if `mix` ends an attention.
void take_attention_in(FusedGroup& mix, const Task& program, Handoffs& handoffs) {
  const auto sum = std::ranges::find_if(mix.stages, &Stage::reduces);
  if (mix.constant || sum == mix.stages.end() || !sums_products(**sum)) {
    return;
  }
  for (FusedGroup* softmax : reducing_givers(mix, handoffs)) {
    for (FusedGroup* scores : reducing_givers(*softmax, handoffs)) {
      Task whole{program.sizes, {}, {}, {}};
      for (const FusedGroup* link : {scores, softmax, &mix}) {
        std::ranges::transform(link->stages, std::back_inserter(whole.stages),
                               [](const Stage* stage) { return *stage; });
      }
      if (attention_of(whole, **sum)) {
        handoffs.join(*softmax, mix);
        handoffs.join(*scores, mix);
        return;
      }
    }
  }
}

}  // namespace

std::vector<FusedGroup> attention_groups(const Task& program, std::vector<FusedGroup> groups) {
  Handoffs handoffs(program, groups);
  for (FusedGroup& group : groups) {
    take_attention_in(group, program, handoffs);
  }
  std::erase_if(groups, [](const FusedGroup& group) { return group.stages.empty(); });
  return groups;
}

}  // namespace tunefarm
