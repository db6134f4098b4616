#include "compiler/driver/program.h"

#include "compiler/driver/extents.h"
#include "compiler/graph/memory_plan.h"
#include "compiler/ir/text.h"
#include "support/basics.h"
#include "support/hash.h"

namespace tunefarm {
namespace {

using runtime::Location;
using runtime::Memory;

/// A call whose buffers are still names. An empty name is a buffer that the function leaves alone.
struct NamedCall {
  std::int64_t kernel;
  bool prepare;
  std::vector<std::string> buffers;
};

runtime::Port port_of(const Port& port, const std::vector<Size>& sizes) {
  const Type type = port.tensor.type;
  runtime::Port result{port.name, dlpack_code(type), static_cast<std::uint8_t>(8 * bytes_of(type))};
  for (const Expr& extent : port.tensor.shape) {
    result.shape.push_back(extent_of(extent, sizes));
  }
  return result;
}

std::string formula_of(const Expr& extent, const Bindings& size_names) {
  return to_text(substitute(extent, size_names));
}

class Layout {
 public:
  Layout(const Module& module, const Aliases& aliases, const std::vector<Kernel>& kernels)
      : sizes_(module.entry().body.sizes), aliases_(aliases), kernels_(kernels) {
    for (const Input& input : module.entry().body.inputs) {
      if (input.constant) {
        result_.weights.push_back(input.name);
        bytes_[input.name] = most_bytes(input, {});
      }
    }
    add_interface(module);
    for (const Kernel& kernel : kernels) {
      Reads& reads = reads_.emplace_back();
      reads.packing = content_hash(to_text(kernel.prepare));
      const Accesses prepare = accesses_of(kernel.prepare);
      const Accesses run = accesses_of(kernel.run);
      for (const Tensor& buffer : kernel.buffers) {
        reads.in_prepare.push_back(prepare.reads.contains(buffer.name));
        reads.in_run.push_back(run.reads.contains(buffer.name));
      }
    }
  }

  /// Adds a call to `calls`, and its `prepare` to `on_load`. Bands that pack alike share the
  /// result.
  void add(const TaskCall& call, std::size_t number, std::vector<NamedCall>& calls,
           std::vector<NamedCall>& on_load) {
    const Kernel& kernel = kernels_[number];
    const std::string prepared =
        kernel.prepared_bytes > 0 ? call.outputs[0] + "." + reads_[number].packing : "";
    for (std::size_t i = 0; i < call.outputs.size(); ++i) {
      std::int64_t& bytes = bytes_[call.outputs[i]];
      bytes = std::max(bytes,
                       most_bytes(kernel.buffers[call.inputs.size() + i], ranges_of(kernel.sizes)));
    }
    const auto named = [&](bool prepare, const std::vector<bool>& reads) {
      NamedCall made{static_cast<std::int64_t>(number), prepare, {}};
      for (std::size_t i = 0; i < call.inputs.size(); ++i) {
        made.buffers.push_back(reads[i] ? owner_of(call.inputs[i]) : "");
      }
      for (const std::string& output : call.outputs) {
        made.buffers.push_back(prepare ? "" : output);
      }
      made.buffers.push_back(prepared);
      return made;
    };
    if (!prepared.empty() && bytes_.emplace(prepared, kernel.prepared_bytes).second) {
      on_load.push_back(named(true, reads_[number].in_prepare));
    }
    calls.push_back(named(false, reads_[number].in_run));
  }

  LinkedProgram finish(const std::vector<NamedCall>& on_load,
                       const std::vector<NamedCall>& on_run) {
    runtime::Program& program = result_.program;
    place_weights(on_run);
    keep_constants(on_load, on_run);
    program.loading_bytes = place_the_rest(on_load, Memory::loading);
    program.arena_bytes = place_the_rest(on_run, Memory::arena);
    program.on_load = resolve(on_load);
    program.on_run = resolve(on_run);
    return std::move(result_);
  }

 private:
  struct Reads {
    std::vector<bool> in_prepare;
    std::vector<bool> in_run;
    std::string packing;  ///< A hash of its `prepare`.
  };

  std::string owner_of(const std::string& tensor) const {
    const auto alias = aliases_.find(tensor);
    return alias == aliases_.end() ? tensor : alias->second;
  }

  /// An empty tensor has no name, and the empty name has its place already.
  void add_interface(const Module& module) {
    runtime::Program& program = result_.program;
    for (const auto& [name, range] : sizes_) {
      program.dimensions.push_back({module.size_names.at(name).name(), range.low, range.high,
                                    extent_of(variable(name), sizes_)});
    }
    // To the caller, a tied extent is one more dimension.
    std::vector<Size> dimensions = sizes_;
    for (const auto& [sum, name] : module.ties) {
      const Range range = range_of(sum, ranges_of(sizes_));
      dimensions.push_back({to_text(sum), range});
      program.dimensions.push_back({name, range.low, range.high, extent_of(sum, sizes_),
                                    formula_of(sum, module.size_names)});
    }
    for (Port input : module.inputs) {
      for (Expr& extent : input.tensor.shape) {
        extent = module.ties.contains(extent) ? variable(to_text(extent)) : extent;
      }
      places_.emplace(input.tensor.name, Location{Memory::input, std::ssize(program.inputs)});
      program.inputs.push_back(port_of(input, dimensions));
    }
    for (const Port& output : module.outputs) {
      places_.emplace(owner_of(output.tensor.name),
                      Location{Memory::output, std::ssize(program.outputs)});
      std::vector<runtime::Dimension>& axes =
          program.outputs.emplace_back(port_of(output, sizes_)).axes;
      for (const Expr& extent : output.tensor.shape) {
        const Range range = range_of(extent, ranges_of(sizes_));
        axes.push_back({output.axis_names.contains(axes.size())
                            ? output.axis_names.at(axes.size())
                            : formula_of(extent, module.size_names),
                        range.low, range.high});
      }
    }
    for (const IndexCheck& check : module.checks) {
      places_[check.stage] = {Memory::output,
                              std::ssize(program.outputs) + std::ssize(program.checks)};
      program.checks.push_back({check.subject, check.limit});
    }
  }

  /// Those that runs read come first, so that a GPU can drop the rest once it has packed them.
  void place_weights(const std::vector<NamedCall>& on_run) {
    std::set<std::string> kept;
    for (const NamedCall& call : on_run) {
      kept.insert(call.buffers.begin(), call.buffers.end());
    }
    std::ranges::stable_partition(result_.weights,
                                  [&](const std::string& name) { return kept.contains(name); });
    runtime::Program& program = result_.program;
    for (const std::string& name : result_.weights) {
      places_[name] = {Memory::weights, program.weight_bytes};
      program.weight_bytes += round_up(bytes_.at(name), kWeightAlignment);
      program.kept_weight_bytes =
          kept.contains(name) ? program.weight_bytes : program.kept_weight_bytes;
    }
  }

  /// What loading makes and runs read is kept, in the order that runs read it.
  void keep_constants(const std::vector<NamedCall>& on_load, const std::vector<NamedCall>& on_run) {
    std::set<std::string> loaded;
    for (const NamedCall& call : on_load) {
      loaded.insert(call.buffers.begin(), call.buffers.end());
    }
    std::int64_t& top = result_.program.constant_bytes;
    for (const NamedCall& call : on_run) {
      for (const std::string& name : call.buffers) {
        if (loaded.contains(name) &&
            places_.emplace(name, Location{Memory::constants, top}).second) {
          top += round_up(bytes_.at(name), 64);
        }
      }
    }
  }

  /// Lets the tensors that have no place yet share `memory`, and returns its size.
  std::int64_t place_the_rest(const std::vector<NamedCall>& calls, Memory memory) {
    std::map<std::string, std::size_t> numbers;
    std::vector<Lifetime> lifetimes;
    for (std::size_t step = 0; step < calls.size(); ++step) {
      for (const std::string& name : calls[step].buffers) {
        if (places_.contains(name)) {
          continue;
        }
        if (numbers.emplace(name, lifetimes.size()).second) {
          lifetimes.push_back({bytes_.at(name), step, step});
        }
        lifetimes[numbers.at(name)].last = step;
      }
    }
    const MemoryPlan plan = plan_memory(lifetimes);
    for (const auto& [name, number] : numbers) {
      places_[name] = {memory, plan.offsets[number]};
    }
    return plan.bytes;
  }

  std::vector<runtime::Call> resolve(const std::vector<NamedCall>& named) const {
    std::vector<runtime::Call> calls;
    for (const NamedCall& call : named) {
      calls.push_back({call.kernel, call.prepare});
      for (const std::string& name : call.buffers) {
        calls.back().buffers.push_back(places_.at(name));
      }
      for (const auto& [name, range] : kernels_[call.kernel].sizes) {
        calls.back().sizes.push_back({number_of(name, sizes_), range.low, range.high});
      }
    }
    return calls;
  }

  const std::vector<Size>& sizes_;
  const Aliases& aliases_;
  const std::vector<Kernel>& kernels_;
  std::vector<Reads> reads_;
  std::map<std::string, std::int64_t> bytes_;
  std::map<std::string, Location> places_{{"", Location{}}};
  LinkedProgram result_;
};

}  // namespace

LinkedProgram lay_out_program(const Module& module, const Partition& partition,
                              const std::vector<Kernel>& kernels, const Target& target) {
  Layout layout(module, partition.aliases, kernels);
  std::vector<NamedCall> on_load;
  std::vector<NamedCall> on_run;
  for (const TaskCall& call : partition.on_load.calls) {
    layout.add(call, partition.on_run.tasks.size() + call.bands[0], on_load, on_load);
  }
  for (const TaskCall& call : partition.on_run.calls) {
    for (const std::size_t band : call.bands) {
      layout.add(call, band, on_run, on_load);
    }
  }
  LinkedProgram linked = layout.finish(on_load, on_run);
  for (const ExtractedTask& extracted : partition.on_run.tasks) {
    const Task& task = extracted.task;
    linked.program.tasks.push_back(
        {extracted.key, to_text(Task{task.sizes, task.inputs, task.stages, task.outputs})});
  }
  linked.program.cpu_level = target.instructions.level;
  linked.program.needs_vnni = target.instructions.vnni;
  linked.program.needs_bf16 = target.instructions.bf16;
  linked.program.gpu_level = target.gpu ? target.gpu->level : 0;
  linked.program.threads = target.threads;
  return linked;
}

}  // namespace tunefarm
