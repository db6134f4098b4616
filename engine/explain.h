#pragma once

#include "engine/winners/selection.h"

namespace tunefarm::engine {

/// A task's loops after each step of its schedule.
struct Explanation {
  struct Nest {
    std::string step;  ///< Empty for the task as it is written.

    /// Some steps leave a plan that only a later one makes whole, as a GPU's often do.
    std::optional<std::string> loops = {};
    std::string note = {};  ///< Why there are none.
  };

  TaskInfo task;
  Target target;
  Source source = Source::hand;
  std::vector<Nest> nests = {};

  /// What is wrong with a hand schedule. The nests before that are what it takes to mend it.
  std::optional<InputError> fault = {};
};

/// Of the one task whose key starts with `key`. Throws InputError.
Explanation explain(Site& site, const Imported& model, const Hardware& hardware,
                    const std::string& key, const Observer& observer);

}  // namespace tunefarm::engine
