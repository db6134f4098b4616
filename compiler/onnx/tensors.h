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

/// An empty tensor of that type, which may also be a Narrow.
Operand empty_of_type(std::int64_t number);

/// The int32 that `byte` holds for the element at `place`, where elements of so many `bits` are
/// packed from the low ones up.
Expr bit_field(const Expr& byte, const Expr& place, std::int64_t bits);

/// Makes a weight of `tensor`, which must last until the builder has finished. `folder` is where
/// external data is.
Operand take_weight(onnx::TensorProto& tensor, const Path& folder, ModuleBuilder& builder);

}  // namespace tunefarm::importer
