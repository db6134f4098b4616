#include "integrations/onnxruntime/plugin/kernel.h"

#include <span>

#include "support/text.h"

namespace tunefarm::provider {
namespace {

/// It has no bits if a library takes no such tensor.
DLDataType dlpack_type(int element) {
  using Tensor = onnx::TensorProto;
  constexpr std::uint8_t kBool = 6;  // Debian's DLPack has no name for it.
  static const std::map<int, DLDataType> types{
      {Tensor::FLOAT, {kDLFloat, 32, 1}},   {Tensor::DOUBLE, {kDLFloat, 64, 1}},
      {Tensor::FLOAT16, {kDLFloat, 16, 1}}, {Tensor::BOOL, {kBool, 8, 1}},
      {Tensor::INT8, {kDLInt, 8, 1}},       {Tensor::INT16, {kDLInt, 16, 1}},
      {Tensor::INT32, {kDLInt, 32, 1}},     {Tensor::INT64, {kDLInt, 64, 1}},
      {Tensor::UINT8, {kDLUInt, 8, 1}},     {Tensor::UINT16, {kDLUInt, 16, 1}},
      {Tensor::UINT32, {kDLUInt, 32, 1}},   {Tensor::UINT64, {kDLUInt, 64, 1}}};
  const auto found = types.find(element);
  return found == types.end() ? DLDataType{} : found->second;
}

std::optional<std::size_t> place_of(const std::string& name, const Values& values) {
  const auto found = std::ranges::find(values, name, &Ort::ConstValueInfo::GetName);
  return found == values.end() ? std::nullopt : std::optional(found - values.begin());
}

DLTensor view_of(const void* data, DLDataType type, std::vector<std::int64_t>& shape) {
  return {const_cast<void*>(data),
          {kDLCPU, 0},
          static_cast<int>(shape.size()),
          type,
          shape.data(),
          nullptr,
          0};
}

bool has_fixed_extents(const DLTensor& tensor, const TensorInfo& port) {
  return std::ranges::equal(std::span(tensor.shape, tensor.ndim), port.shape,
                            [](auto given, auto fixed) { return fixed < 0 || given == fixed; });
}

}  // namespace

Kernel::Kernel(Executable library, const Names& names, const Ort::ConstNode& fused,
               Specialiser specialiser)
    : OrtNodeComputeInfo{}, library_(std::move(library)), specialiser_(std::move(specialiser)) {
  const Values inputs = fused.GetInputs();
  const Values outputs = fused.GetOutputs();
  for (const std::string& name : names.inputs) {
    const std::optional<std::size_t> place = place_of(name, inputs);
    if (!place) {
      throw InputError("a library takes '{}', which is no input of its node", printable(name));
    }
    input_places_.push_back(*place);
  }
  for (const std::string& name : names.outputs) {
    output_places_.push_back(place_of(name, outputs));
  }
  for (const Ort::ConstValueInfo& output : outputs) {
    const std::size_t port =
        std::ranges::find(names.outputs, output.GetName()) - names.outputs.begin();
    const DLDataType wanted = dlpack_type(declaration_of(output).type().tensor_type().elem_type());
    if (port == names.outputs.size() || library_.outputs()[port].type.code != wanted.code ||
        library_.outputs()[port].type.bits != wanted.bits) {
      throw InputError("no library gives '{}' in its declared type", printable(output.GetName()));
    }
  }
  ort_version_supported = kApiVersion;
  CreateState = [](OrtNodeComputeInfo*, OrtNodeComputeContext*, void** state) -> OrtStatus* {
    *state = nullptr;
    return nullptr;
  };
  ReleaseState = [](OrtNodeComputeInfo*, void*) {};
  Compute = [](OrtNodeComputeInfo* self, void*, OrtKernelContext* context) {
    return status_of([&] { static_cast<Kernel*>(self)->compute(Ort::KernelContext(context)); });
  };
}

/// The library for all sizes takes no empty axis, and does not broadcast an open one. ONNX Runtime
/// does both, so a run that is refused gets a library with its extents of 0 and 1 fixed. It also
/// overlooks wrong extents in a graph's notes on its inner values, so those become open.
void Kernel::compute(const Ort::KernelContext& context) {
  std::vector<std::vector<std::int64_t>> shapes(input_places_.size());
  std::vector<DLTensor> inputs;
  for (const std::size_t place : input_places_) {
    const Ort::ConstValue value = context.GetInput(place);
    const Ort::TensorTypeAndShapeInfo type = value.GetTensorTypeAndShapeInfo();
    shapes[inputs.size()] = type.GetShape();
    inputs.push_back(view_of(value.GetTensorRawData(), dlpack_type(type.GetElementType()),
                             shapes[inputs.size()]));
  }
  try {
    run(library_, inputs, context);
  } catch (const InputError&) {
    const std::optional<Executable> other = special(pins_for(inputs));
    if (!other) {
      throw;
    }
    run(*other, inputs, context);
  }
}

void Kernel::run(const Executable& library, const std::vector<DLTensor>& inputs,
                 const Ort::KernelContext& context) const {
  const std::vector<TensorInfo>& ports = library.outputs();
  const auto memory_for = [&](std::size_t i, const std::vector<std::int64_t>& shape) {
    return context.GetOutput(*output_places_[i], shape).GetTensorMutableRawData();
  };
  const auto run_and_copy = [&] {
    const std::vector<Array> results = library.run(inputs);
    for (std::size_t i = 0; i < ports.size(); ++i) {
      if (output_places_[i]) {
        std::ranges::copy(results[i].bytes, static_cast<char*>(memory_for(i, results[i].shape)));
      }
    }
  };
  // An output cannot be given a second shape, so a run that is bound to fail must not get one.
  if (std::ranges::any_of(ports, &TensorInfo::is_computed) ||
      !std::ranges::equal(inputs, library.inputs(), has_fixed_extents) ||
      !std::ranges::all_of(output_places_, &std::optional<std::size_t>::has_value)) {
    run_and_copy();
    return;
  }
  std::vector<std::vector<std::int64_t>> shapes;
  for (std::size_t i = 0; i < ports.size(); ++i) {
    shapes.push_back(library.output_shape(inputs, i));
  }
  std::vector<DLTensor> outputs;
  for (std::size_t i = 0; i < ports.size(); ++i) {
    outputs.push_back(view_of(memory_for(i, shapes[i]), ports[i].type, shapes[i]));
  }
  const bool is_in_place = std::ranges::find_first_of(outputs, inputs, {}, &DLTensor::data,
                                                      &DLTensor::data) != outputs.end();
  is_in_place ? run_and_copy() : library.run(inputs, outputs);
}

Pins Kernel::pins_for(const std::vector<DLTensor>& inputs) const {
  Pins pins;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const TensorInfo& port = library_.inputs()[i];
    for (int axis = 0; axis < inputs[i].ndim && axis < std::ssize(port.shape); ++axis) {
      const std::int64_t extent = inputs[i].shape[axis];
      if (extent != port.shape[axis] && (extent <= 1 || port.shape[axis] >= 0)) {
        pins[{port.name, axis}] = extent <= 1 ? extent : kOpenAxis;
      }
    }
  }
  return pins;
}

std::optional<Executable> Kernel::special(const Pins& pins) {
  constexpr std::size_t kMostSpecials = 16;  // Each holds the weights again.
  const std::scoped_lock lock(mutex_);
  if (const auto known = specials_.find(pins); known != specials_.end()) {
    return known->second;
  }
  if (pins.empty() || !specialiser_ || specials_.size() == kMostSpecials) {
    return std::nullopt;
  }
  try {
    return specials_[pins] = specialiser_(pins);
  } catch (const InputError&) {  // The run's own complaint says more.
    return specials_[pins] = std::nullopt;
  }
}

}  // namespace tunefarm::provider
