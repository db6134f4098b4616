#include "compiler/ir/target.h"
#include "measure/referee.h"
#include "support/host.h"
#include "worker/worker.h"

namespace tunefarm {
namespace {

Role measure_role(measure::Referee& referee) {
  wire::Ready ready;
  ready.mutable_device()->set_name(host::processor());
  ready.mutable_device()->set_instruction_set(std::string(native_instruction_set().name));
  ready.mutable_device()->set_cores(host::cores());
  return {
      .program = "tunefarm-measure",
      .description =
          "Checks and times candidates for a tunefarm coordinator, on the cores that it may use.",
      .ready = ready,
      .turn = Turn::Kind::alone,
      .metrics_port = 9472,
      .duration = {"tunefarm_worker_measure_seconds", "Time to check and time one candidate."},
      .on_crash = wire::CRASHED,
      .set_up = [&](const wire::Item& item) { return referee.set_up(item.measure()); },
      .perform = [&](const wire::Item& item) { return referee.judge(item.measure()); }};
}

}  // namespace
}  // namespace tunefarm

int main(int argc, char** argv) {
  tunefarm::measure::Referee referee;
  return tunefarm::worker_main(tunefarm::measure_role(referee), argc, argv);
}
