#include "compiler/driver/artifact.h"

#include "compiler/codegen/codegen.h"
#include "compiler/schedule/lower.h"
#include "runtime/kernel_abi.h"

namespace tunefarm {

std::string build_artifact(const Task& task, const Schedule& schedule, const Target& target) {
  const Kernel kernel = lower(make_plan(task, schedule));
  return link_library({compile_kernel(kernel, target.instructions, abi::kArtifactSymbol)},
                      {.exports = abi::kArtifactSymbol});
}

}  // namespace tunefarm
