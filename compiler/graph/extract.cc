#include "compiler/graph/extract.h"

#include <ranges>

#include "compiler/graph/fusion.h"
#include "compiler/graph/rewrites.h"
#include "compiler/ir/affine.h"
#include "compiler/ir/text.h"
#include "support/text.h"

namespace tunefarm {
namespace {

/// Turns groups into tasks whose names depend on nothing outside the group.
class Extractor {
 public:
  explicit Extractor(const Task& program) : program_(program), constants_(constants_of(program)) {
    for (const Input& input : program.inputs) {
      tensors_.emplace(input.name, input);
    }
    for (const Stage& stage : program.stages) {
      tensors_.emplace(stage.name, stage.tensor());
    }
    for (const std::string& output : program.outputs) {
      constants_.erase(output);
    }
  }

  void add(const FusedGroup& group, Phase& phase) {
    TaskCall call{0, {}, group.stages.back()->name};
    Task task = canonical_task(group, call.inputs);
    std::string key = key_of(task);
    const auto [known, is_new] = numbers_[&phase].emplace(key, phase.tasks.size());
    if (is_new) {
      phase.tasks.push_back({std::move(task), std::move(key)});
    }
    call.task = known->second;
    ++phase.tasks[call.task].uses;
    phase.calls.push_back(std::move(call));
  }

 private:
  Task canonical_task(const FusedGroup& group, std::vector<std::string>& arguments) const {
    Task task{program_.sizes, {}, {}, {}};
    std::map<std::string, std::string> names;
    const auto rename = [&](const std::string& original, const std::string& role) {
      std::string name = role;
      for (int serial = 2; find_tensor(task, name); ++serial) {
        name = role + std::to_string(serial);
      }
      return names[original] = name;
    };
    for (Stage stage : group.stages | std::views::transform([](const Stage* s) { return *s; })) {
      stage.body = replace_reads(stage.body, [&](const Expr& access) {
        if (!names.contains(access.name())) {
          Input input{tensors_.at(access.name()),
                      !group.constant && constants_.contains(access.name())};
          input.name = rename(access.name(), input.constant ? "w" : "x");
          task.inputs.push_back(std::move(input));
          arguments.push_back(access.name());
        }
        return read(names.at(access.name()), access.type(), access.operands());
      });
      stage.body = simplify(stage.body, ranges_of(task.sizes, stage));
      stage.name = rename(stage.name, stage.name.substr(0, stage.name.find('_', 1)));
      task.stages.push_back(std::move(stage));
    }
    task.outputs = {task.stages.back().name};
    return task;
  }

  const Task& program_;
  std::set<std::string> constants_;
  std::map<std::string, Tensor> tensors_;
  std::map<const Phase*, std::map<std::string, std::size_t>> numbers_;
};

std::string extents_text(const std::vector<Axis>& axes) {
  return join(axes, "x", [](const Axis& axis) { return to_text(axis.extent); });
}

}  // namespace

Extraction extract_tasks(Task program) {
  program = choose_layouts(fold_scales(remove_unused(std::move(program))));
  Extraction extraction;
  Extractor extractor(program);
  for (const FusedGroup& group : fuse_stages(program)) {
    extractor.add(group, group.constant ? extraction.on_load : extraction.on_run);
  }
  return extraction;
}

std::int64_t weight_bytes(const Phase& phase) {
  std::int64_t bytes = 0;
  for (const ExtractedTask& extracted : phase.tasks) {
    for (const Input& input : extracted.task.inputs) {
      bytes += input.constant ? most_bytes(input, {}) * extracted.uses : 0;
    }
  }
  return bytes;
}

std::string summary_of(const Task& task) {
  std::vector<std::string> parts;
  for (const Stage& stage : task.stages) {
    if (!moves_data(stage) || (parts.empty() && &stage == &task.stages.back())) {
      parts.push_back(stage.reduces() ? stage.name + " " + extents_text(stage.reduction_axes)
                                      : stage.name);
    }
  }
  const std::string shape = extents_text(task.stages.back().axes);
  return join(parts, " + ") + " -> " + (shape.empty() ? "scalar" : shape);
}

}  // namespace tunefarm
