#include "compiler/codegen/clang.h"
#include "compiler/driver/artifact.h"
#include "compiler/driver/assembler.h"
#include "compiler/foreign/build.h"
#include "compiler/ir/text.h"
#include "compiler/schedule/lower.h"
#include "worker/worker.h"

namespace tunefarm {
namespace {

/// A thread that spills more than this does so in its main loop, and will not win.
constexpr std::int64_t kMostSpillBytes = 128;

/// A configuration is no schedule, so what its compiler refuses is not `illegal`.
wire::Result build_guest(const wire::Item& item) try {
  const foreign::Kernel kernel = foreign::parse_kernel(item.build().task());
  const foreign::Configuration configuration = parse_configuration(kernel, item.build().schedule());
  const Target target = parse_target(item.build().target());
  foreign::Blobs blobs;
  for (const wire::Blob& blob : item.blobs()) {
    blobs.emplace(blob.name(), blob.bytes());
  }
  wire::Result result = success();
  result.set_artifact(target.gpu
                          ? build_for_gpu(kernel, configuration, *target.gpu)
                          : build_for_cpu(kernel, configuration, target.instructions, blobs));
  return result;
} catch (const std::exception& error) {
  return failure(wire::BUILD_FAILED, error.what());
}

wire::Result build(const wire::Item& item) try {
  const wire::Build& order = item.build();
  if (foreign::is_kernel(order.task())) {
    return build_guest(item);
  }
  Artifact artifact = build_artifact(parse_task(order.task()), parse_schedule(order.schedule()),
                                     parse_target(order.target()), KernelUse::trial);
  const Resources needs = artifact.resources.value_or(Resources{});
  wire::Result result = success();
  if (needs.spill_bytes > kMostSpillBytes && !order.essential()) {
    result = failure(wire::ILLEGAL, fmt::format("each thread spills {} bytes, and the limit is {}",
                                                *needs.spill_bytes, kMostSpillBytes));
  } else {
    result.set_artifact(std::move(artifact.bytes));
  }
  if (artifact.resources) {
    result.mutable_resources()->set_shared_bytes(needs.shared_bytes);
    result.mutable_resources()->set_registers(needs.registers.value_or(0));
    result.mutable_resources()->set_spill_bytes(needs.spill_bytes.value_or(0));
  }
  return result;
} catch (const InputError& error) {
  return failure(wire::ILLEGAL, error.what());
} catch (const std::exception& error) {
  return failure(wire::BUILD_FAILED, error.what());
}

wire::Ready offer() {
  wire::Ready ready;
  ready.set_generator(kGeneratorVersion);
  ready.set_takes_declarations(find_clang().has_value());
  return ready;
}

std::vector<Path> tools() {
  std::vector<Path> found;
  for (const auto find : {find_clang, find_assembler, foreign::find_nvrtc}) {
    try {
      if (const std::optional<Path> tool = find()) {
        found.push_back(*tool);
        if (find == foreign::find_nvrtc) {  // It loads more from its own folder.
          found.insert(found.end(), {tool->parent_path(), foreign::headers_beside(*tool)});
        }
      }
    } catch (const InputError&) {  // NOLINT(bugprone-empty-catch): a build that needs it says so.
    }
  }
  return found;
}

Role builder_role() {
  return {.name = "builder",
          .description = "Compiles candidate schedules for a tunefarm coordinator. Run one a core.",
          .offer = offer,
          .sandbox = Sandbox::compiler,
          .turn = Turn::Kind::shared,
          .metrics_port = 9471,
          .duration = {"tunefarm_worker_build_seconds", "Time to build one candidate."},
          .on_crash = wire::BUILD_FAILED,
          .set_up = {},
          .perform = build,
          .move_in = tools};
}

}  // namespace
}  // namespace tunefarm

int main(int argc, char** argv) {
  return tunefarm::worker_main(tunefarm::builder_role(), argc, argv);
}
