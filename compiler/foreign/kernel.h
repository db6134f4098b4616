#pragma once

#include <array>
#include <map>
#include <optional>

#include "compiler/foreign/formula.h"
#include "compiler/ir/type.h"

namespace tunefarm::foreign {

/// Of all a kernel's arguments and answers together.
inline constexpr std::int64_t kMostBytes = std::int64_t{1} << 30;

/// Data that is too big for a task's text, by its hash.
using Blobs = std::map<std::string, std::string>;

/// What an array holds: a blob, or else one element over and over.
struct Contents {
  std::string blob = {};
  std::string each = {};
};

struct Argument {
  Type type = Type::float32;
  std::int64_t count = 1;
  bool by_value = false;
  std::string symbol = {};  ///< If set, it fills that variable of a GPU's, and is not passed.
  Contents contents = {};

  /// An element may be off from it by `absolute`, and by `relative` times its own size.
  std::optional<Contents> answer = {};
  double absolute = 0;
  double relative = 0;

  std::int64_t bytes() const { return count * bytes_of(type); }
};

struct Parameter {
  std::string name;
  std::vector<Datum> values;  ///< Numbers and strings.
};

/// A value for each of a kernel's parameters.
using Configuration = std::vector<Datum>;

/// A function in somebody's own source, and all that it takes to build, run and check it. Its
/// formulas are over its parameters.
struct Kernel {
  enum class Language { c, cpp, cuda };

  std::string name;       ///< Of the function. Parameters in it, as of a template, are replaced.
  std::string size = {};  ///< Of its problem, in short: "4096x4096".
  Language language = Language::cpp;
  std::vector<std::string> sources = {};
  Formula source = {};  ///< Picks among those.
  std::map<std::string, std::string> headers = {};
  std::vector<std::string> options = {};

  /// If they have no values, each job brings its configurations.
  std::vector<Parameter> parameters = {};
  std::vector<Formula> restrictions = {};
  std::vector<std::pair<std::string, Formula>> defines = {};

  /// If set, this parameter names a blob: an object file of another compiler's, to link in.
  std::string object = {};

  std::array<Formula, 3> grid = {};  ///< These three only for CUDA.
  std::array<Formula, 3> block = {};
  Formula shared_bytes = {};

  std::vector<Argument> arguments = {};
  std::int64_t iterations = 7;  ///< The fewest timings of each configuration.

  std::vector<std::string> parameter_names() const;

  /// Whether it meets the restrictions.
  bool allows(const Configuration& configuration) const;

  /// What an application looks its winner up by: "convolution@4096x4096".
  std::string label() const;

  /// Those of its arguments and answers.
  std::vector<std::string> blobs() const;

  /// What `object` names, if anything.
  std::optional<std::string> object_of(const Configuration& configuration) const;
};

/// Puts `bytes` among `blobs`, unless all their elements are the same.
Contents contents_of(std::string bytes, std::int64_t element_bytes, Blobs& blobs);

/// `bytes` over and over, `size` in all. Throws InputError if they do not fit.
std::string repeated(const std::string& bytes, std::int64_t size);

/// Whether a task's text, or a job's program, is a kernel's.
bool is_kernel(std::string_view text);

/// Two lines: "kernel 1 LABEL", and JSON. Its hash is its key.
std::string to_text(const Kernel& kernel);

/// Reads those two lines, and takes no notice of the label or of more. Throws InputError.
Kernel parse_kernel(std::string_view text);

/// The line "configuration 1", and one like `tile = 4` for each parameter. It stands where a tensor
/// task has a schedule.
std::string to_text(const Kernel& kernel, const Configuration& configuration);

/// All those in `text`. Throws InputError.
std::vector<Configuration> parse_configurations(const Kernel& kernel, std::string_view text);

/// There must be just one.
Configuration parse_configuration(const Kernel& kernel, std::string_view text);

}  // namespace tunefarm::foreign
