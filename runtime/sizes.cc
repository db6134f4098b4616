#include "runtime/sizes.h"

#include <algorithm>
#include <array>
#include <stdexcept>

namespace tunefarm::runtime {
namespace {

using Kind = Extent::Kind;

std::string type_text(DLDataType type) {
  constexpr std::array<const char*, 7> kKinds{"int",    "uint",    "float", "handle",
                                              "bfloat", "complex", "bool"};
  return (type.code < kKinds.size() ? kKinds[type.code] : "unknown") + std::to_string(type.bits) +
         (type.lanes == 1 ? "" : "x" + std::to_string(type.lanes));
}

/// "float32[1, 3]", where `extent` gives the text for each axis.
template <typename Text>
std::string describe(DLDataType type, std::int64_t rank, Text extent) {
  std::string text = type_text(type) + "[";
  for (std::int64_t axis = 0; axis < rank; ++axis) {
    text += (axis == 0 ? "" : ", ") + extent(axis);
  }
  return text + "]";
}

std::string describe(const DLTensor& tensor) {
  return describe(tensor.dtype, tensor.shape == nullptr ? 0 : tensor.ndim,
                  [&](std::int64_t axis) { return std::to_string(tensor.shape[axis]); });
}

[[noreturn]] void refuse(const char* role, const Port& port, const std::string& reason) {
  throw std::invalid_argument(std::string(role) + " '" + port.name + "' " + reason);
}

bool has_type_and_rank(const DLTensor& tensor, const Port& port) {
  return tensor.dtype.code == port.type_code && tensor.dtype.bits == port.type_bits &&
         tensor.dtype.lanes == 1 && tensor.ndim == std::ssize(port.shape) &&
         (tensor.ndim == 0 || tensor.shape != nullptr);
}

/// Whether `tensor` has the port's type, and the extents that are fixed.
bool could_fit(const DLTensor& tensor, const Port& port) {
  return has_type_and_rank(tensor, port) &&
         std::equal(port.shape.begin(), port.shape.end(), tensor.shape,
                    [](const Extent& extent, std::int64_t given) {
                      return extent.kind != Kind::constant || extent.value == given;
                    });
}

}  // namespace

Sizes sizes_of(const Program& program, std::span<const DLTensor> inputs) {
  if (inputs.size() != program.inputs.size()) {
    throw std::invalid_argument("the model takes " + std::to_string(program.inputs.size()) +
                                " inputs, not " + std::to_string(inputs.size()));
  }
  Sizes sizes(program.dimensions.size());
  std::vector<const Port*> set_by(sizes.size());
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const Port& port = program.inputs[i];
    if (!could_fit(inputs[i], port)) {
      const auto declared = [&](std::int64_t axis) {
        const Extent& extent = port.shape[axis];
        return extent.kind == Kind::constant ? std::to_string(extent.value)
                                             : program.dimensions[extent.value].name;
      };
      refuse("input", port,
             "must be " +
                 describe({port.type_code, port.type_bits, 1}, std::ssize(port.shape), declared) +
                 ", but it is " + describe(inputs[i]));
    }
    for (std::size_t axis = 0; axis < port.shape.size(); ++axis) {
      if (port.shape[axis].kind != Kind::dimension) {
        continue;
      }
      const std::int64_t number = port.shape[axis].value;
      const Dimension& dimension = program.dimensions[number];
      const std::int64_t given = inputs[i].shape[axis];
      const auto fact = [&] {
        return "is " + describe(inputs[i]) + ", so " + dimension.name + " is " +
               std::to_string(given);
      };
      if (given < dimension.low || given > dimension.high) {
        refuse("input", port,
               fact() + ", but the model was compiled for " + dimension.name + "=" +
                   std::to_string(dimension.low) + ".." + std::to_string(dimension.high));
      }
      if (set_by[number] != nullptr && sizes[number] != given) {
        refuse("input", port,
               fact() + ", but in '" + set_by[number]->name + "' it is " +
                   std::to_string(sizes[number]));
      }
      sizes[number] = given;
      set_by[number] = &port;
    }
  }
  for (std::size_t number = 0; number < sizes.size(); ++number) {
    const Dimension& dimension = program.dimensions[number];
    if (const std::int64_t wanted = evaluate(dimension.value, sizes); wanted != sizes[number]) {
      refuse("input", *set_by[number],
             "has " + dimension.name + "=" + std::to_string(sizes[number]) + ", but that must be " +
                 dimension.formula + ", which is " + std::to_string(wanted));
    }
  }
  return sizes;
}

std::vector<std::int64_t> shape_at(const Port& port, const Sizes& sizes) {
  std::vector<std::int64_t> shape(port.shape.size());
  std::ranges::transform(port.shape, shape.begin(),
                         [&](const Extent& extent) { return evaluate(extent, sizes); });
  return shape;
}

Bytes check_tensor(const DLTensor& tensor, const Port& port, const Sizes& sizes, const char* role,
                   std::optional<int> gpu) {
  const std::vector<std::int64_t> shape = shape_at(port, sizes);
  if (!has_type_and_rank(tensor, port) || !std::equal(shape.begin(), shape.end(), tensor.shape)) {
    const auto extent = [&](std::int64_t axis) { return std::to_string(shape[axis]); };
    refuse(role, port,
           "must be " + describe({port.type_code, port.type_bits, 1}, std::ssize(shape), extent) +
               ", but it is " + describe(tensor));
  }
  if (std::ranges::count(shape, 0) > 0) {
    return {};
  }
  const DLDeviceType place = tensor.device.device_type;
  const bool on_gpu =
      gpu && (place == kDLCUDAManaged || (place == kDLCUDA && tensor.device.device_id == *gpu));
  if (tensor.data == nullptr || !(on_gpu || place == kDLCPU || place == kDLCUDAHost)) {
    refuse(role, port,
           "must have its data in CPU memory" + (gpu ? " or on GPU " + std::to_string(*gpu) : ""));
  }
  std::int64_t elements = 1;
  for (int axis = tensor.ndim; axis-- > 0; elements *= shape[axis]) {
    if (tensor.strides != nullptr && shape[axis] > 1 && tensor.strides[axis] != elements) {
      refuse(role, port, "must be dense and row-major");
    }
  }
  char* begin = static_cast<char*>(tensor.data) + tensor.byte_offset;
  const int element_bytes = port.type_bits / 8;
  if (reinterpret_cast<std::uintptr_t>(begin) % element_bytes != 0) {
    refuse(role, port, "must be aligned to its element size");
  }
  return {begin, begin + elements * element_bytes, on_gpu};
}

}  // namespace tunefarm::runtime
