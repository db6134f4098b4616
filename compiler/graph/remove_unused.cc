#include <ranges>

#include "compiler/graph/rewrites.h"

namespace tunefarm {

Task remove_unused(Task program) {
  std::set<std::string> used(program.outputs.begin(), program.outputs.end());
  for (const Stage& stage : program.stages | std::views::reverse) {
    if (used.contains(stage.name)) {
      const std::vector<std::string> sources = sources_of(stage);
      used.insert(sources.begin(), sources.end());
    }
  }
  std::erase_if(program.stages, [&](const Stage& stage) { return !used.contains(stage.name); });
  return program;
}

}  // namespace tunefarm
