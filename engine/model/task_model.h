#pragma once

#include <tunefarm/import.h>

#include "compiler/graph/module.h"
#include "engine/model/source_file.h"

namespace tunefarm::engine {

/// The file's task as a model, with the settings' sizes and constants. A constant that has no
/// values is among its inputs. Throws InputError.
Module task_as_model(const SourceFile& file, const ModelSettings& settings);

}  // namespace tunefarm::engine
