#pragma once

#include <tunefarm/farm.h>

#include "integrations/onnxruntime/plugin/replaced_weights.h"
#include "support/file.h"

namespace tunefarm::provider {

/// How a session writes and reads EPContext models.
struct ContextOptions {
  bool is_written = false;
  bool is_embedded = false;
  Path model = {};  ///< Where the EPContext model goes or is, if the session says.
  std::string node_prefix = {};
  bool is_trusted = false;  ///< Libraries that others made may be loaded.
};

struct Options {
  FarmSettings farm = {};
  ModelSettings model = {};
  CompileSettings compile = {};
  std::optional<TuneSettings> tune = {};  ///< A job to run before each compile.
  Path cache = {};                        ///< Empty for none.
  ContextOptions context = {};
  ReplacedWeights replaced;
};

/// The provider's options and the session's own. Throws InputError for one that is wrong or
/// unknown.
Options options_of(const OrtSessionOptions& session);

}  // namespace tunefarm::provider
