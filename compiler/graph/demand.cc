#include "compiler/graph/demand.h"

#include <algorithm>

namespace tunefarm {
namespace {

template <typename Names>
std::vector<std::string> names_in(const Script& script, Names names,
                                  const Script* skipped = nullptr) {
  std::vector<std::string> all;
  visit(
      script, [&](const Action& one) { std::ranges::move(names(one), std::back_inserter(all)); },
      skipped);
  return all;
}

}  // namespace

Demand::Demand(const Module& module, const Partition& partition)
    : module_(module), run_(partition.on_run), aliases_(partition.aliases) {
  visit(module.script, [&](const Action& one) {
    if (const auto* view = std::get_if<action::View>(&one.kind)) {
      aliases_.emplace(view->variable, view->tensor);
    }
  });
  for (std::size_t number = 0; number < run_.calls.size(); ++number) {
    for (const std::string& output : run_.calls[number].outputs) {
      writers_.emplace(output, number);
    }
  }
}

std::string Demand::owner_of(std::string tensor) const {
  while (aliases_.contains(tensor)) {
    tensor = aliases_.at(tensor);
  }
  return tensor;
}

Demand::Calls Demand::calls_for(std::vector<std::string> tensors, const Calls& done) const {
  Calls calls;
  while (!tensors.empty()) {
    const auto writer = writers_.find(owner_of(tensors.back()));
    tensors.pop_back();
    if (writer != writers_.end() && !done.contains(writer->second) &&
        calls.insert(writer->second).second) {
      std::ranges::copy(run_.calls[writer->second].inputs, std::back_inserter(tensors));
    }
  }
  return calls;
}

Demand::Calls Demand::steady_calls(const Script& script, const Calls& done) const {
  const std::vector<std::string> written = names_in(script, written_by);
  std::set<std::string> changing(written.begin(), written.end());
  const auto changes = [&](std::string name) {
    while (!changing.contains(name) && aliases_.contains(name)) {
      name = aliases_.at(name);
    }
    return changing.contains(name);
  };
  Calls steady;
  for (const std::size_t number : calls_for(names_in(script, read_by), done)) {
    const TaskCall& call = run_.calls[number];
    if (std::ranges::any_of(call.inputs, changes) ||
        std::ranges::any_of(run_.tasks[call.bands[0]].task.sizes, changes, &Size::name)) {
      changing.insert(call.outputs.begin(), call.outputs.end());
    } else {
      steady.insert(number);
    }
  }
  return steady;
}

Demand::Calls Demand::calls_before(const Action& action, const Calls& done) const {
  if (const auto* repeat = std::get_if<action::Repeat>(&action.kind)) {
    return steady_calls(repeat->body, done);
  }
  const auto* branch = std::get_if<action::Branch>(&action.kind);
  if (branch == nullptr) {
    return calls_for(read_by(action), done);
  }
  Calls shared;
  for (const Script* arm : {&branch->then, &branch->otherwise}) {
    std::vector<std::string> outside = names_in(module_.script, read_by, arm);
    std::ranges::move(results(), std::back_inserter(outside));
    std::ranges::set_intersection(steady_calls(*arm, done), calls_for(outside, done),
                                  std::inserter(shared, shared.end()));
  }
  return shared;
}

std::vector<std::string> Demand::results() const {
  std::vector<std::string> names;
  for (const Port& output : module_.outputs) {
    names.push_back(output.tensor.name);
  }
  std::ranges::transform(module_.checks, std::back_inserter(names), &action::CheckIndex::stage);
  return names;
}

}  // namespace tunefarm
