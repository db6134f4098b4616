#include "cli/model.h"

#include <map>
#include <set>

#include "cli/schedule_file.h"
#include "cli/task_model.h"
#include "compiler/ir/match.h"
#include "compiler/ir/sizes.h"
#include "compiler/ir/text.h"
#include "compiler/onnx/import.h"
#include "support/error.h"
#include "support/text.h"

namespace tunefarm::cli {

Model::Model(const Options& options) {
  const bool is_task = is_source(options.model);
  if (is_task) {
    read_task_file(options);
  } else if (options.constants.empty()) {
    std::string bytes = read_file(options.model, std::numeric_limits<int>::max());
    const Dimensions dimensions = parse_dimensions(dims_of(options));
    graph = about(options.model.string(), [&] {
      return parse_onnx(std::move(bytes), options.model.parent_path(), dimensions);
    });
  } else {
    throw InputError("--constant is for a task file; an ONNX model has its own weights");
  }
  for (const Path& path : options.intrinsics) {
    if (add_file(path, false)->sections.intrinsics.empty()) {
      throw InputError("{}: it declares no intrinsic", path.string());
    }
  }
  allow_intrinsics(options);
  std::ranges::for_each(options.hand_schedules, [&](const auto& flag) { add_hand_schedule(flag); });
  require_intrinsic(options.required_intrinsic);
  graph.entry().body.forbids_winograd |= options.no_winograd;
  graph.entry().body.takes_bfloat16 =
      options.precision.empty() ? graph.entry().body.takes_bfloat16 : options.precision == "bf16";
  extraction = about(options.model.string(), [&] { return extract_tasks(graph.entry()); });
}

void Model::read_task_file(const Options& options) {
  const SourceFile first(options.model);
  if (!first.sections.task) {
    throw InputError("{}: it has no task\n  give it with --hand-schedule or --intrinsic",
                     options.model.string());
  }
  graph = task_as_model(first, options);
  const bool takes_schedules = !options.ignore_schedule && options.hand_schedules.empty();
  add_file(options.model, takes_schedules);
  const Path beside = Path(options.model).replace_extension(".schedule");
  if (first.sections.schedules.empty() && beside != options.model &&
      std::filesystem::exists(beside)) {
    add_file(beside, takes_schedules);
  }
}

SharedSourceFile Model::add_file(const Path& path, bool takes_schedules) {
  const SharedSourceFile& file = files_.emplace_back(std::make_shared<const SourceFile>(path));
  for (const auto& intrinsic : file->sections.intrinsics) {
    file->blame([&] { declare(graph.entry().body.intrinsics, intrinsic); });
  }
  for (const HandSchedule& schedule : file->sections.schedules) {
    if (takes_schedules) {
      hands.push_back({schedule, file});
    }
  }
  return file;
}

void Model::add_hand_schedule(const std::string& flag) {
  const std::size_t end = flag.find_first_not_of("0123456789abcdef");
  const bool has_key = end != std::string::npos && flag[end] == '=';
  const std::size_t before = hands.size();
  const Path path = flag.substr(has_key ? end + 1 : 0);
  if (!has_key && flag.find('=') != std::string::npos && !std::filesystem::exists(path)) {
    task_starting("?", "--hand-schedule " + printable(flag));
  }
  add_file(path, true);
  if (hands.size() == before) {
    throw InputError("{}: it has no schedule", path.string());
  }
  if (has_key) {
    hands.back().schedule.task_key = flag.substr(0, end);
  }
}

void Model::allow_intrinsics(const Options& options) {
  for (const std::string& wanted : options.allowed_intrinsics) {
    std::set<std::string> offered;
    for (const wire::Winner& winner : read_schedule_file(options.schedules)) {
      for (const auto& intrinsic : parse_task(winner.task()).intrinsics) {
        if (*offered.insert(identity_of(*intrinsic)).first == wanted) {
          declare(graph.entry().body.intrinsics, intrinsic);
        }
      }
    }
    if (!offered.contains(wanted)) {
      throw InputError("--allow-intrinsic {}: {} has {}", printable(wanted),
                       options.schedules.string(),
                       offered.empty() ? "no declarations" : "only " + join(offered, ", "));
    }
  }
}

void Model::require_intrinsic(const std::string& name) {
  Task& program = graph.entry().body;
  program.required = name.empty() ? program.required : name;
  if (program.required.empty()) {
    return;
  }
  const auto required = about(name.empty() ? files_.at(0)->path.string() : "--require-intrinsic",
                              [&] { return intrinsic_named(program, program.required); });
  if (!fits(*required, program)) {
    throw InputError("{} is required, but no stage computes what it does:\n  {}", required->name,
                     to_text(required->stage));
  }
}

Options Model::adapt(Options options) const {
  for (const ExtractedTask& task : tasks()) {
    for (const auto& intrinsic : intrinsics_for(task.task)) {
      const bool is_richer = intrinsic->target == kBf16Target ||
                             (intrinsic->target == kVnniTarget && options.wanted_extension.empty());
      if (is_richer && fits(*intrinsic, task.task)) {
        options.wanted_extension = intrinsic->target;
      }
    }
  }
  return options;
}

void Model::check_target(const Target& target) const {
  if (graph.entry().body.takes_bfloat16 &&
      !has_features(target, target.gpu ? "cuda:sm_80" : kBf16Target) &&
      std::ranges::any_of(tasks(),
                          [](const ExtractedTask& task) { return uses_bfloat16(task.task); })) {
    throw InputError(
        "--precision bf16 would only slow {} down, as it has no bf16 instructions; leave the flag "
        "out, or use a machine with {} or cuda:sm_80",
        target.name(), kBf16Target);
  }
}

std::size_t Model::task_starting(const std::string& key, std::string_view subject) const {
  const auto matches = [&](const ExtractedTask& task) { return task.key.starts_with(key); };
  if (std::ranges::count_if(tasks(), matches) != 1) {
    throw InputError(
        "{}: give {}, where KEY starts just one of the keys that 'tunefarm tasks' lists", subject,
        subject == "--task" ? "--task KEY" : "KEY=FILE to --hand-schedule, or a line 'for KEY'");
  }
  return std::ranges::find_if(tasks(), matches) - tasks().begin();
}

const Model::Hand* Model::hand_for(std::size_t task) const {
  const Hand* found = nullptr;
  for (const Hand& hand : hands) {
    if (task_starting(hand.schedule.task_key, hand.file->path.string()) != task) {
      continue;
    }
    if (found != nullptr && found->file == hand.file) {
      throw InputError("{}: it has two schedules for one task; keep one", hand.file->path.string());
    }
    found = &hand;
  }
  return found;
}

const SourceFile* Model::source_of(const Intrinsic& intrinsic) const {
  const auto is_it = [&](const auto& declared) { return declared.get() == &intrinsic; };
  const auto found = std::ranges::find_if(files_, [&](const SharedSourceFile& file) {
    return std::ranges::any_of(file->sections.intrinsics, is_it);
  });
  return found == files_.end() ? nullptr : found->get();
}

std::vector<std::string> Model::keys() const {
  std::vector<std::string> keys;
  std::ranges::transform(tasks(), std::back_inserter(keys), &ExtractedTask::key);
  return keys;
}

std::string Model::summary(const ExtractedTask& task) const {
  return summary_of(task.task, graph.size_names);
}

}  // namespace tunefarm::cli
