#include "compiler/driver/program.h"

#include "compiler/driver/extents.h"
#include "compiler/driver/interface.h"
#include "compiler/graph/demand.h"
#include "compiler/ir/affine.h"
#include "compiler/ir/text.h"
#include "support/basics.h"
#include "support/hash.h"

namespace tunefarm {
namespace {

using runtime::Memory;
using runtime::Steps;

/// Writes a model's script and calls as the steps of its program.
class StepsWriter {
 public:
  StepsWriter(const Module& module, const Partition& partition, const std::vector<Kernel>& kernels,
              runtime::Program& program)
      : module_(module),
        partition_(partition),
        kernels_(kernels),
        program_(program),
        sizes_(module.function.body.sizes),
        usual_(usual_ranges(sizes_)),
        demand_(module, partition) {
    for (const Input& input : module.function.body.inputs) {
      if (input.constant) {
        places_.fix(input.name, {Memory::weights, std::ssize(weights_)});
        weights_.emplace_back(module.weights.at(input.name));
      } else {
        declare(input.name, input);
      }
    }
    for (const Port& input : module.inputs) {
      places_.fix(input.tensor.name, {Memory::input, &input - module.inputs.data()});
    }
    for (const Port& output : module.outputs) {
      const std::int64_t number = &output - module.outputs.data();
      places_.fix(demand_.owner_of(output.tensor.name), {Memory::output, number});
      if (program.outputs[number].is_computed) {
        unopened_.emplace(demand_.owner_of(output.tensor.name), number);
      } else {
        program.on_run.push_back({runtime::Open{number}});
      }
    }
    for (const Kernel& kernel : kernels) {
      reads_.push_back({accesses_of(kernel.prepare).reads, accesses_of(kernel.run).reads,
                        content_hash(to_text(kernel.prepare))});
    }
  }

  /// Returns the weights, which the steps name by their indices.
  std::vector<std::string_view> write() {
    for (const TaskCall& call : partition_.on_load.calls) {
      add_call(call, partition_.on_run.tasks.size() + call.bands[0], program_.on_load);
    }
    Scope all;
    add(module_.script, all, program_.on_run);
    add(demand_.calls_for(demand_.results(), all.done), all, program_.on_run);
    for (const auto& [owner, output] : unopened_) {
      program_.on_run.push_back({runtime::Open{output}});
    }
    for (const action::CheckIndex& check : module_.checks) {
      add(check, all, program_.on_run);
    }
    places_.settle(program_);
    return weights_;
  }

 private:
  struct Reads {
    std::set<std::string> in_prepare;
    std::set<std::string> in_run;
    std::string packing;  ///< A hash of its `prepare`.
  };

  /// What is sure to have happened by some step.
  struct Scope {
    Demand::Calls done;
    std::set<std::pair<std::string, Expr>> reserved = {};  ///< Since the last action.
  };

  runtime::Extent extent(const Expr& formula) const {
    return extent_of(simplify(formula, {}), sizes_);
  }
  runtime::Location place(const std::string& tensor) {
    return places_.of(demand_.owner_of(tensor));
  }

  void declare(const std::string& name, const Tensor& like) {
    places_.add_tensor(name, most_bytes(like, usual_),
                       simplify(bytes_of(like), {}).constant().has_value());
  }

  /// Adds its `prepare` to loading. Bands that pack alike share the result.
  void add_call(const TaskCall& call, std::size_t number, Steps& steps) {
    const Kernel& kernel = kernels_[number];
    const std::string prepared =
        kernel.prepared_bytes > 0 ? call.outputs[0] + "." + reads_[number].packing : "";
    const auto step = [&](bool prepares, const std::set<std::string>& reads) {
      runtime::Call made{static_cast<std::int64_t>(number), prepares};
      for (std::size_t i = 0; i < call.inputs.size(); ++i) {
        made.buffers.push_back(place(reads.contains(kernel.buffers[i].name) ? call.inputs[i] : ""));
      }
      for (const std::string& output : call.outputs) {
        declare(output, kernel.buffers[made.buffers.size()]);
        made.buffers.push_back(place(prepares ? "" : output));
      }
      made.buffers.push_back(places_.of(prepared));
      for (const Size& size : kernel.sizes) {
        made.sizes.push_back({number_of(size.name, sizes_), size.range.low, size.range.high});
      }
      return runtime::Step{made};
    };
    if (!prepared.empty() && prepared_.insert(prepared).second) {
      places_.add_tensor(prepared, kernel.prepared_bytes, true);
      program_.on_load.push_back(step(true, reads_[number].in_prepare));
    }
    steps.push_back(step(false, reads_[number].in_run));
  }

  void add(const Demand::Calls& calls, Scope& scope, Steps& steps) {
    for (const std::size_t number : calls) {
      const TaskCall& call = partition_.on_run.calls[number];
      std::vector<std::string> tensors = call.inputs;
      for (const std::string& output : call.outputs) {
        tensors.push_back(output);
        if (const auto port = unopened_.extract(output)) {
          steps.push_back({runtime::Open{port.mapped()}});
        }
      }
      for (std::size_t i = 0; i < tensors.size(); ++i) {
        const Expr bytes = simplify(bytes_of(kernels_[call.bands[0]].buffers[i]), {});
        if (!bytes.constant() &&
            scope.reserved.emplace(demand_.owner_of(tensors[i]), bytes).second) {
          steps.push_back({runtime::Reserve{place(tensors[i]), extent(bytes)}});
        }
      }
      for (const std::size_t band : call.bands) {
        add_call(call, band, steps);
      }
      scope.done.insert(number);
    }
  }

  void add(const Script& script, Scope& scope, Steps& steps) {
    for (const Action& action : script) {
      add(demand_.calls_before(action, scope.done), scope, steps);
      std::visit([&](const auto& kind) { add(kind, scope, steps); }, action.kind);
      scope.reserved.clear();
    }
  }

  Steps steps_within(const Script& script, const Scope& outside) {
    Scope scope{outside.done};
    Steps steps;
    add(script, scope, steps);
    return steps;
  }

  void add(const action::Read& read, const Scope& /*scope*/, Steps& steps) {
    steps.push_back({runtime::ReadSize{number_of(read.size, sizes_), place(read.stage)}});
  }

  void add(const action::Draw& draw, const Scope& /*scope*/, Steps& steps) {
    steps.push_back({runtime::Draw{number_of(draw.size, sizes_), draw.is_seeded}});
  }

  void add(const action::Assign& assign, const Scope& /*scope*/, Steps& steps) {
    for (const auto& [to, source, offset] : assign.copies) {
      steps.push_back(
          {runtime::Copy{place(to), place(source.name), extent(offset * bytes_of(source.type)),
                         extent(bytes_of(source))}});
    }
    runtime::SetSizes step;
    for (const auto& [size, value] : assign.sizes) {
      step.sizes.push_back(number_of(size, sizes_));
      step.values.push_back(extent(value));
    }
    steps.push_back({std::move(step)});
  }

  static void add(const action::View& /*view*/, const Scope& /*scope*/, Steps& /*steps*/) {}

  void add(const action::Extend& extend, const Scope& /*scope*/, Steps& steps) {
    const Cache& cache = module_.outputs[extend.output].cache.value();
    const std::vector<Expr>& shape = extend.fresh.shape;
    const auto axis = shape.begin() + static_cast<std::ptrdiff_t>(cache.axis);
    const Expr step = product_of({axis + 1, shape.end()}) * bytes_of(extend.fresh.type);
    steps.push_back({runtime::Extend{
        static_cast<std::int64_t>(extend.output), place(extend.fresh.name),
        extent(product_of({shape.begin(), axis})),
        extent(module_.inputs[cache.past].tensor.shape[cache.axis] * step), extent(*axis * step)}});
  }

  void add(const action::Require& require, const Scope& /*scope*/, Steps& steps) {
    steps.push_back({runtime::Require{extent(require.left), extent(require.right),
                                      require.complaint, require.tells_values}});
  }

  void add(const action::CheckIndex& check, const Scope& /*scope*/, Steps& steps) {
    steps.push_back({runtime::CheckIndex{place(check.stage), check.subject, check.limit}});
  }

  void add(const action::Branch& branch, const Scope& scope, Steps& steps) {
    steps.push_back({runtime::Branch{extent(branch.condition), steps_within(branch.then, scope),
                                     steps_within(branch.otherwise, scope)}});
  }

  void add(const action::Repeat& repeat, const Scope& scope, Steps& steps) {
    steps.push_back({runtime::Repeat{extent(repeat.condition), steps_within(repeat.body, scope),
                                     repeat.subject}});
  }

  const Module& module_;
  const Partition& partition_;
  const std::vector<Kernel>& kernels_;
  runtime::Program& program_;
  const std::vector<Size>& sizes_;
  Ranges usual_;
  Demand demand_;
  TensorPlaces places_;
  std::vector<std::string_view> weights_;
  std::vector<Reads> reads_;
  std::set<std::string> prepared_;
  std::multimap<std::string, std::int64_t> unopened_;  ///< Outputs of computed shapes, by owner.
};

}  // namespace

LinkedProgram lay_out_program(const Module& module, const Partition& partition,
                              const std::vector<Kernel>& kernels, const Target& target) {
  LinkedProgram linked;
  describe_interface(module, linked.program);
  linked.weights = StepsWriter(module, partition, kernels, linked.program).write();
  for (const ExtractedTask& extracted : partition.on_run.tasks) {
    const Task& task = extracted.task;
    linked.program.tasks.push_back(
        {extracted.key, to_text(Task{task.sizes, task.inputs, task.stages, task.outputs})});
  }
  linked.program.target = target.name();
  linked.program.cpu = target.instructions;
  linked.program.gpu_level = target.gpu ? target.gpu->level : 0;
  linked.program.threads = target.threads;
  return linked;
}

}  // namespace tunefarm
