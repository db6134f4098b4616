#include "compiler/plan/fit.h"

#include <algorithm>

#include "compiler/ir/intrinsic.h"
#include "compiler/ir/sizes.h"
#include "compiler/ir/text.h"
#include "support/basics.h"
#include "support/text.h"

namespace tunefarm {
namespace {

double volume_of(const std::vector<Size>& sizes) {
  double volume = 1;
  for (const Size& size : sizes) {
    volume *= real(size.range.high - size.range.low + 1);
  }
  return volume;
}

bool overlap(const std::vector<Size>& one, const std::vector<Size>& other) {
  return std::ranges::equal(one, other, [](const Size& a, const Size& b) {
    return a.range.low <= b.range.high && b.range.low <= a.range.high;
  });
}

/// Follows the calls in order, and knows the tensors that there are so far.
class Wiring {
 public:
  Wiring(const Task& program, const Aliases& aliases)
      : program_(program), aliases_(aliases), ranges_(ranges_of(program.sizes)) {
    for (const Input& input : program.inputs) {
      tensors_.emplace(input.name, input);
    }
  }

  void follow(const Phase& phase, bool is_loading) {
    for (const TaskCall& call : phase.calls) {
      about("the call for " + printable(join(call.outputs, ", ")), [&] {
        check_bands(phase, call);
        connect(phase.tasks[call.bands[0]].task, call, is_loading);
      });
    }
  }

  void check_outputs() const {
    std::set<std::string> written;
    for (const std::string& name : program_.outputs) {
      const Input& found = tensor_named(name);
      if (found.constant || !written.insert(found.name).second ||
          std::ranges::count(program_.inputs, found.name, &Input::name) > 0) {
        throw InputError("no call of a run writes the output '{}'", name);
      }
      check_same_bytes(*find_tensor(program_, name), found);
    }
  }

 private:
  const Input& tensor_named(const std::string& name) const {
    const auto alias = aliases_.find(name);
    const auto found = tensors_.find(alias == aliases_.end() ? name : alias->second);
    if (found == tensors_.end()) {
      throw InputError("nothing has written '{}'", printable(name));
    }
    return found->second;
  }

  /// A task checks its own reads, so its tensors may have any shape that fills the same memory.
  void check_same_bytes(const Tensor& wanted, const Tensor& found) const {
    const auto is_same_at = [&](const SizeValues& values) {
      const Ranges sizes = ranges_of(at_sizes({program_.sizes, {}, {}, {}}, values).sizes);
      return most_bytes(wanted, sizes) == most_bytes(found, sizes);
    };
    if (wanted.type != found.type ||
        !std::ranges::all_of(timing_sizes({program_.sizes, {}, {}, {}}), is_same_at) ||
        most_bytes(wanted, ranges_) != most_bytes(found, ranges_)) {
      throw InputError("'{}' is {}, where {} is needed", printable(found.name), type_text(found),
                       type_text(wanted));
    }
  }

  void check_bands(const Phase& phase, const TaskCall& call) const {
    Task whole = phase.tasks[call.bands[0]].task;
    for (auto& [name, range] : whole.sizes) {
      if (!ranges_.contains(name)) {
        throw InputError("the model has no size '{}'", name);
      }
      range = ranges_.at(name);
    }
    const auto is_within = [](const Size& own, const Size& all) {
      return own.name == all.name && own.range.low >= all.range.low &&
             own.range.high <= all.range.high;
    };
    double volume = 0;
    for (auto at = call.bands.begin(); at != call.bands.end(); ++at) {
      Task band = phase.tasks[*at].task;
      const std::vector<Size> own = std::exchange(band.sizes, whole.sizes);
      const auto meets = [&](std::size_t other) {
        return overlap(own, phase.tasks[other].task.sizes);
      };
      if (!std::ranges::equal(own, whole.sizes, is_within) ||
          std::any_of(call.bands.begin(), at, meets) ||
          (at != call.bands.begin() && to_text(band) != to_text(whole))) {
        throw InputError("its tasks are not one task over separate ranges of the model's sizes");
      }
      volume += volume_of(own);
    }
    if (volume != volume_of(whole.sizes)) {
      throw InputError("its tasks leave some of the model's sizes out");
    }
  }

  void check_declarations(const Task& task) const {
    for (const auto& used : task.intrinsics) {
      const auto is_it = [&](const auto& own) { return identity_of(*own) == identity_of(*used); };
      if (std::ranges::none_of(program_.intrinsics, is_it)) {
        throw InputError("it declares {}, which the model does not", identity_of(*used));
      }
    }
  }

  void connect(const Task& task, const TaskCall& call, bool is_loading) {
    check_declarations(task);
    if (call.inputs.size() != task.inputs.size() || call.outputs.size() != task.outputs.size()) {
      throw InputError("its task has {} and {}", counted(std::ssize(task.inputs), "input"),
                       counted(std::ssize(task.outputs), "output"));
    }
    if (is_loading && !task.sizes.empty()) {
      throw InputError("no size is known while the model loads");
    }
    for (std::size_t i = 0; i < call.inputs.size(); ++i) {
      const Input& found = tensor_named(call.inputs[i]);
      check_same_bytes(task.inputs[i], found);
      if ((is_loading || task.inputs[i].constant) && !found.constant) {
        throw InputError("'{}' changes from run to run, where a constant is needed", found.name);
      }
    }
    for (std::size_t i = 0; i < call.outputs.size(); ++i) {
      Input output{*find_tensor(task, task.outputs[i]), is_loading};
      output.name = call.outputs[i];
      if (aliases_.contains(output.name) || !tensors_.emplace(output.name, output).second) {
        throw InputError("there is a '{}' already", printable(output.name));
      }
    }
  }

  const Task& program_;
  const Aliases& aliases_;
  Ranges ranges_;
  std::map<std::string, Input> tensors_;
};

}  // namespace

void check_fit(const Partition& partition, const Task& program) {
  Wiring wiring(program, partition.aliases);
  wiring.follow(partition.on_load, true);
  wiring.follow(partition.on_run, false);
  wiring.check_outputs();
}

}  // namespace tunefarm
