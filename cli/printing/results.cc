#include "cli/printing/results.h"

#include "engine/model/imported.h"

namespace tunefarm::cli {

Observer noting() {
  return {.on_note = print_note};
}

Json task_json(const TaskInfo& task) {
  Json sizes = Json::object();
  for (const Dimension& size : task.sizes) {
    sizes[size.name] = {size.low, size.high};
  }
  return {{"key", task.key},
          {"summary", task.summary},
          {"uses", task.uses},
          {"flops", task.flops},
          {"sizes", sizes}};
}

Json gain_json(const Gain& gain) {
  return {{"default_ms", json_time(gain.default_time)},
          {"best_ms", json_time(gain.best_time)},
          {"speedup", gain.speedup()},
          {"whole_model", gain.is_of_whole_model}};
}

Json drift_json(const std::optional<Drift>& drift) {
  return drift ? Json{{"error", drift->error}, {"cosine", drift->cosine}} : Json();
}

Json planned_json(const Model& model, const Planned& planned) {
  Json tasks = Json::array();
  for (const PlannedTask& task : planned.tasks) {
    tasks.emplace_back(task_json(task))
        .update({{"source", name_of(task.source)},
                 {"note", task.note},
                 {"checked", task.checked},
                 {"check_note", task.check_note},
                 {"device", task.source == Source::tuned ? Json(task.device) : Json()},
                 {"default_ms", json_time(task.default_time)},
                 {"best_ms", json_time(task.best_time)},
                 {"decisions", task.decisions},
                 {"schedule", task.schedule}});
  }
  return {{"target", planned.target},
          {"threads", planned.threads},
          {"extraction", extraction_of(model)},
          {"gain", gain_json(planned.gain)},
          {"tasks", tasks}};
}

int extraction_of(const Model& model) {
  return model.imported().module->function.is_one_task ? 0 : 4;
}

void print_gain(const Gain& gain) {
  if (gain.best_time.count() > 0) {
    print_line((gain.is_of_whole_model ? "the whole model: " : "sum of the timed tasks: ") +
               gain_text(gain.default_time, gain.best_time));
  }
}

std::string library_summary(const Path& output, const Planned& planned) {
  const std::vector<PlannedTask>& tasks = planned.tasks;
  const auto count = [&](Source source) {
    return std::ranges::count(tasks, source, &PlannedTask::source);
  };
  const auto if_any = [&](Source source, const char* how) {
    return count(source) > 0 ? fmt::format("{} {}, ", count(source), how) : "";
  };
  const auto unchecked = std::ranges::find(tasks, false, &PlannedTask::checked);
  return fmt::format("wrote {} for {}: {} tuned, {}{}{} on defaults; {}", output.string(),
                     target_text(planned.target, planned.threads),
                     counted(count(Source::tuned), "task"), if_any(Source::nearest, "nearest"),
                     if_any(Source::hand, "by hand"), count(Source::fallback),
                     unchecked == tasks.end()
                         ? "all checked"
                         : fmt::format("{} not checked: {}",
                                       std::ranges::count(tasks, false, &PlannedTask::checked),
                                       unchecked->check_note));
}

std::string target_text(const std::string& target, int threads) {
  return target_named(target, threads).text();
}

}  // namespace tunefarm::cli
