#include "compiler/driver/preload.h"

#include "compiler/codegen/codegen.h"
#include "compiler/ir/intrinsic.h"
#include "runtime/kernel_abi.h"
#include "support/basics.h"
#include "support/error.h"
#include "support/file.h"
#include "support/shared_library.h"

namespace tunefarm {
namespace {

/// Zeros, aligned as a kernel wants its prepared data and its workspace.
class KernelMemory {
 public:
  explicit KernelMemory(std::int64_t bytes) : lines_(ceil_div(bytes, sizeof(Line)) + 1) {}

  char* data() { return reinterpret_cast<char*>(lines_.data()); }

 private:
  struct alignas(64) Line {
    std::array<char, 64> bytes;
  };
  std::vector<Line> lines_;
};

void run_in_turn(const abi::Context* /*context*/, abi::LoopBody body, void* closure,
                 std::int64_t steps) {
  for (std::int64_t step = 0; step < steps; ++step) {
    body(closure, step, 0);
  }
}

}  // namespace

Target preloading_target(const Target& target) {
  return richest_instruction_set().runs(target.instructions)
             ? target
             : Target{native_instruction_set(), target.threads};
}

std::string compile_packing(Kernel kernel, const Target& host, const std::string& symbol) {
  kernel.run = {};
  visit(kernel.prepare, [&](const Statement& statement) {
    if (const auto* call = std::get_if<Call>(&statement); call && !call->intrinsic->runs_on(host)) {
      throw InputError("this machine cannot pack the weights, as it cannot run {}",
                       call->intrinsic->name);
    }
  });
  return compile_kernel(kernel, host.instructions, symbol);
}

std::string preload(const LinkedProgram& linked, std::vector<std::string> objects,
                    const std::vector<std::string>& symbols) {
  const runtime::Program& program = linked.program;
  if (program.on_load.empty()) {
    return "";
  }
  std::erase(objects, "");
  const Descriptor file = memory_file(link_library(std::move(objects), {.exports = "*"}));
  const SharedLibrary library(file.path());
  KernelMemory constants(program.constant_bytes);
  KernelMemory arena(program.loading_bytes);
  const auto address = [&](const runtime::Location& place) -> void* {
    switch (place.memory) {
      case runtime::Memory::weights:
        return const_cast<char*>(linked.weights.at(place.offset).data());
      case runtime::Memory::constants:
        return constants.data() + place.offset;
      default:
        return place.memory == runtime::Memory::arena ? arena.data() + place.offset : nullptr;
    }
  };
  const abi::Context context{run_in_turn, nullptr};
  for (const runtime::Step& step : program.on_load) {
    const auto& call = std::get<runtime::Call>(step.kind);
    const auto* kernel = library.find<const abi::Kernel>(symbols.at(call.kernel).c_str());
    std::vector<void*> buffers(call.buffers.size());
    std::ranges::transform(call.buffers, buffers.begin(), address);
    std::vector<std::int64_t> sizes(call.sizes.size());
    std::ranges::transform(call.sizes, sizes.begin(), &runtime::Band::low);
    KernelMemory workspace(kernel->workspace_bytes(sizes.data(), 1));
    const abi::Function function = call.prepare ? kernel->prepare : kernel->run;
    if (const int status = function(buffers.data(), sizes.data(), workspace.data(), &context)) {
      throw Error("a kernel that packs weights failed with status {}", status);
    }
  }
  return {constants.data(), static_cast<std::size_t>(program.constant_bytes)};
}

}  // namespace tunefarm
