#include "coordinator/workload.h"

#include "compiler/foreign/kernel.h"
#include "compiler/ir/intrinsic.h"

namespace tunefarm::coordinator {

bool holds_code(const std::string& text) {
  return foreign::is_kernel(text) || declares_intrinsics(text);
}

wire::Rehearsal rehearsal_of(const ModelCalls& model) {
  wire::Rehearsal order;
  order.set_arena_bytes(model.arena_bytes);
  for (const auto& [task, offsets] : model.calls) {
    wire::Rehearsal::Call& call = *order.add_calls();
    call.set_task(static_cast<int>(task));
    call.mutable_offsets()->Add(offsets.begin(), offsets.end());
  }
  return order;
}

}  // namespace tunefarm::coordinator
