#include <tunefarm/import.h>

#include "engine/model/imported.h"

namespace tunefarm {

Model::Model(engine::Imported imported)
    : imported_(std::make_shared<const engine::Imported>(std::move(imported))) {}

Model::Model(const Path& path, const ModelSettings& settings)
    : Model(engine::import_model({path}, settings)) {}

Model Model::from_onnx(std::string bytes, const ModelSettings& settings) {
  return Model(engine::import_model({.bytes = std::move(bytes)}, settings));
}

std::vector<TaskInfo> Model::tasks() const {
  std::vector<TaskInfo> tasks;
  for (const ExtractedTask& task : imported_->tasks()) {
    tasks.push_back(imported_->describe(task));
  }
  return tasks;
}

}  // namespace tunefarm
