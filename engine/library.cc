#include "engine/library.h"

#include <fcntl.h>

#include <ranges>
#include <set>

#include "compiler/space/space.h"
#include "engine/checks/inspector.h"
#include "engine/running/library_file.h"
#include "support/advice.h"
#include "support/text.h"

namespace tunefarm::engine {
namespace {

/// Decides what becomes of each kernel. Threads may use it at once for different tasks.
class Reviewer {
 public:
  Reviewer(const Imported& model, const Target& target, std::vector<Selection>& selections,
           const Path& programs, const CompileSettings& settings, const Observer& observer)
      : model_(model),
        target_(target),
        selections_(selections),
        settings_(settings),
        observer_(observer),
        for_loading_(model.partition.on_load.tasks.size()),
        inspector_(target, programs, observer.stop) {}

  std::optional<Schedule> review(const Draft& draft) {
    using Kind = Inspector::Finding::Kind;
    const bool is_for_runs = draft.number < selections_.size();
    Selection& selection =
        is_for_runs ? selections_[draft.number] : for_loading_[draft.number - selections_.size()];
    if (observer_.stop.stop_requested()) {
      throw StoppedError();
    }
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
    if (is_for_runs && !settings_.emit.empty()) {
      write_listings(draft.task, selection.schedule, target_,
                     settings_.emit / model_.tasks()[draft.number].key);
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
                    summary_of(draft.task, model_.module->size_names), reason);
    if (failed.winner) {
      wrong_winners_.push_back(*failed.winner);
    }
    if (failed.source == Source::hand) {
      throw InputError("{}", complaint);
    }
    const bool was_default = failed.source == Source::fallback;
    if ((failed.winner && settings_.strict) ||
        (was_default && (!draft.task.required.empty() || on_plain_loops_.contains(draft.number)))) {
      throw Error("{}", complaint);
    }
    observer_.on_note("warning: " + complaint);
    const auto is_winograd = [](const Step& step) {
      return std::holds_alternative<Winograd>(step);
    };
    const bool is_last_resort = was_default && std::ranges::none_of(failed.schedule, is_winograd);
    if (is_last_resort) {
      on_plain_loops_.insert(draft.number);
    }
    return {is_last_resort ? Schedule() : direct_schedule(draft.task, target_), Source::fallback,
            fmt::format("its {} failed its check, and {}: {}", what,
                        is_last_resort ? "gave way to plain loops" : "was dropped", reason)};
  }

  const Imported& model_;
  const Target& target_;
  std::vector<Selection>& selections_;
  const CompileSettings& settings_;
  const Observer& observer_;
  std::vector<Selection> for_loading_;
  Inspector inspector_;
  std::mutex mutex_;
  std::vector<wire::Winner> wrong_winners_;
  std::set<std::size_t> on_plain_loops_;
};

/// A task file's constants that have no values become inputs, which each run copies anew. Nothing
/// if it has none.
std::optional<Module> without_constants(const Module& given, const Observer& observer) {
  const auto lacks_values = [&](const Input& input) {
    return input.constant && !given.weights.contains(input.name);
  };
  if (std::ranges::none_of(given.function.body.inputs, lacks_values)) {
    return std::nullopt;
  }
  Module changed = given;
  for (Input& input : changed.function.body.inputs | std::views::filter(lacks_values)) {
    input.constant = false;
    observer.on_note(
        fmt::format("'{}' has no values, so the library takes it as an input, and packs it in "
                    "every run\n  give {} to build it in",
                    input.name, advice::entry("constant", input.name, "FILE.npy")));
  }
  return changed;
}

void read_in_place_of_packing(Schedule& schedule) {
  for (Step& step : schedule) {
    if (const Pack* pack = std::get_if<Pack>(&step)) {
      step = CacheRead(*pack);
    }
  }
}

/// Writes to `output`, if that is given, and returns a file that goes on holding those bytes.
Descriptor stored(const std::vector<std::string_view>& pieces, const Path& output) {
  if (!output.empty()) {
    write_file(output, pieces);
    if (std::filesystem::is_regular_file(output)) {
      return open_file(output, O_RDONLY);
    }
  }
  Descriptor file = memory_file("");
  for (const std::string_view piece : pieces) {
    write_all(file, piece);
  }
  return file;
}

void drop_from(Connection* farm, const std::vector<wire::Winner>& wrong,
               const Observer& observer) try {
  if (farm != nullptr && !wrong.empty()) {
    farm->client().forget(wrong);
  }
} catch (const Error& error) {
  observer.on_note(
      fmt::format("the farm keeps it until a job or 'tunefarm forget' drops it: {}", error.what()));
}

}  // namespace

Executable build(const Winners& winners, std::vector<Selection>& selections, const Path& programs,
                 const CompileSettings& settings, const Observer& observer) {
  const Imported& model = winners.model;
  std::vector<Schedule> schedules;
  for (const ExtractedTask& task : model.tasks()) {
    schedules.push_back(selections[schedules.size()].schedule);
    if (!settings.emit.empty()) {
      write_listings(task.task, schedules.back(), winners.target, settings.emit / task.key);
    }
  }
  const std::optional<Module> changed = without_constants(*model.module, observer);
  if (changed) {
    read_in_place_of_packing(schedules[0]);
    selections[0].checked = false;  // It is other code now.
  }
  Reviewer reviewer(model, winners.target, selections, programs, settings, observer);
  Descriptor file;
  try {
    build_library(changed ? *changed : *model.module,
                  changed ? extract_tasks(changed->function) : model.partition, schedules,
                  winners.target, std::bind_front(&Reviewer::review, &reviewer),
                  [&](const auto& pieces) { file = stored(pieces, settings.output); });
  } catch (const Error&) {
    drop_from(winners.farm.get(), reviewer.wrong_winners(), observer);
    throw;
  }
  drop_from(winners.farm.get(), reviewer.wrong_winners(), observer);
  std::vector<Path> made_from = model.other_files;
  made_from.push_back(model.path);
  return executable_in(std::move(file), std::move(made_from));
}

}  // namespace tunefarm::engine
