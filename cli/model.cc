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

std::vector<std::string> keys_of_both(const Extraction& current,
                                      const std::optional<Extraction>& older) {
  std::set<std::string> keys;
  for (const std::vector<std::string>& some :
       {keys_of(current), keys_of(older.value_or(Extraction()))}) {
    keys.insert(some.begin(), some.end());
  }
  return {keys.begin(), keys.end()};
}

/// Whether one of the tasks that only `older` has is tuned.
bool has_more(const Extraction& older, const Extraction& current,
              const std::set<std::string>& tuned) {
  const std::vector<std::string> known = keys_of(current);
  return std::ranges::any_of(keys_of(older), [&](const std::string& key) {
    return tuned.contains(key) && !contains(known, key);
  });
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

std::optional<Extraction> Model::older_extraction() const {
  // Version 1 of the rules was never used with symbolic sizes.
  return graph.program.sizes.empty() ? std::optional(extract_tasks(graph.program, 1))
                                     : std::nullopt;
}

std::vector<std::string> Model::keys_of_every_version() const {
  return keys_of_both(extraction, older_extraction());
}

Winners Model::adopt_stored_tuning(const Options& options) {
  std::optional<Extraction> older = may_have_winners(options) ? older_extraction() : std::nullopt;
  Winners winners = find_winners(options, keys_of_both(extraction, older));
  std::set<std::string> tuned;
  for (const wire::Winner& winner : winners.all) {
    if (winner.target() == winners.target.text()) {
      tuned.insert(winner.key());
    }
  }
  if (older && tuned_share(*older, tuned) > tuned_share(extraction, tuned) &&
      has_more(*older, extraction, tuned)) {
    extraction = std::move(*older);
  }
  return winners;
}

}  // namespace tunefarm::cli
