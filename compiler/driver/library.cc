#include "compiler/driver/library.h"

#include <embedded/objects.h>

#include "compiler/codegen/codegen.h"
#include "compiler/driver/gpu_kernel.h"
#include "compiler/driver/kernel.h"
#include "compiler/driver/program.h"
#include "compiler/driver/splice.h"
#include "compiler/ir/text.h"
#include "compiler/schedule/lower.h"
#include "compiler/space/space.h"
#include "runtime/encoding.h"
#include "runtime/kernel_abi.h"
#include "support/basics.h"
#include "support/host.h"
#include "support/parallel.h"

namespace tunefarm {
namespace {

std::string kernel_symbol(std::size_t number) {
  return fmt::format("kernel_{}", number);
}

/// Defines the runtime::Image, with a placeholder for the weights.
std::string image_object(const runtime::Program& linked, std::size_t kernels) {
  const Descriptor program = memory_file(runtime::encode(linked));
  std::string source = fmt::format(R"(
      .section .rodata
    program:
      .incbin "{}"
    program_end:
      .section .lrodata, "al"
      .balign 4096
    weights:
      .zero {}
      .section .data.rel.ro, "aw"
      .balign 8
      .globl tunefarm_image
      .hidden tunefarm_image
    tunefarm_image:
      .quad program, program_end, weights, kernels
    kernels:
  )",
                                   program.path(), kPlaceholderBytes);
  for (std::size_t number = 0; number < kernels; ++number) {
    source += fmt::format(".quad {}\n", kernel_symbol(number));
  }
  return assemble(source);
}

}  // namespace

void build_library(const Module& module, const Partition& partition,
                   const std::vector<Schedule>& schedules, const Target& target,
                   const Review& review, const Sink& sink) {
  host::allow_many_files();  // The linker reads each kernel from a file in memory.
  const std::size_t tuned = partition.on_run.tasks.size();
  std::vector<Kernel> kernels(tuned + partition.on_load.tasks.size());
  std::vector<std::string> objects(target.gpu ? 0 : kernels.size());
  std::vector<runtime::cuda::Kernel> gpu_kernels(target.gpu ? kernels.size() : 0);
  in_parallel(kernels.size(), [&](std::size_t i) {
    const Task& task =
        (i < tuned ? partition.on_run.tasks[i] : partition.on_load.tasks[i - tuned]).task;
    std::optional<Schedule> schedule = i < tuned ? schedules.at(i) : default_schedule(task, target);
    while (schedule) {
      kernels[i] = build_kernel(task, *schedule, target);
      if (target.gpu) {
        gpu_kernels[i] = build_for_gpu(kernels[i], *target.gpu).kernel;
      } else {
        objects[i] = compile_kernel(kernels[i], target.instructions, kernel_symbol(i));
      }
      const std::string code = target.gpu ? runtime::encode(gpu_kernels[i]) : objects[i];
      const auto artifact = [&] {
        return target.gpu ? code
                          : link_library({code}, {.exports = abi::kArtifactSymbol,
                                                  .alias_of = kernel_symbol(i)});
      };
      schedule = review({i, task, kernels[i], code, artifact});
    }
  });
  LinkedProgram linked = lay_out_program(module, partition, kernels, target);
  linked.program.gpu_kernels = std::move(gpu_kernels);
  objects.push_back(image_object(linked.program, objects.size()));
  objects.emplace_back(embedded::objects::runtime);
  // Those of a declared routine, such as counters, last as long as the process.
  const bool may_have_variables = !module.function.body.intrinsics.empty();
  const Splice library =
      open_gap(link_library(std::move(objects), {.exports = "tunefarm_*",
                                                 .uses_system_libraries = true,
                                                 .stays_loaded = may_have_variables}),
               ".lrodata", linked.program.weight_bytes + kWeightAlignment);

  const std::string zeros(kWeightAlignment, '\0');
  std::vector<std::string_view> pieces{library.before};
  for (const std::string& name : linked.weights) {
    const std::string& bytes = module.weights.at(name);
    pieces.emplace_back(bytes);
    pieces.emplace_back(zeros.data(), round_up(std::ssize(bytes), kWeightAlignment) - bytes.size());
  }
  pieces.insert(pieces.end(), {zeros, library.after});  // Even with no weights, there is a gap.
  sink(pieces);
}

void write_listings(const Task& task, const Schedule& schedule, const Target& target,
                    const Path& stem) {
  const Kernel kernel = build_kernel(task, schedule, target);
  const Listings listings = target.gpu ? list_kernel(kernel, *target.gpu)
                                       : list_kernel(kernel, target.instructions, "kernel");
  write_file(stem.string() + ".task", to_text(task));
  write_file(stem.string() + ".schedule", to_text(schedule));
  write_file(stem.string() + ".loops", loops_text(plan_loops(task, schedule), target));
  write_file(stem.string() + ".ll", listings.llvm_ir);
  write_file(stem.string() + (target.gpu ? ".ptx" : ".s"), listings.assembly);
}

}  // namespace tunefarm
