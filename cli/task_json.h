#pragma once

#include "cli/json.h"
#include "cli/model.h"
#include "compiler/ir/sizes.h"

namespace tunefarm::cli {

/// The fields that every listing of a task has.
inline Json task_json(const Model& model, const ExtractedTask& task) {
  Json sizes = Json::object();
  for (const auto& [name, range] : task.task.sizes) {
    sizes[model.graph.size_names.at(name).name()] = {range.low, range.high};
  }
  return {{"key", task.key},
          {"summary", model.summary(task)},
          {"uses", task.uses},
          {"flops", typical_flops(task.task)},
          {"sizes", sizes}};
}

}  // namespace tunefarm::cli
