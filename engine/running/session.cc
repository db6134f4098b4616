#include "engine/running/session.h"

#include <algorithm>
#include <random>

#include "compiler/ir/value.h"
#include "compiler/onnx/dimensions.h"
#include "support/error.h"
#include "support/text.h"

namespace tunefarm::engine {
namespace {

/// Floats from -1 to 1. The rest are 0, which is in range as an index.
Array seeded(DLDataType type, std::vector<std::int64_t> shape) {
  Array array = Array::zeros(type, std::move(shape));
  std::mt19937 random(array.bytes.size());
  std::uniform_real_distribution<float> uniform(-1, 1);
  const Type real =
      type.bits == 64 ? Type::float64 : (type.bits == 16 ? Type::float16 : Type::float32);
  for (std::int64_t i = 0; type.code == kDLFloat && i < std::ssize(array.bytes) / bytes_of(real);
       ++i) {
    store_value(real, array.bytes.data(), i, {.real = uniform(random)});
  }
  return array;
}

using Sizes = Session::Sizes;

/// The dimensions that a given input or `dims` has.
Sizes given_sizes(const Executable& executable, const std::map<std::string, Array>& given,
                  const std::map<std::string, std::string>& dims) {
  std::map<std::string, Range> ranges;
  Sizes sizes;
  for (const TensorInfo& input : executable.inputs()) {
    const auto array = given.find(input.name);
    for (const auto& [axis, dimension] : input.open) {
      ranges[dimension.name] = {dimension.low, dimension.high};
      if (array != given.end() && array->second.shape.size() == input.shape.size()) {
        sizes[dimension.name] =
            std::clamp(array->second.shape[axis], dimension.low, dimension.high);
      }
    }
  }
  for (const auto& [name, setting] : parse_dimensions(dims)) {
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
  return sizes;
}

}  // namespace

Session::Session(Executable executable, std::map<std::string, Array> given,
                 const std::map<std::string, std::string>& dims)
    : executable_(std::move(executable)) {
  const Sizes wanted = given_sizes(executable_, given, dims);
  for (const TensorInfo& input : executable_.inputs()) {
    const Array& array = inputs_.emplace_back(
        given.contains(input.name)
            ? std::move(given.at(input.name))
            : seeded(input.type, executable_.input_shape(wanted, inputs_.size())));
    for (const auto& [axis, dimension] : input.open) {
      sizes_.emplace(dimension.name, axis < std::ssize(array.shape) ? array.shape[axis] : 0);
    }
  }
  std::ranges::transform(inputs_, std::back_inserter(input_views_), &Array::view);
  outputs_ = executable_.run(input_views_);
}

Milliseconds Session::run() const {
  const auto started = Clock::now();
  if (std::ranges::any_of(executable_.outputs(), &TensorInfo::is_computed)) {
    outputs_ = executable_.run(input_views_);
  } else {
    executable_.run(input_views_, output_views());
  }
  return Clock::now() - started;
}

std::vector<Milliseconds> Session::time(std::int64_t runs) const {
  for (Milliseconds warming(0); warming < Milliseconds(50);) {
    warming += run();
  }
  std::vector<Milliseconds> times;
  Milliseconds total(0);
  while (runs > 0 ? std::ssize(times) < runs : times.size() < 5 || total < Seconds(1)) {
    total += times.emplace_back(run());
  }
  return times;
}

void Session::profile(std::function<void(const TunefarmTaskTime&)> observer) const {
  executable_.profile(input_views_, output_views(), std::move(observer));
}

std::vector<DLTensor> Session::output_views() const {
  std::vector<DLTensor> views(outputs_.size());
  std::ranges::transform(outputs_, views.begin(), &Array::view);
  return views;
}

}  // namespace tunefarm::engine
