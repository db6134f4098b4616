#pragma once

#include "engine/site/site.h"
#include "engine/site/targets.h"
#include "engine/winners/plans.h"

namespace tunefarm::engine {

/// What is stored for a model on one target.
struct Winners {
  Imported model;  ///< Split as its plan has it, if it has one.
  Target target;
  std::string device = {};       ///< Its winners come first.
  bool takes_any_device = true;  ///< Where that one has none.

  /// For every target and device, with the choices of the model's plan among them.
  std::vector<wire::Winner> all = {};
  std::vector<wire::Winner> unsearched = {};  ///< Defaults that were timed, and nothing more.
  std::shared_ptr<Connection> farm = {};      ///< Where they came from, unless it was a file.
};

/// From the model's file of schedules, or else from the farm. It starts none for a state folder
/// that has no database yet.
Winners find_winners(Site& site, const Imported& model, const Hardware& hardware,
                     const Observer& observer);

}  // namespace tunefarm::engine
