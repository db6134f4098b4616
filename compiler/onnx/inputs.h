#pragma once

#include <vector>

#include "compiler/onnx/builder.h"
#include "compiler/onnx/dimensions.h"

namespace tunefarm::onnx {
class ValueInfoProto;
}

namespace tunefarm::importer {

/// Adds a model's inputs to `builder`, and a size for each dimension that has a range. A dimension
/// with neither a size nor a name is known as `INPUT:AXIS`. Throws InputError, which shows every
/// flag that is missing.
std::vector<Operand> import_inputs(const std::vector<const onnx::ValueInfoProto*>& inputs,
                                   const Dimensions& dimensions, ModuleBuilder& builder);

}  // namespace tunefarm::importer
