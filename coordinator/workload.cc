#include "coordinator/workload.h"

namespace tunefarm::coordinator {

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
