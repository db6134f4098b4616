#pragma once

#include <vector>

#include "compiler/onnx/builder.h"
#include "compiler/onnx/dimensions.h"

namespace tunefarm::onnx {
class ValueInfoProto;
}

namespace tunefarm::importer {

/// Adds a model's inputs to `builder`, with the sizes that its Relations give them. A dimension
/// without a name is known as `INPUT:AXIS`. Throws InputError.
std::vector<Operand> import_inputs(const std::vector<const onnx::ValueInfoProto*>& inputs,
                                   const Dimensions& dimensions, ModuleBuilder& builder);

}  // namespace tunefarm::importer
