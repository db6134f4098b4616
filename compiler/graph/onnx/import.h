#pragma once

#include <string>

#include "compiler/graph/graph.h"
#include "compiler/graph/onnx/dimensions.h"
#include "support/file.h"

namespace tunefarm {

/// Reads an ONNX file. Throws InputError, in the terms of the model's author, for anything that is
/// broken or that tunefarm lacks.
Graph import_onnx(const Path& path, const Dimensions& dimensions = {});

/// The same for a file's contents. `folder` is where its external data is.
Graph parse_onnx(std::string bytes, const Path& folder, const Dimensions& dimensions);

}  // namespace tunefarm
