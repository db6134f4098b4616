#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "compiler/graph/graph.h"
#include "support/file.h"

namespace tunefarm {

/// Values for a model's symbolic dimensions, by name.
using Dimensions = std::map<std::string, std::int64_t>;

/// Reads an ONNX file. Throws InputError, in the terms of the model's author, for anything that is
/// broken or that tunefarm lacks.
Graph import_onnx(const Path& path, const Dimensions& dimensions = {});

}  // namespace tunefarm
