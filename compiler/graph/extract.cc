#include "compiler/graph/extract.h"

#include <fmt/core.h>

#include <algorithm>
#include <ranges>

#include "compiler/graph/bands.h"
#include "compiler/graph/fusion.h"
#include "compiler/graph/task_maker.h"
#include "compiler/ir/links.h"
#include "compiler/ir/text.h"
#include "support/text.h"

namespace tunefarm {
namespace {

std::vector<std::string> rewrites_for(const Task& program, const Function& function) {
  const bool is_for_gpu = function.family == Family::gpu;
  const char* cpu_sums = function.family == Family::aarch64 ? "sum_signed" : "sum_integers";
  // Folding views hides some reshapes, and turns some transposes into new ones.
  std::vector<std::string> names{"settle_literal_indices",
                                 "remove_unused",
                                 is_for_gpu ? "sum_codes" : cpu_sums,
                                 "fold_scales",
                                 "ungroup_statistics",
                                 kLayOut,
                                 "delay_reshapes",
                                 "fold_views",
                                 "delay_reshapes",
                                 "read_in_place",
                                 "turn_operands",
                                 is_for_gpu ? "round_factors" : "fill_runs"};
  // Scaled weights could leave float16's range, and a GPU scales its sums for next to nothing.
  if (is_for_gpu && (program.precision == Type::float16 ||
                     std::ranges::count(program.stages, Type::float16, &Stage::precision) > 0)) {
    std::erase(names, "fold_scales");
  }
  return names;
}

/// Adds a call for each group, to the phase that it belongs in.
void add_calls(const std::vector<FusedGroup>& groups, const TaskMaker& maker,
               const std::string& stepping, Partition& partition,
               const std::function<void()>& between_groups) {
  std::map<std::pair<bool, std::string>, std::size_t> numbers;
  for (const FusedGroup& group : groups) {
    between_groups();
    Phase& phase = group.constant ? partition.on_load : partition.on_run;
    TaskCall call{{}, {}, {group.stages.back()->name}};
    for (const Task& band : split_into_bands(maker.task_of(group, call.inputs), stepping)) {
      std::string key = key_of(band);
      const auto [known, is_new] =
          numbers.emplace(std::pair(group.constant, key), phase.tasks.size());
      if (is_new) {
        phase.tasks.push_back({band, std::move(key)});
      }
      call.bands.push_back(known->second);
    }
    std::ranges::transform(group.stages, std::back_inserter(call.stages), &Stage::name);
    phase.add(std::move(call));
  }
}

}  // namespace

Partition extract_tasks(Function function, const std::function<void()>& between_passes) {
  Rulings rulings;
  return extract_tasks(std::move(function), rulings, between_passes);
}

Partition extract_tasks(Function function, Rulings& rulings,
                        const std::function<void()>& between_passes) {
  Task program = std::move(function.body);
  Partition partition;
  if (function.is_one_task) {
    if (program.allows_empty) {
      throw InputError("'allow empty' is for a whole model, and no tensor of a task may be empty");
    }
    if (is_rounded(program.precision)) {
      program = narrow_products(std::move(program));
    }
    TaskCall call{{0}, {}, program.outputs};
    std::ranges::transform(program.inputs, std::back_inserter(call.inputs), &Input::name);
    partition.on_run = {{{program, key_of(program), 1, 1}}, {call}};
    return partition;
  }
  const Task offer{.sizes = {},
                   .inputs = {},
                   .stages = {},
                   .outputs = {},
                   .intrinsics = program.intrinsics,
                   .required = program.required,
                   .forbids_winograd = program.forbids_winograd};
  partition.rewrites = rewrites_for(program, function);
  for (const std::string& name : partition.rewrites) {
    if (name == kLayOut) {
      partition.layouts = choose_layouts(program, rulings);
    }
    program = rewrite(std::move(program), name, partition.layouts);
    between_passes();
  }
  partition.aliases = find_aliases(program);
  std::vector<FusedGroup> groups = fuse_stages(program, partition.aliases);
  between_passes();
  groups = merge_groups(program, std::move(groups));
  between_passes();
  // An intrinsic's sketch and its hand schedules are for a task with one product.
  if (offer.intrinsics.empty() && offer.required.empty()) {
    const auto join = function.family == Family::gpu ? attention_groups : chain_groups;
    groups = join(program, std::move(groups));
    groups = feed_groups(program, partition.aliases, std::move(groups), rulings);
    groups = keep_codes(program, partition.aliases, std::move(groups));
  }
  add_calls(groups, TaskMaker(program, offer), program.stepping, partition, between_passes);
  return partition;
}

Function function_on(const Target& target, Task body, bool is_one_task) {
  const Family cpu = target.instructions.is_arm() ? Family::aarch64 : Family::x86_64;
  return {std::move(body), is_one_task, target.gpu ? Family::gpu : cpu};
}

std::string summary_of(const Task& task, const Bindings& size_names) {
  const auto text = [&](const Expr& extent) {
    const std::string plain = to_text(substitute(extent, size_names));
    return extent.operands().empty() ? plain : "(" + plain + ")";
  };
  const std::string_view times = task.sizes.empty() ? "x" : " x ";
  const auto describe = [&](const Stage& reduction) {
    return reduction.name + " " + join(extents_of(reduction.reduction_axes), times, text);
  };
  std::vector<std::string> parts;
  for (const Stage& stage : task.stages) {
    if (stage.reduces()) {
      parts.push_back(describe(stage));
    } else if (!moves_data(stage) || (parts.empty() && &stage == &task.stages.back())) {
      parts.push_back(stage.name);
    }
  }
  constexpr std::ptrdiff_t kMostParts = 5;
  if (const std::vector<Task> links = links_of(task); links.size() > 1) {
    parts = {join(links, " | ", [&](const Task& link) {
      const bool has_several = std::ranges::count_if(link.stages, &Stage::reduces) > 1;
      return has_several ? link.outputs[0]
                         : describe(*std::ranges::find_if(link.stages, &Stage::reduces));
    })};
  } else if (std::ssize(parts) > kMostParts) {
    parts.erase(parts.begin() + kMostParts - 2, parts.end() - 1);
    parts.insert(parts.end() - 1, "...");
  }
  const std::string shape = join(extents_of(task.stages.back().axes), times, text);
  return join(parts, " + ") + " -> " + (shape.empty() ? "scalar" : shape) +
         join(task.sizes, "", [&](const Size& size) {
           const auto [low, high] = size.mostly();
           return fmt::format(", {}={}..{}{}", text(variable(size.name)), low, high,
                              high < size.range.high ? "+" : "");
         });
}

}  // namespace tunefarm
