#include "engine/model/imported.h"

#include "compiler/ir/match.h"
#include "compiler/ir/sizes.h"
#include "compiler/ir/text.h"
#include "compiler/plan/fit.h"
#include "support/advice.h"

namespace tunefarm::engine {

void Imported::follow(const Partition& planned) {
  if (planned != partition) {
    check_fit(planned, module->function);
    partition = planned;
  }
}

void Imported::check_target(const Target& target) const {
  if (program().takes_bfloat16 && !has_features(target, target.gpu ? "cuda:sm_80" : kBf16Target) &&
      std::ranges::any_of(tasks(), uses_bfloat16, &ExtractedTask::task)) {
    throw InputError(
        "{} would only slow {} down, as it has no bf16 instructions; leave it out, or use a "
        "machine "
        "with {} or cuda:sm_80",
        advice::option("precision", "bf16"), target.name(), kBf16Target);
  }
}

std::string Imported::wanted_extension() const {
  std::string wanted;
  for (const ExtractedTask& task : tasks()) {
    for (const auto& intrinsic : intrinsics_for(task.task)) {
      const bool is_richer =
          intrinsic->target == kBf16Target || (intrinsic->target == kVnniTarget && wanted.empty());
      if (is_richer && fits(*intrinsic, task.task)) {
        wanted = intrinsic->target;
      }
    }
  }
  return wanted;
}

std::optional<std::size_t> Imported::task_starting(const std::string& start) const {
  const auto matches = [&](const ExtractedTask& task) { return task.key.starts_with(start); };
  if (std::ranges::count_if(tasks(), matches) != 1) {
    return std::nullopt;
  }
  return std::ranges::find_if(tasks(), matches) - tasks().begin();
}

const Imported::Hand* Imported::hand_for(std::size_t task) const {
  const Hand* found = nullptr;
  for (const Hand& hand : hands) {
    const std::string file = hand.file->path.string();
    const std::optional<std::size_t> own = task_starting(hand.schedule.task_key);
    if (!own) {
      throw InputError(
          "{}: give {}, or a line 'for KEY', where KEY starts just one of the model's task keys",
          file, advice::entry("hand-schedule", "KEY", "FILE"));
    }
    if (own == task && found != nullptr && found->file == hand.file) {
      throw InputError("{}: it has two schedules for one task; keep one", file);
    }
    found = own == task ? &hand : found;
  }
  return found;
}

const SourceFile* Imported::source_of(const Intrinsic& intrinsic) const {
  const auto is_it = [&](const auto& declared) { return declared.get() == &intrinsic; };
  const auto found = std::ranges::find_if(sources, [&](const SharedSourceFile& file) {
    return std::ranges::any_of(file->sections.intrinsics, is_it);
  });
  return found == sources.end() ? nullptr : found->get();
}

std::string Imported::summary(const ExtractedTask& task) const {
  return summary_of(task.task, module->size_names);
}

TaskInfo Imported::describe(const ExtractedTask& task) const {
  TaskInfo info{task.key,  summary(task), to_text(task.task),
                task.uses, task.weight,   typical_flops(task.task)};
  for (const auto& [size, range, usual] : task.task.sizes) {
    info.sizes.push_back({to_text(module->size_names.at(size)), range.low, range.high});
  }
  return info;
}

}  // namespace tunefarm::engine
