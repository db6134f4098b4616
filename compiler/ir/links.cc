#include "compiler/ir/links.h"

#include <algorithm>
#include <span>

#include "compiler/ir/rows.h"
#include "support/basics.h"

namespace tunefarm {
namespace {

using Run = std::span<const Stage>;

bool is_read_in(Run run, const std::string& tensor) {
  return std::ranges::any_of(run, [&](const Stage& s) { return contains(sources_of(s), tensor); });
}

bool works_by_rows(Run run) {
  std::vector<const Stage*> stages;
  for (const Stage& stage : run) {
    stages.push_back(&stage);
  }
  return row_axes(stages).has_value();
}

/// Whether the first `length` of `stages` make a link. It takes all the arithmetic that follows its
/// reduction, and leaves the next link's padding to that one.
bool is_link(Run stages, std::size_t length) {
  const Run link = stages.first(length);
  const Run rest = stages.subspan(length);
  const auto is_needed = [&](const Stage& stage) { return is_read_in(rest, stage.name); };
  const auto starts_link = [](const Stage& stage) { return stage.reduces() || moves_data(stage); };
  const auto reader = std::ranges::find_if(
      rest, [&](const Stage& stage) { return contains(sources_of(stage), link.back().name); });
  return reader != rest.end() && starts_link(*reader) && starts_link(rest[0]) &&
         std::ranges::any_of(link, &Stage::reduces) && std::ranges::any_of(rest, &Stage::reduces) &&
         std::ranges::count_if(link, is_needed) == 1 &&
         !(rest[0].reduces() && works_by_rows(stages.first(length + 1)));
}

}  // namespace

std::vector<Task> links_of(const Task& task) {
  if (task.outputs != std::vector{task.stages.back().name} || works_by_rows(task.stages)) {
    return {task};
  }
  const std::set<std::string> constants = constants_of(task);
  std::vector<Task> links;
  std::vector<Input> inputs = task.inputs;
  for (Run rest = task.stages; !rest.empty();) {
    std::size_t length = 1;
    while (length < rest.size() &&
           (constants.contains(rest[length - 1].name) || !is_link(rest, length))) {
      ++length;
    }
    const Run link = rest.first(length);
    links.push_back({task.sizes, inputs, {link.begin(), link.end()}, {link.back().name}});
    inputs.push_back({link.back().tensor()});
    rest = rest.subspan(length);
  }
  return links.size() > 1 ? links : std::vector{task};
}

}  // namespace tunefarm
