#include "compiler/driver/library.h"

#include <embedded/aarch64_objects.h>
#include <embedded/objects.h>

#include <list>

#include "compiler/codegen/codegen.h"
#include "compiler/driver/gpu_kernel.h"
#include "compiler/driver/kernel.h"
#include "compiler/driver/preload.h"
#include "compiler/driver/program.h"
#include "compiler/driver/splice.h"
#include "compiler/driver/weight_store.h"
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

/// A variant's code. Its kernels are those of a run, and then those of loading.
struct BuiltVariant {
  LinkedProgram linked;
  std::vector<std::string> symbols;  ///< A GPU has none of these two.
  std::vector<std::string> objects;
  std::string constants = {};  ///< If it has been preloaded.
};

/// Runs its loading, and drops the kernels that only loading calls.
void preload_variant(const Variant& variant, const std::vector<Kernel>& kernels,
                     BuiltVariant& built) {
  const std::size_t tuned = variant.schedules.size();
  const Target host = preloading_target(variant.target);
  std::vector<std::string> objects = built.objects;
  in_parallel(host.name() == variant.target.name() ? 0 : tuned, [&](std::size_t i) {
    objects[i] =
        kernels[i].prepared_bytes > 0 ? compile_packing(kernels[i], host, built.symbols[i]) : "";
  });
  built.constants = preload(built.linked, std::move(objects), built.symbols);
  built.symbols.resize(tuned);
  built.objects.resize(tuned);
}

BuiltVariant build_variant(const Module& module, const Variant& variant, std::size_t number,
                           bool maps_weights) {
  const Partition& partition = variant.partition;
  const Target loader = maps_weights ? preloading_target(variant.target) : variant.target;
  const std::size_t tuned = partition.on_run.tasks.size();
  std::vector<Kernel> kernels(tuned + partition.on_load.tasks.size());
  std::vector<std::string> objects(loader.gpu ? 0 : kernels.size());
  std::vector<std::string> symbols(objects.size());
  std::vector<runtime::cuda::Kernel> gpu_kernels(loader.gpu ? kernels.size() : 0);
  in_parallel(kernels.size(), [&](std::size_t i) {
    const Task& task =
        (i < tuned ? partition.on_run.tasks[i] : partition.on_load.tasks[i - tuned]).task;
    const Target& target = i < tuned ? variant.target : loader;
    std::optional<Schedule> schedule =
        i < tuned ? variant.schedules.at(i) : default_schedule(task, target);
    while (schedule) {
      kernels[i] = build_kernel(task, *schedule, target);
      if (target.gpu) {
        gpu_kernels[i] = build_for_gpu(kernels[i], *target.gpu).kernel;
      } else {
        symbols[i] = fmt::format("kernel_{}{}", i, number > 0 ? fmt::format("_{}", number) : "");
        objects[i] = compile_kernel(kernels[i], target.instructions, symbols[i]);
      }
      const std::string code = target.gpu ? runtime::encode(gpu_kernels[i]) : objects[i];
      const auto artifact = [&] {
        return target.gpu ? code
                          : link_library({code},
                                         {.exports = abi::kArtifactSymbol, .alias_of = symbols[i]});
      };
      schedule = variant.review({i, task, kernels[i], code, artifact});
    }
  });
  BuiltVariant built{lay_out_program(module, partition, kernels, variant.target),
                     std::move(symbols), std::move(objects)};
  built.linked.program.gpu_kernels = std::move(gpu_kernels);
  if (maps_weights) {
    preload_variant(variant, kernels, built);
  }
  return built;
}

/// Defines a runtime::Image for each variant, with a placeholder for the weights.
std::string images_object(const std::list<BuiltVariant>& variants, Architecture architecture) {
  std::vector<Descriptor> files;
  std::string programs;
  std::string images;
  std::string tables;
  for (const BuiltVariant& variant : variants) {
    const std::size_t number = files.size();
    files.push_back(memory_file(runtime::encode(variant.linked.program)));
    programs += fmt::format("program_{0}:\n.incbin \"{1}\"\nprogram_end_{0}:\n", number,
                            files.back().path());
    images += fmt::format(".quad program_{0}, program_end_{0}, weights, kernels_{0}\n", number);
    tables += fmt::format("kernels_{}:\n", number);
    for (const std::string& symbol : variant.symbols) {
      tables += fmt::format(".quad {}\n", symbol);
    }
  }
  const std::string source =
      fmt::format(R"(
      .section .rodata
      {}
      .section .lrodata, "{}"
      .balign {}
    weights:
      .zero {}
      .section .data.rel.ro, "aw"
      .balign 8
      .globl tunefarm_images, tunefarm_image_count
      .hidden tunefarm_images, tunefarm_image_count
    tunefarm_image_count:
      .quad {}
    tunefarm_images:
      {}
      {})",
                  programs, architecture == Architecture::x86_64 ? "al" : "a",
                  architecture == Architecture::x86_64 ? 4 << 10 : 64 << 10,  // The largest page.
                  kPlaceholderBytes, variants.size(), images, tables);
  return assemble(source, architecture);
}

/// The weights' placeholder is the last thing that it loads.
std::string link_with_runtime(std::vector<std::string> objects, Architecture architecture,
                              bool stays_loaded) {
  const bool is_cross = architecture != runtime::kOwnArchitecture;
  if (is_cross) {
    for (const std::string_view file : embedded::aarch64_objects::all()) {
      objects.emplace_back(file);
    }
    objects.emplace_back("SECTIONS { .lrodata : { *(.lrodata) } } INSERT AFTER .bss;");
  } else {
    objects.emplace_back(embedded::objects::runtime);
  }
  return link_library(std::move(objects),
                      {.exports = "tunefarm_*",
                       .imports = is_cross ? Imports::named : Imports::any_glibc,
                       .stays_loaded = stays_loaded});
}

}  // namespace

void build_library(const Module& module, std::vector<Variant> variants, bool maps_weights,
                   const Sink& sink) {
  const Architecture architecture = variants.at(0).target.instructions.architecture;
  if (architecture == Architecture::aarch64 && embedded::aarch64_objects::aarch64.empty()) {
    throw InputError(
        "this tunefarm was built without the runtime of an aarch64 library\n"
        "  install Debian's libstdc++-12-dev-arm64-cross, and configure and build it again");
  }
  host::allow_many_files();  // The linker reads each kernel from a file in memory.
  // A load takes the first that its CPU runs.
  std::ranges::sort(variants, std::greater(), [](const Variant& variant) {
    return std::pair(variant.target.instructions.level, variant.target.instructions.extension);
  });
  std::list<BuiltVariant> all;
  WeightStore store;
  for (const Variant& variant : variants) {
    BuiltVariant& built =
        all.emplace_back(build_variant(module, variant, all.size(), maps_weights));
    maps_weights ? store.take_loaded(built.constants, built.linked)
                 : store.take_weights(built.linked);
  }
  std::vector<std::string> objects;
  for (BuiltVariant& built : all) {
    built.linked.program.weight_bytes = store.bytes();
    std::ranges::move(built.objects, std::back_inserter(objects));
  }
  objects.push_back(images_object(all, architecture));
  // Those of a declared routine, such as counters, last as long as the process.
  const bool may_have_variables = !module.function.body.intrinsics.empty();
  const Splice library =
      open_gap(link_with_runtime(std::move(objects), architecture, may_have_variables), ".lrodata",
               store.bytes() + kWeightAlignment);

  const std::string zeros(kWeightAlignment, '\0');
  std::vector<std::string_view> pieces{library.before};
  std::ranges::copy(store.pieces(), std::back_inserter(pieces));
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
