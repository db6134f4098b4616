#include "compiler/driver/program.h"

#include "compiler/graph/memory_plan.h"
#include "support/basics.h"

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

runtime::Port port_of(const std::string& name, const Tensor& tensor) {
  // DLPack's codes for signed integers, floats and booleans.
  const std::uint8_t code = is_float(tensor.type) ? 2 : (tensor.type == Type::boolean ? 6 : 0);
  runtime::Port port{name, code, static_cast<std::uint8_t>(8 * bytes_of(tensor.type))};
  for (const Expr& extent : tensor.shape) {
    port.shape.push_back(extent.integer());
  }
  return port;
}

class Layout {
 public:
  Layout(const Graph& graph, const std::vector<Kernel>& kernels) : kernels_(kernels) {
    runtime::Program& program = result_.program;
    for (const Input& input : graph.program.inputs) {
      if (input.constant) {
        places_[input.name] = {Memory::weights, program.weight_bytes};
        result_.weights.emplace_back(input.name, program.weight_bytes);
        program.weight_bytes += round_up(most_bytes(input, {}), 64);
      } else {
        places_[input.name] = {Memory::input, std::ssize(program.inputs)};
        program.inputs.push_back(port_of(graph.input_names.at(program.inputs.size()), input));
      }
    }
    for (const std::string& output : graph.program.outputs) {
      places_[output] = {Memory::output, std::ssize(program.outputs)};
      program.outputs.push_back(port_of(graph.output_names.at(program.outputs.size()),
                                        find_stage(graph.program, output)->tensor()));
    }
    for (const Kernel& kernel : kernels) {
      Reads& reads = reads_.emplace_back();
      for (const Tensor& buffer : kernel.buffers) {
        reads.in_prepare.push_back(reads_buffer(kernel.prepare, buffer.name));
        reads.in_run.push_back(reads_buffer(kernel.run, buffer.name));
      }
    }
  }

  /// Adds a call to `calls`, and its `prepare` to `on_load`.
  void add(const TaskCall& call, std::size_t kernel, std::vector<NamedCall>& calls,
           std::vector<NamedCall>& on_load) {
    const bool prepares = kernels_[kernel].prepared_bytes > 0;
    const std::string prepared = prepares ? call.output + ".prepared" : "";
    bytes_[call.output] = most_bytes(kernels_[kernel].buffers.back(), {});
    bytes_[prepared] = kernels_[kernel].prepared_bytes;
    const auto named = [&](bool prepare, const std::vector<bool>& reads) {
      NamedCall made{static_cast<std::int64_t>(kernel), prepare, {}};
      for (std::size_t i = 0; i < call.inputs.size(); ++i) {
        made.buffers.push_back(reads[i] ? call.inputs[i] : "");
      }
      made.buffers.insert(made.buffers.end(), {prepare ? "" : call.output, prepared});
      return made;
    };
    if (prepares) {
      on_load.push_back(named(true, reads_[kernel].in_prepare));
    }
    calls.push_back(named(false, reads_[kernel].in_run));
  }

  LinkedProgram finish(const std::vector<NamedCall>& on_load,
                       const std::vector<NamedCall>& on_run) {
    runtime::Program& program = result_.program;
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
  };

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
    }
    return calls;
  }

  const std::vector<Kernel>& kernels_;
  std::vector<Reads> reads_;
  std::map<std::string, std::int64_t> bytes_;
  std::map<std::string, Location> places_{{"", Location{}}};
  LinkedProgram result_;
};

}  // namespace

LinkedProgram lay_out_program(const Graph& graph, const Extraction& extraction,
                              const std::vector<Kernel>& kernels, const Target& target) {
  Layout layout(graph, kernels);
  std::vector<NamedCall> on_load;
  std::vector<NamedCall> on_run;
  for (const TaskCall& call : extraction.on_load.calls) {
    layout.add(call, extraction.on_run.tasks.size() + call.task, on_load, on_load);
  }
  for (const TaskCall& call : extraction.on_run.calls) {
    layout.add(call, call.task, on_run, on_load);
  }
  LinkedProgram linked = layout.finish(on_load, on_run);
  linked.program.cpu_level = target.instructions.level;
  linked.program.threads = target.threads;
  return linked;
}

}  // namespace tunefarm
