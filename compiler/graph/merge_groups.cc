#include <algorithm>
#include <ranges>

#include "compiler/graph/handoffs.h"
#include "compiler/ir/rows.h"
#include "support/basics.h"

namespace tunefarm {
namespace {

using Stages = std::vector<const Stage*>;

constexpr std::size_t kMaxMergedStages = 24;
constexpr std::int64_t kMaxOperations = 1200;

/// The size of the largest expression that inlining all but the reductions would make.
std::int64_t inlined_operations(const Stages& stages) {
  std::map<std::string, std::int64_t> operations;
  std::int64_t most = 0;
  for (const Stage* stage : stages) {
    std::int64_t count = stage->body.nodes();
    for (const Expr& access : reads_in(stage->body)) {
      count = std::min(count + operations[access.name()], 2 * kMaxOperations);
    }
    operations[stage->name] = stage->reduces() ? 0 : count;
    most = std::max(most, count);
  }
  return most;
}

/// Whether all that follows from `source` does so point by point, so that it can be one expression.
bool is_epilogue(const Stages& stages, const Stage& source) {
  Stages following{&source};
  for (const Stage* stage : stages) {
    for (const std::string& name : sources_of(*stage)) {
      const auto read = std::ranges::find(following, name, &Stage::name);
      if (read != following.end() && !reads_pointwise(*stage, **read)) {
        return false;
      }
      if (read != following.end()) {
        following.push_back(stage);
      }
    }
  }
  return std::ranges::count_if(stages, &Stage::reduces) <= 1;
}

/// Takes in one more group that only `group` reads, if there is one that fits.
bool take_one_in(FusedGroup& group, Handoffs& handoffs) {
  for (const Stage* stage : group.stages) {
    for (const std::string& name : sources_of(*stage)) {
      FusedGroup* giver = handoffs.giver(name, group);
      if (giver == nullptr || giver->constant != group.constant ||
          (giver->looks_up() && group.looks_up())) {
        continue;
      }
      Stages both = giver->stages;
      const Stage& source = *both.back();
      both.insert(both.end(), group.stages.begin(), group.stages.end());
      if (both.size() <= kMaxMergedStages && inlined_operations(both) <= kMaxOperations &&
          (is_epilogue(both, source) || row_axes(both))) {
        handoffs.join(*giver, group);
        return true;
      }
    }
  }
  return false;
}

}  // namespace

std::vector<FusedGroup> merge_groups(const Task& program, std::vector<FusedGroup> groups) {
  // From the back, so that a whole normalisation gathers around its last stage.
  Handoffs handoffs(program, groups);
  for (FusedGroup& group : groups | std::views::reverse) {
    while (take_one_in(group, handoffs)) {
    }
  }
  std::erase_if(groups, [](const FusedGroup& group) { return group.stages.empty(); });
  return groups;
}

}  // namespace tunefarm
