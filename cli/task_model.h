#pragma once

#include "cli/options.h"
#include "cli/source_file.h"
#include "compiler/graph/module.h"

namespace tunefarm::cli {

/// The file's task as a model, with the sizes of --dim and the weights of --constant. A constant
/// that has none is among its inputs. Throws InputError.
Module task_as_model(const SourceFile& file, const Options& options);

}  // namespace tunefarm::cli
