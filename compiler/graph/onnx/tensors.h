#pragma once

#include <cstdint>

#include "compiler/ir/type.h"

namespace tunefarm::importer {

/// The type for one of ONNX's type numbers. Throws InputError for those that tunefarm lacks.
Type type_from_onnx(std::int32_t number);

}  // namespace tunefarm::importer
