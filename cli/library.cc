#include "cli/library.h"

#include <set>

#include "cli/checks.h"
#include "cli/output.h"
#include "compiler/space/space.h"
#include "support/text.h"

namespace tunefarm::cli {
namespace {

/// Decides what becomes of each kernel. Threads may use it at once for different tasks.
class Reviewer {
 public:
  Reviewer(const Options& options, const Model& model, const Target& target,
           std::vector<Selection>& selections)
      : options_(options),
        model_(model),
        target_(target),
        selections_(selections),
        for_loading_(model.extraction.on_load.tasks.size()),
        inspector_(target) {}

  std::optional<Schedule> review(const Draft& draft) {
    using Kind = Inspector::Finding::Kind;
    const bool is_for_runs = draft.number < selections_.size();
    Selection& selection =
        is_for_runs ? selections_[draft.number] : for_loading_[draft.number - selections_.size()];
    if (selection.checked) {
      return std::nullopt;
    }
    const auto [kind, reason] = inspector_.inspect(draft);
    selection.checked = kind == Kind::right;
    if (kind != Kind::wrong) {
      selection.check_note = reason;
      return std::nullopt;
    }
    selection = successor_of(selection, draft, reason);
    if (is_for_runs && !options_.emit.empty()) {
      write_listings(draft.task, selection.schedule, target_,
                     options_.emit / model_.tasks()[draft.number].key);
    }
    return selection.schedule;
  }

  /// Call it once the threads are done.
  const std::vector<wire::Winner>& wrong_winners() const { return wrong_winners_; }

 private:
  Selection successor_of(const Selection& failed, const Draft& draft, const std::string& reason) {
    const std::scoped_lock lock(mutex_);
    const std::string what =
        failed.winner ? "stored winner" : name_of(failed.source) + std::string(" schedule");
    const std::string complaint =
        fmt::format("the {} of {} fails its check: {}", what,
                    summary_of(draft.task, model_.graph.size_names), reason);
    if (failed.winner) {
      wrong_winners_.push_back(*failed.winner);
    }
    if (failed.source == Source::hand) {
      throw InputError("{}", complaint);
    }
    const bool was_default = failed.source == Source::fallback;
    if ((failed.winner && options_.strict) ||
        (was_default &&
         (!draft.task.required.empty() || !on_plain_loops_.insert(draft.number).second))) {
      throw Error("{}", complaint);
    }
    print_note("warning: " + complaint);
    return {was_default ? Schedule() : default_schedule(draft.task, target_), Source::fallback,
            fmt::format("its {} failed its check, and {}: {}", what,
                        was_default ? "gave way to plain loops" : "was dropped", reason)};
  }

  const Options& options_;
  const Model& model_;
  const Target& target_;
  std::vector<Selection>& selections_;
  std::vector<Selection> for_loading_;
  Inspector inspector_;
  std::mutex mutex_;
  std::vector<wire::Winner> wrong_winners_;
  std::set<std::size_t> on_plain_loops_;
};

/// A task file's constants that have no values become inputs, which each run copies anew.
Module without_constants(Module graph, Schedule& schedule) {
  for (Input& input : graph.entry().body.inputs) {
    if (input.constant && !graph.weights.contains(input.name)) {
      input.constant = false;
      print_note(
          fmt::format("'{0}' has no values, so the library takes it as an input, and packs it in "
                      "every run\n  give --constant {0}=FILE.npy to build it in",
                      input.name));
    }
  }
  for (Step& step : schedule) {
    if (const Pack* pack = std::get_if<Pack>(&step)) {
      step = CacheRead(*pack);
    }
  }
  return graph;
}

void drop_from(const std::shared_ptr<Farm>& farm, const std::vector<wire::Winner>& wrong) try {
  if (farm && !wrong.empty()) {
    farm->client().forget(wrong);
  }
} catch (const Error& error) {
  print_note(
      fmt::format("the farm keeps it until a job or 'tunefarm forget' drops it: {}", error.what()));
}

}  // namespace

void write_library(const Options& options, const Model& model, const Winners& winners,
                   std::vector<Selection>& selections) {
  const Target& target = winners.target;
  std::vector<Schedule> schedules;
  for (const ExtractedTask& task : model.tasks()) {
    schedules.push_back(selections[schedules.size()].schedule);
    if (!options.emit.empty()) {
      write_listings(task.task, schedules.back(), target, options.emit / task.key);
    }
  }
  const auto lacks_values = [&](const Input& input) {
    return input.constant && !model.graph.weights.contains(input.name);
  };
  Reviewer reviewer(options, model, target, selections);
  const Review review = std::bind_front(&Reviewer::review, &reviewer);
  try {
    if (model.graph.entry().is_one_task &&
        std::ranges::any_of(model.graph.entry().body.inputs, lacks_values)) {
      const Module graph = without_constants(model.graph, schedules[0]);
      selections[0].checked = false;  // It is other code now.
      write_library(graph, extract_tasks(graph.entry()), schedules, target, options.output, review);
    } else {
      write_library(model.graph, model.extraction, schedules, target, options.output, review);
    }
  } catch (const Error&) {
    drop_from(winners.farm, reviewer.wrong_winners());
    throw;
  }
  drop_from(winners.farm, reviewer.wrong_winners());
}

std::string library_summary(const Options& options, const std::vector<Selection>& selections,
                            const Target& target) {
  const auto count = [&](Source source) {
    return std::ranges::count(selections, source, &Selection::source);
  };
  const auto if_any = [&](Source source, const char* how) {
    return count(source) > 0 ? fmt::format("{} {}, ", count(source), how) : "";
  };
  const auto unchecked = std::ranges::find(selections, false, &Selection::checked);
  return fmt::format("wrote {} for {}: {} tuned, {}{}{} on defaults; {}", options.output.string(),
                     target.text(), counted(count(Source::tuned), "task"),
                     if_any(Source::nearest, "nearest"), if_any(Source::hand, "by hand"),
                     count(Source::fallback),
                     unchecked == selections.end()
                         ? "all checked"
                         : fmt::format("{} not checked: {}",
                                       std::ranges::count(selections, false, &Selection::checked),
                                       unchecked->check_note));
}

}  // namespace tunefarm::cli
