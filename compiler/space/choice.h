#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "compiler/schedule/schedule.h"

namespace tunefarm {

/// A named decision, and what each of its options does to a sketch's settings.
template <typename Settings>
struct Choice {
  struct Option {
    std::string label;
    std::function<void(Settings&)> apply;
  };
  std::string name;
  std::vector<Option> options;
  bool shares_work = false;
};

/// Marks it as one that cuts the work up for threads, so that its best option depends on their
/// number and on the sizes.
template <typename Settings>
Choice<Settings> sharing_work(Choice<Settings> choice) {
  choice.shares_work = true;
  return choice;
}

template <typename Value, typename Settings>
Choice<Settings> named(std::string name, Value Settings::* field,
                       const std::vector<std::pair<std::string, Value>>& options) {
  Choice<Settings> choice{std::move(name), {}};
  for (const auto& [label, value] : options) {
    choice.options.push_back({label, [field, value](Settings& all) { all.*field = value; }});
  }
  return choice;
}

template <typename Settings>
Choice<Settings> numbered(std::string name, std::int64_t Settings::* field,
                          const std::vector<std::int64_t>& values) {
  std::vector<std::pair<std::string, std::int64_t>> options;
  for (const std::int64_t value : values) {
    options.emplace_back(std::to_string(value), value);
  }
  return named(std::move(name), field, options);
}

/// A function from named decisions to the steps for some of a task's stages.
struct Sketch {
  struct Decision {
    std::string name;
    std::vector<std::string> labels;
    bool shares_work = false;
  };
  using Picks = std::span<const std::size_t>;  ///< For each decision, the option taken.

  std::string subject;  ///< The stage that it stores.
  std::vector<Decision> decisions;
  std::function<Schedule(Picks)> steps;
  std::function<double(Picks)> cycles;  ///< Good only for ranking its own decisions.
};

struct Sketches {
  Schedule prelude;  ///< Comes before the steps of all of them.
  std::vector<Sketch> parts;

  /// Those of stages that come earlier in the task.
  void append(const Sketches& more) {
    prelude.insert(prelude.end(), more.prelude.begin(), more.prelude.end());
    parts.insert(parts.end(), more.parts.begin(), more.parts.end());
  }
};

/// `design` has `choices()` of its `Settings`, and `steps` and `cycles` of those.
template <typename Design>
Sketch make_sketch(std::string subject, Design design) {
  const auto shared = std::make_shared<const Design>(std::move(design));
  const auto choices = shared->choices();
  const auto settle = [choices](Sketch::Picks picks) {
    typename Design::Settings settings;
    for (std::size_t i = 0; i < choices.size(); ++i) {
      choices[i].options[picks[i]].apply(settings);
    }
    return settings;
  };
  Sketch sketch{std::move(subject),
                {},
                [=](Sketch::Picks picks) { return shared->steps(settle(picks)); },
                [=](Sketch::Picks picks) { return shared->cycles(settle(picks)); }};
  for (const auto& [name, options, shares_work] : choices) {
    std::vector<std::string>& labels =
        sketch.decisions.emplace_back(Sketch::Decision{name, {}, shares_work}).labels;
    for (const auto& option : options) {
      labels.push_back(option.label);
    }
  }
  return sketch;
}

}  // namespace tunefarm
