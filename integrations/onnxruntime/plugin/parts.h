#pragma once

#include "integrations/onnxruntime/plugin/options.h"
#include "integrations/onnxruntime/plugin/source.h"

namespace tunefarm::provider {

/// A region that the importer has accepted.
struct Part {
  std::vector<Ort::ConstNode> nodes;
  std::shared_ptr<const Source> source;
  Model model;
};

/// Splits off what tunefarm can compile, in as few parts as the other nodes allow, and logs why
/// each of those is left. No path leads out of a part and back into it.
std::vector<Part> parts_of(const Ort::ConstGraph& graph, const Options& options, const Log& log);

}  // namespace tunefarm::provider
