#include "cli/model.h"

#include <set>

#include "compiler/graph/onnx/import.h"
#include "compiler/ir/sizes.h"
#include "support/error.h"

namespace tunefarm::cli {
namespace {

std::vector<std::string> keys_of(const Extraction& extraction) {
  std::vector<std::string> keys;
  for (const ExtractedTask& task : extraction.on_run.tasks) {
    keys.push_back(task.key);
  }
  return keys;
}

/// The share of the model's work that is in the tasks with these keys.
double tuned_share(const Extraction& extraction, const std::set<std::string>& tuned) {
  double all = 0;
  double covered = 0;
  for (const ExtractedTask& task : extraction.on_run.tasks) {
    const double work = task.weight * (typical_flops(task.task) + 1);
    all += work;
    covered += tuned.contains(task.key) ? work : 0;
  }
  return all > 0 ? covered / all : 1;
}

}  // namespace

Model::Model(const Options& options)
    : graph(import_onnx(options.model, parse_dimensions(options.dimensions))),
      extraction(about(options.model.string(), [&] { return extract_tasks(graph.program); })) {}

std::vector<std::string> Model::keys() const {
  return keys_of(extraction);
}

std::string Model::summary(const ExtractedTask& task) const {
  return summary_of(task.task, graph.size_names);
}

Winners Model::adopt_stored_tuning(const Options& options) {
  // Version 1 of the rules was never used with symbolic sizes.
  if (!may_have_winners(options) || !graph.program.sizes.empty()) {
    return find_winners(options, keys());
  }
  Extraction older = extract_tasks(graph.program, 1);
  std::vector<std::string> wanted = keys();
  const std::set<std::string> current(wanted.begin(), wanted.end());
  std::ranges::copy_if(keys_of(older), std::back_inserter(wanted),
                       [&](const std::string& key) { return !current.contains(key); });
  Winners winners = find_winners(options, wanted);
  std::set<std::string> tuned;
  for (const wire::Winner& winner : winners.all) {
    if (winner.target() == winners.target.text()) {
      tuned.insert(winner.key());
    }
  }
  if (!std::ranges::includes(current, tuned) &&
      tuned_share(older, tuned) > tuned_share(extraction, tuned)) {
    extraction = std::move(older);
  }
  return winners;
}

}  // namespace tunefarm::cli
