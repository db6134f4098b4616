#pragma once

#include <string>

#include "compiler/graph/module.h"
#include "compiler/onnx/dimensions.h"
#include "support/file.h"

namespace tunefarm {

/// Reads the contents of an ONNX file, whose external data is in `folder`. Throws InputError, in
/// the terms of the model's author, for anything that is broken or that tunefarm lacks.
Module parse_onnx(std::string bytes, const Path& folder, const Dimensions& dimensions);

/// The fingerprint of the Module that they give, at the cost of no import. Throws InputError.
std::string onnx_fingerprint(const std::string& bytes);

}  // namespace tunefarm
