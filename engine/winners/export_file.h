#pragma once

#include <string>
#include <vector>

#include "compiler/plan/plan.h"
#include "protocol/message.h"
#include "support/file.h"

namespace tunefarm::engine {

/// Winners with their tasks, and plans, as sorted text. docs/formats.md describes it.
struct Export {
  std::vector<wire::Winner> winners = {};
  std::vector<Plan> plans = {};
  Path path = {};  ///< That it was read from.

  /// Those of all its tasks. Some may be there twice.
  Intrinsics declarations() const;
};

std::string export_text(Export contents);

/// These also take a plan by itself. They throw InputError, which names the line.
Export parse_export(const std::string& text);
Export read_export(const Path& path);

}  // namespace tunefarm::engine
