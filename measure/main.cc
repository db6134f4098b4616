#include "compiler/ir/target.h"
#include "measure/referee.h"
#include "runtime/cuda/driver.h"
#include "support/host.h"
#include "worker/worker.h"

namespace tunefarm {
namespace {

Role measure_role(const std::string& device, const std::string& target, int cores,
                  std::optional<int> gpu) {
  wire::Ready ready;
  ready.mutable_device()->set_name(device);
  ready.mutable_device()->set_instruction_set(target);
  ready.mutable_device()->set_cores(cores);
  const auto referee = std::make_shared<measure::Referee>(gpu);
  return {.program = "tunefarm-measure",
          .description =
              "Checks and times candidates for a tunefarm coordinator, on its cores or one GPU.",
          .ready = ready,
          .turn = Turn::Kind::alone,
          .metrics_port = 9472,
          .duration = {"tunefarm_worker_measure_seconds", "Time to check and time one candidate."},
          .on_crash = wire::CRASHED,
          .set_up = [=](const wire::Item& item) { return referee->set_up(item.measure()); },
          .perform = [=](const wire::Item& item) { return referee->judge(item.measure()); }};
}

Role cpu_role() {
  return measure_role(host::processor(), std::string(native_instruction_set().name), host::cores(),
                      std::nullopt);
}

Role gpu_role(int ordinal) try {
  const runtime::cuda::Device device = runtime::cuda::device(ordinal);
  Role role = measure_role(
      device.name, gpu_for(device.name, device.level, device.shared_bytes).name(), 1, ordinal);
  role.gpu = {ordinal, device.bus_id, device.driver};
  return role;
} catch (const runtime::cuda::NoGpu& error) {
  throw InputError("--gpu {}: {}", ordinal, error.what());
}

}  // namespace
}  // namespace tunefarm

int main(int argc, char** argv) {
  return tunefarm::worker_main(tunefarm::cpu_role(), argc, argv, tunefarm::gpu_role);
}
