#include "compiler/plan/fit.h"

#include <algorithm>

#include "compiler/graph/extract.h"
#include "compiler/graph/task_maker.h"
#include "compiler/ir/text.h"
#include "support/basics.h"
#include "support/text.h"

namespace tunefarm {
namespace {

/// Exact but for a multiple of 2^128, which bands that do not overlap cannot miss by chance.
using Volume = __uint128_t;

Volume volume_of(const std::vector<Size>& sizes) {
  Volume volume = 1;
  for (const Size& size : sizes) {
    volume *= size.range.high - size.range.low + 1;
  }
  return volume;
}

bool overlap(const std::vector<Size>& one, const std::vector<Size>& other) {
  return std::ranges::equal(one, other, [](const Size& a, const Size& b) {
    return a.range.low <= b.range.high && b.range.low <= a.range.high;
  });
}

/// The call's tasks must be `whole`, over ranges that hold each of its sizes once.
void check_bands(const Phase& phase, const TaskCall& call, const Task& whole) {
  const auto is_within = [](const Size& own, const Size& all) {
    return own.name == all.name && own.range.low >= all.range.low &&
           own.range.high <= all.range.high;
  };
  const std::string wanted = to_text(whole);
  Volume volume = 0;
  for (auto at = call.bands.begin(); at != call.bands.end(); ++at) {
    Task band = phase.tasks[*at].task;
    const std::vector<Size> own = std::exchange(band.sizes, whole.sizes);
    if (to_text(band) != wanted || !std::ranges::equal(own, whole.sizes, is_within)) {
      throw InputError("its task is not what the model computes there");
    }
    const auto meets = [&](std::size_t other) {
      return overlap(own, phase.tasks[other].task.sizes);
    };
    if (std::any_of(call.bands.begin(), at, meets)) {
      throw InputError("the ranges of its tasks overlap");
    }
    volume += volume_of(own);
  }
  if (volume != volume_of(whole.sizes)) {
    throw InputError("its tasks leave some of the model's sizes out");
  }
}

/// Follows the calls in order, and knows the tensors that there are so far.
class Replay {
 public:
  Replay(const Task& program, const Task& offer, const Aliases& aliases)
      : program_(program), aliases_(aliases), maker_(program, offer) {
    for (const Input& input : program.inputs) {
      is_loaded_.emplace(input.name, input.constant);
    }
    for (const Stage& stage : program.stages) {
      stages_.emplace(stage.name, &stage);
    }
  }

  void follow(const Phase& phase, const TaskCall& call, bool is_loading) {
    std::vector<std::string> arguments;
    const Task whole = maker_.task_of({stages_of(call), is_loading}, arguments);
    if (arguments != call.inputs) {
      throw InputError("its inputs should be ({})", join(arguments, ", "));
    }
    check_bands(phase, call, whole);
    if (is_loading && !whole.sizes.empty()) {
      throw InputError("no size is known while the model loads");
    }
    for (std::size_t i = 0; i < arguments.size(); ++i) {
      if (!is_loaded(arguments[i]) && (is_loading || whole.inputs[i].constant)) {
        throw InputError("'{}' is not there yet when the model has loaded", arguments[i]);
      }
    }
    if (aliases_.contains(call.outputs[0]) ||
        !is_loaded_.emplace(call.outputs[0], is_loading).second) {
      throw InputError("that is written already");
    }
  }

  void check_outputs() const {
    for (const std::string& output : program_.outputs) {
      if (is_loaded(output)) {
        throw InputError("no call of a run writes the output '{}'", output);
      }
    }
  }

 private:
  /// Otherwise each run has it. Throws InputError if neither.
  bool is_loaded(const std::string& name) const {
    const auto alias = aliases_.find(name);
    const auto found = is_loaded_.find(alias == aliases_.end() ? name : alias->second);
    if (found == is_loaded_.end()) {
      throw InputError("nothing has written '{}'", name);
    }
    return found->second;
  }

  std::vector<const Stage*> stages_of(const TaskCall& call) const {
    std::vector<const Stage*> found;
    for (const std::string& name : call.stages) {
      if (!stages_.contains(name)) {
        throw InputError("the model has no stage '{}'", printable(name));
      }
      found.push_back(stages_.at(name));
    }
    if (found.empty() || call.outputs != std::vector{found.back()->name}) {
      throw InputError("that is not the last of its stages");
    }
    return found;
  }

  const Task& program_;
  const Aliases& aliases_;
  TaskMaker maker_;
  std::map<std::string, const Stage*> stages_;
  std::map<std::string, bool> is_loaded_;
};

}  // namespace

void check_fit(const Partition& partition, const Function& function,
               const std::function<void()>& between_steps) {
  if (function.is_one_task) {
    if (partition != extract_tasks(function)) {
      throw InputError("its task is not the one in the file");
    }
    return;
  }
  Task program = function.body;
  for (const std::string& name : partition.rewrites) {
    program = rewrite(std::move(program), name, partition.layouts);
    between_steps();
  }
  if (!std::ranges::includes(find_aliases(program), partition.aliases)) {
    throw InputError("it has an alias that is not the same memory");
  }
  Replay replay(program, function.body, partition.aliases);
  for (const Phase* phase : {&partition.on_load, &partition.on_run}) {
    for (const TaskCall& call : phase->calls) {
      about("the call for " + printable(join(call.outputs, ", ")),
            [&] { replay.follow(*phase, call, phase == &partition.on_load); });
      between_steps();
    }
  }
  replay.check_outputs();
}

}  // namespace tunefarm
