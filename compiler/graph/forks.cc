#include "compiler/graph/forks.h"

#include <algorithm>
#include <numeric>
#include <ranges>

#include "support/basics.h"

namespace tunefarm {
namespace {

/// A call of one of two partitions.
struct Stray {
  std::size_t way;
  const TaskCall* call;
};

using Ways = std::array<const Partition*, 2>;

const std::string& key_in(const Partition& partition, const TaskCall& call) {
  return partition.on_run.tasks[call.bands[0]].key;
}

/// The calls that only one of them makes.
std::vector<Stray> strays_of(const Ways& ways) {
  const auto identity = [&](std::size_t way, const TaskCall& call) {
    return std::tuple(key_in(*ways.at(way), call), call.inputs, call.outputs);
  };
  std::vector<Stray> strays;
  for (const std::size_t way : {0, 1}) {
    std::set<decltype(identity(0, {}))> others;
    for (const TaskCall& call : ways.at(1 - way)->on_run.calls) {
      others.insert(identity(1 - way, call));
    }
    for (const TaskCall& call : ways.at(way)->on_run.calls) {
      if (!others.contains(identity(way, call))) {
        strays.push_back({way, &call});
      }
    }
  }
  return strays;
}

/// Calls that differ, and the sites that make them differ.
struct Part {
  std::vector<Stray> strays;
  std::set<std::string> sites;
};

/// Calls that have a stage in common belong together. If that does not tie each call to a site and
/// each site to a call, as where a layout reaches far, they all do.
std::vector<Part> parts_of(const std::vector<Stray>& strays, const std::set<std::string>& sites) {
  std::vector<std::size_t> leaders(strays.size());
  std::iota(leaders.begin(), leaders.end(), 0);
  const auto leader_of = [&](std::size_t stray) {
    while (leaders[stray] != stray) {
      stray = leaders[stray] = leaders[leaders[stray]];
    }
    return stray;
  };
  std::map<std::string, std::size_t> by_stage;
  for (std::size_t i = 0; i < strays.size(); ++i) {
    for (const std::string& stage : strays[i].call->stages) {
      leaders[leader_of(by_stage.try_emplace(stage, i).first->second)] = leader_of(i);
    }
  }
  std::map<std::size_t, Part> parts;
  for (std::size_t i = 0; i < strays.size(); ++i) {
    parts[leader_of(i)].strays.push_back(strays[i]);
  }
  for (const std::string& site : sites) {
    if (!by_stage.contains(site)) {
      return {{strays, sites}};
    }
    parts[leader_of(by_stage.at(site))].sites.insert(site);
  }
  std::vector<Part> all;
  std::ranges::move(parts | std::views::values, std::back_inserter(all));
  return std::ranges::any_of(all, [](const Part& part) { return part.sites.empty(); })
             ? std::vector<Part>{{strays, sites}}
             : all;
}

std::array<Partition, 2> excerpts_of(const Ways& ways, const std::vector<Stray>& strays) {
  std::array<Partition, 2> excerpts;
  for (const auto& [way, call] : strays) {
    Partition& excerpt = excerpts.at(way);
    excerpt.aliases = ways.at(way)->aliases;
    excerpt.on_run.calls.push_back({{excerpt.on_run.tasks.size()}, call->inputs, call->outputs});
    excerpt.on_run.tasks.push_back(ways.at(way)->on_run.tasks[call->bands[0]]);
  }
  return excerpts;
}

}  // namespace

std::vector<Fork> forks_of(const Function& function, const std::function<void()>& between_passes) {
  Rulings usual;
  const Partition by_rules = extract_tasks(function, usual, between_passes);
  std::map<std::array<std::vector<std::string>, 2>, Fork> forks;  // By their tasks.
  for (const auto& [kind, sites] : usual.asked()) {
    Rulings contrary({{kind, sites}});
    const Partition other = extract_tasks(function, contrary, between_passes);
    const Ways ways{&by_rules, &other};
    for (const Part& part : parts_of(strays_of(ways), sites)) {
      std::array<Partition, 2> excerpts = excerpts_of(ways, part.strays);
      const std::array keys{excerpts[0].on_run.keys(), excerpts[1].on_run.keys()};
      if (keys[0].empty() || keys[1].empty() || keys[0] == keys[1]) {
        continue;
      }
      Fork& fork = forks.try_emplace(keys, Fork{std::move(excerpts)}).first->second;
      fork.sites[kind].insert(part.sites.begin(), part.sites.end());
      ++fork.repeats;
      for (const auto& [way, call] : part.strays) {
        if (way == 0) {
          fork.replaced.insert(call->outputs[0]);
        }
      }
    }
  }
  std::vector<Fork> all;
  std::ranges::move(forks | std::views::values, std::back_inserter(all));
  return all;
}

}  // namespace tunefarm
