#pragma once

#include "integrations/onnxruntime/plugin/replaced_weights.h"

namespace tunefarm::provider {

/// Why a node stays in ONNX Runtime whatever its neighbours do. Empty if it need not.
std::string refusal_of(const Ort::ConstNode& node, const ReplacedWeights& replaced);

}  // namespace tunefarm::provider
