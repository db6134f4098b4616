#pragma once

#include <cstdint>

#include "compiler/onnx/builder.h"
#include "support/file.h"

namespace tunefarm::onnx {
class TensorProto;
}

namespace tunefarm::importer {

/// The type for one of ONNX's type numbers. Throws InputError for those that tunefarm lacks.
Type type_from_onnx(std::int64_t number);

/// Moves the data of `tensor` into a new weight. `folder` is where external data is.
Operand take_weight(onnx::TensorProto& tensor, const Path& folder, ModuleBuilder& builder);

}  // namespace tunefarm::importer
