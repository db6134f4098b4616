#include "cli/session.h"

#include <algorithm>
#include <limits>
#include <random>

#include "compiler/ir/value.h"
#include "compiler/onnx/dimensions.h"
#include "support/error.h"
#include "support/text.h"

namespace tunefarm::cli {
namespace {

/// Floats from -1 to 1. The rest are 0, which is in range as an index.
Array seeded(DLDataType type, std::vector<std::int64_t> shape) {
  Array array = Array::zeros(type, std::move(shape));
  std::mt19937 random(array.bytes.size());
  std::uniform_real_distribution<float> uniform(-1, 1);
  const Type real = type.bits == 16 ? Type::float16 : Type::float32;
  for (std::int64_t i = 0; type.code == kDLFloat && i < std::ssize(array.bytes) / bytes_of(real);
       ++i) {
    store_value(real, array.bytes.data(), i, {.real = uniform(random)});
  }
  return array;
}

Array read_array(const Path& path) {
  const std::string file = read_file(path, std::numeric_limits<std::int64_t>::max());
  try {
    return parse_npy(file);
  } catch (const InputError& error) {
    throw InputError("{}: {}", path.string(), error.what());
  }
}

/// The files that --input gives, by input. Both a name and a path may hold '='.
std::map<std::string, Path> input_files(const Options& options, const LoadedModel& model) {
  std::map<std::string, Path> files;
  for (const std::string& flag : options.inputs) {
    std::optional<std::string> name;
    for (const TunefarmTensorInfo& input : model.inputs()) {
      if (flag.starts_with(std::string(input.name) + "=")) {
        name = std::max(name, std::optional<std::string>(input.name));
      }
    }
    if (!name) {
      throw InputError("--input {}: give NAME=FILE.npy, where the model's inputs are: {}",
                       printable(flag), join(model.inputs(), ", ", [](const auto& input) {
                         return "'" + printable(input.name) + "'";
                       }));
    }
    if (!files.emplace(*name, flag.substr(name->size() + 1)).second) {
      throw InputError("--input gives '{}' twice", printable(*name));
    }
  }
  return files;
}

using Sizes = Session::Sizes;

/// The size of each dimension: as a given input has it, or as a flag gives it, or its largest.
Sizes choose_sizes(const Options& options, const LoadedModel& model,
                   const std::map<std::string, Array>& given) {
  std::map<std::string, Range> ranges;
  Sizes sizes;
  for (std::size_t i = 0; i < model.inputs().size(); ++i) {
    const TunefarmTensorInfo& input = model.inputs()[i];
    const auto array = given.find(input.name);
    for (int axis = 0; axis < input.ndim; ++axis) {
      if (const TunefarmDimension* dimension = model.dimension(i, axis)) {
        ranges[dimension->name] = {dimension->low, dimension->high};
        if (array != given.end() && std::ssize(array->second.shape) == input.ndim) {
          sizes[dimension->name] =
              std::clamp(array->second.shape[axis], dimension->low, dimension->high);
        }
      }
    }
  }
  for (const auto& [name, setting] : parse_dimensions(dims_of(options))) {
    const auto range = ranges.find(name);
    if (range == ranges.end()) {
      throw InputError("--dim names '{}', but the library has no such open dimension",
                       printable(name));
    }
    const auto [low, high] = range->second;
    const Range* size = std::get_if<Range>(&setting);
    if (size == nullptr || size->low != size->high || size->low < low || size->low > high) {
      throw InputError("--dim {} needs one size from {} to {}", printable(name), low, high);
    }
    if (sizes.try_emplace(name, size->low).first->second != size->low) {
      throw InputError("--dim {} differs from what a given input has", printable(name));
    }
  }
  for (const auto& [name, range] : ranges) {
    sizes.emplace(name, range.high);
  }
  return sizes;
}

}  // namespace

Session::Session(const Options& options, bool seed_the_rest)
    : model_(options.model, options.threads) {
  std::map<std::string, Array> given;
  for (const auto& [name, path] : input_files(options, model_)) {
    given.emplace(name, read_array(path));
  }
  sizes_ = choose_sizes(options, model_, given);
  for (const TunefarmTensorInfo& input : model_.inputs()) {
    if (!given.contains(input.name) && !seed_the_rest) {
      throw InputError("the model's input '{0}' is missing; add --input {0}=FILE.npy",
                       printable(input.name));
    }
    inputs_.push_back(given.contains(input.name)
                          ? std::move(given.at(input.name))
                          : seeded(input.dtype, input_shape(inputs_.size())));
  }
  std::ranges::transform(inputs_, std::back_inserter(input_views_), &Array::view);
  for (const TunefarmTensorInfo& output : model_.outputs()) {
    outputs_.push_back(
        Array::zeros(output.dtype, model_.output_shape(input_views_, outputs_.size())));
  }
  std::ranges::transform(outputs_, std::back_inserter(output_views_), &Array::view);
}

Milliseconds Session::run() const {
  const auto started = Clock::now();
  model_.run(input_views_, output_views_);
  return Clock::now() - started;
}

void Session::profile(TunefarmObserver observer, void* user) const {
  model_.profile(input_views_, output_views_, observer, user);
}

std::vector<std::int64_t> Session::input_shape(std::size_t input) const {
  std::vector<std::int64_t> shape;
  for (int axis = 0; axis < model_.inputs()[input].ndim; ++axis) {
    const TunefarmDimension* open = model_.dimension(input, axis);
    shape.push_back(open != nullptr ? sizes_.at(open->name) : model_.inputs()[input].shape[axis]);
  }
  return shape;
}

}  // namespace tunefarm::cli
