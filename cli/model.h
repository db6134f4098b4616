#pragma once

#include <string>
#include <vector>

#include "cli/farm.h"
#include "compiler/graph/extract.h"
#include "compiler/graph/graph.h"

namespace tunefarm::cli {

/// The model that a command was given, split into tasks.
struct Model {
  /// Throws InputError.
  explicit Model(const Options& options);

  const std::vector<ExtractedTask>& tasks() const { return extraction.on_run.tasks; }
  std::vector<std::string> keys() const;
  /// Also those that older releases split it into.
  std::vector<std::string> keys_of_every_version() const;

  std::string summary(const ExtractedTask& task) const;

  /// Looks up the stored winners. If more of the model is tuned as an older release split it into
  /// tasks, it is split that way again, so that an upgrade loses no tuning.
  Winners adopt_stored_tuning(const Options& options);

  Graph graph;
  Extraction extraction;

 private:
  std::optional<Extraction> older_extraction() const;
};

}  // namespace tunefarm::cli
