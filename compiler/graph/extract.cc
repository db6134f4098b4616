#include "compiler/graph/extract.h"

#include <fmt/core.h>

#include <algorithm>
#include <ranges>

#include "compiler/graph/bands.h"
#include "compiler/graph/fusion.h"
#include "compiler/graph/rewrites.h"
#include "compiler/ir/affine.h"
#include "compiler/ir/links.h"
#include "compiler/ir/match.h"
#include "compiler/ir/sizes.h"
#include "compiler/ir/text.h"
#include "compiler/ir/window.h"
#include "support/text.h"

namespace tunefarm {
namespace {

bool uses_size(const Task& task, const std::string& size) {
  std::vector<Expr> exprs;
  for (const Input& input : task.inputs) {
    exprs.insert(exprs.end(), input.shape.begin(), input.shape.end());
  }
  for (const Stage& stage : task.stages) {
    std::ranges::move(extents_of(stage.all_axes()), std::back_inserter(exprs));
    exprs.push_back(stage.body);
  }
  return std::ranges::any_of(exprs, [&](const Expr& expr) { return uses_variable(expr, size); });
}

/// Whether it is a product of two parts of one tensor, as of the queries and keys of a merged
/// projection. Its task takes that tensor as two inputs, so that a schedule can pack just one.
bool multiplies_slices(const Stage& stage) {
  const Expr& body = stage.body;
  return stage.reduces() && body.op() == Op::mul && body[0].op() == Op::read &&
         body[1].op() == Op::read && body[0].name() == body[1].name() && body[0] != body[1];
}

/// Turns groups into tasks whose names depend on nothing outside the group.
class Extractor {
 public:
  Extractor(const Task& program, const Task& offer)
      : program_(program), offer_(offer), constants_(constants_of(program)) {
    for (const Input& input : program.inputs) {
      tensors_.emplace(input.name, input);
    }
    for (const Stage& stage : program.stages) {
      tensors_.emplace(stage.name, stage.tensor());
    }
    for (const std::string& output : program.outputs) {
      constants_.erase(output);
    }
  }

  void add(const FusedGroup& group, Phase& phase) {
    TaskCall call{{}, {}, {group.stages.back()->name}};
    Task whole = canonical_task(group, call.inputs);
    if (!group.constant) {
      apply_offer(whole);
    }
    for (const Task& band : split_into_bands(whole)) {
      std::string key = key_of(band);
      const auto [known, is_new] = numbers_[&phase].emplace(key, phase.tasks.size());
      if (is_new) {
        phase.tasks.push_back({band, std::move(key)});
      }
      call.bands.push_back(known->second);
    }
    phase.add(std::move(call));
  }

 private:
  void apply_offer(Task& task) const {
    if (offer_.takes_bfloat16) {
      task = narrow_products(std::move(task));
    }
    std::ranges::copy_if(offer_.intrinsics, std::back_inserter(task.intrinsics),
                         [&](const auto& intrinsic) { return fits(*intrinsic, task); });
    if (!offer_.required.empty() && fits(*intrinsic_named(offer_, offer_.required), task)) {
      task.required = offer_.required;
    }
    task.forbids_winograd =
        offer_.forbids_winograd && std::ranges::any_of(task.stages, [&](const Stage& stage) {
          return sliding_window_of(task, stage).has_value();
        });
  }

  Task canonical_task(const FusedGroup& group, std::vector<std::string>& arguments) {
    Task task{program_.sizes, {}, {}, {}};
    std::map<std::string, std::string> names;
    std::set<std::string> taken;
    std::map<std::string, int> repeats;
    const auto rename = [&](const std::string& original, const std::string& role) {
      std::string name = role;
      while (!taken.insert(name).second) {
        name = role + std::to_string(++repeats[role] + 1);
      }
      return names[original] = name;
    };
    for (Stage stage : group.stages | std::views::transform([](const Stage* s) { return *s; })) {
      const bool parts = multiplies_slices(stage) &&
                         std::ranges::count(group.stages, stage.body[0].name(), &Stage::name) == 0;
      const Expr body = stage.body;
      stage.body = replace_reads(body, [&](const Expr& access) {
        const std::string source = access.name() + (parts && access == body[1] ? " again" : "");
        if (!names.contains(source)) {
          Input input{tensors_.at(access.name()),
                      !group.constant && constants_.contains(access.name())};
          input.name = rename(source, input.constant ? "w" : "x");
          task.inputs.push_back(std::move(input));
          arguments.push_back(access.name());
        }
        return read(names.at(source), access.type(), access.operands());
      });
      stage.body = simplify(stage.body, ranges_of(task.sizes, stage));
      stage.name = rename(stage.name, stage.name.substr(0, stage.name.find('_', 1)));
      task.stages.push_back(std::move(stage));
    }
    task.outputs = {task.stages.back().name};
    std::erase_if(task.sizes, [&](const Size& size) { return !uses_size(task, size.name); });
    return task;
  }

  const Task& program_;
  const Task& offer_;  ///< It says which intrinsics and methods schedules may use.
  std::set<std::string> constants_;
  std::map<std::string, Tensor> tensors_;
  std::map<const Phase*, std::map<std::string, std::size_t>> numbers_;
};

}  // namespace

Partition extract_tasks(Function function, const std::function<void()>& between_passes) {
  Task program = std::move(function.body);
  Partition partition;
  if (function.is_one_task) {
    if (program.takes_bfloat16) {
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
                   .forbids_winograd = program.forbids_winograd,
                   .takes_bfloat16 = program.takes_bfloat16};
  for (const auto pass :
       {settle_literal_indices, remove_unused, fold_scales, choose_layouts, fold_views}) {
    program = pass(std::move(program));
    between_passes();
  }
  partition.aliases = find_aliases(program);
  std::vector<FusedGroup> groups = fuse_stages(program, partition.aliases);
  between_passes();
  groups = merge_groups(program, std::move(groups));
  between_passes();
  // An intrinsic's sketch and its hand schedules are for a task with one product.
  if (offer.intrinsics.empty() && offer.required.empty()) {
    program.takes_bfloat16 = offer.takes_bfloat16;
    groups = chain_groups(program, std::move(groups));
  }
  Extractor extractor(program, offer);
  for (const FusedGroup& group : groups) {
    between_passes();
    extractor.add(group, group.constant ? partition.on_load : partition.on_run);
  }
  return partition;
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
           return fmt::format(", {}={}..{}", text(variable(size.name)), size.range.low,
                              size.range.high);
         });
}

}  // namespace tunefarm
