#pragma once

#include <tunefarm/import.h>

#include <optional>

#include "integrations/onnxruntime/plugin/graph_proto.h"

namespace tunefarm::provider {

/// Nodes that become one library, each after those that it reads, and what crosses their border.
struct Region {
  std::vector<Ort::ConstNode> nodes = {};
  Values inputs = {};
  Values weights = {};
  Values outputs = {};
};

/// Extents that a library is to be compiled for, by input and axis.
using Pins = std::map<std::pair<std::string, int>, std::int64_t>;

/// The pin of an axis that is to be open, though the graph gives it an extent.
inline constexpr std::int64_t kOpenAxis = -1;

/// A region as an ONNX model, which outlives ONNX Runtime's graph. Its weights stay on disk.
class Source {
 public:
  /// Throws InputError, which starts with the node at fault.
  Source(const Ort::ConstGraph& graph, const Region& region);

  /// The file that the session was made from, if that is sure to compute what the region does.
  /// ONNX Runtime has rewritten the graph, and only the file has the tasks that were tuned for it.
  static std::optional<Source> from_file(const Ort::ConstGraph& graph, const Region& region);

  /// It ignores the settings' dimensions that it does not have. Throws InputError.
  Model import(ModelSettings settings, const Pins& pins = {}) const;

  /// A hash of all that it holds, weights included.
  std::string digest() const;

  const std::string& name() const { return name_; }

 private:
  Source() = default;

  std::string name_;
  Descriptor file_;
  std::filesystem::file_time_type written_;  ///< The file may be the user's, and change.
  std::optional<WeightFile> weights_;
};

}  // namespace tunefarm::provider
