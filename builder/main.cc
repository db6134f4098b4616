#include "compiler/driver/artifact.h"
#include "compiler/ir/text.h"
#include "compiler/schedule/lower.h"
#include "worker/worker.h"

namespace tunefarm {
namespace {

wire::Result build(const wire::Item& item) try {
  const wire::Build& order = item.build();
  wire::Result result = success();
  result.set_artifact(build_artifact(parse_task(order.task()), parse_schedule(order.schedule()),
                                     parse_target(order.target())));
  return result;
} catch (const InputError& error) {
  return failure(wire::ILLEGAL, error.what());
} catch (const std::exception& error) {
  return failure(wire::BUILD_FAILED, error.what());
}

Role builder_role() {
  wire::Ready ready;
  ready.set_generator(kGeneratorVersion);
  return {.program = "tunefarm-builder",
          .description = "Compiles candidate schedules for a tunefarm coordinator. Run one a core.",
          .ready = ready,
          .turn = Turn::Kind::shared,
          .metrics_port = 9471,
          .duration = {"tunefarm_worker_build_seconds", "Time to build one candidate."},
          .on_crash = wire::BUILD_FAILED,
          .set_up = {},
          .perform = build};
}

}  // namespace
}  // namespace tunefarm

int main(int argc, char** argv) {
  return tunefarm::worker_main(tunefarm::builder_role(), argc, argv);
}
