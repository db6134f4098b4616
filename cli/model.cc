#include "cli/model.h"

#include "compiler/graph/onnx/import.h"
#include "support/error.h"
#include "support/text.h"

namespace tunefarm::cli {
namespace {

Dimensions parse_dimensions(const std::vector<std::string>& flags) {
  Dimensions dimensions;
  for (const std::string& flag : flags) {
    const std::size_t equals = flag.rfind('=');
    const std::int64_t size = parse_integer(flag.substr(equals + 1)).value_or(0);
    if (equals == std::string::npos || size < 1) {
      throw InputError(
          "--dim {}: give a dimension's name and one positive size, as in --dim batch=8",
          printable(flag));
    }
    if (!dimensions.emplace(flag.substr(0, equals), size).second) {
      throw InputError("--dim gives '{}' twice", printable(flag.substr(0, equals)));
    }
  }
  return dimensions;
}

}  // namespace

Model::Model(const Options& options)
    : graph(import_onnx(options.model, parse_dimensions(options.dimensions))),
      extraction(extract_tasks(graph.program)) {}

std::vector<std::string> Model::keys() const {
  std::vector<std::string> keys;
  keys.reserve(tasks().size());
  for (const ExtractedTask& task : tasks()) {
    keys.push_back(task.key);
  }
  return keys;
}

}  // namespace tunefarm::cli
