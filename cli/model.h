#pragma once

#include <string>
#include <vector>

#include "cli/commands.h"
#include "compiler/graph/extract.h"
#include "compiler/graph/graph.h"

namespace tunefarm::cli {

/// The model that a command was given, split into tasks.
struct Model {
  /// Throws InputError.
  explicit Model(const Options& options);

  const std::vector<ExtractedTask>& tasks() const { return extraction.on_run.tasks; }
  std::vector<std::string> keys() const;

  Graph graph;
  Extraction extraction;
};

}  // namespace tunefarm::cli
