#include <algorithm>
#include <array>
#include <cstdio>
#include <new>
#include <stdexcept>
#include <string>
#include <vector>

#include "runtime/executor.h"

#pragma GCC visibility push(default)
#include "tunefarm/model.h"
#pragma GCC visibility pop

// Defined by the compiler, in compiler/driver/library.cc.
extern "C" const tunefarm::runtime::Image tunefarm_image;

namespace tunefarm::runtime {
namespace {

constexpr int kMaxThreads = 1024;

thread_local std::array<char, 1024> last_error{};

struct UnsupportedCpu : std::runtime_error {
  using std::runtime_error::runtime_error;
};

TunefarmStatus fail(TunefarmStatus status, const char* message) {
  std::snprintf(last_error.data(), last_error.size(), "%s", message);
  return status;
}

/// No exception may cross the C API.
template <typename Work>
TunefarmStatus guarded(Work work) noexcept {
  try {
    work();
    return TUNEFARM_OK;
  } catch (const std::invalid_argument& error) {
    return fail(TUNEFARM_BAD_ARGUMENT, error.what());
  } catch (const UnsupportedCpu& error) {
    return fail(TUNEFARM_UNSUPPORTED_CPU, error.what());
  } catch (const std::bad_alloc&) {
    return fail(TUNEFARM_FAILED, "out of memory");
  } catch (const std::exception& error) {
    return fail(TUNEFARM_FAILED, error.what());
  }
}

void check_cpu(std::int64_t needed) {
  __builtin_cpu_init();
  const int level = 1 + (__builtin_cpu_supports("x86-64-v2") ? 1 : 0) +
                    (__builtin_cpu_supports("x86-64-v3") ? 1 : 0) +
                    (__builtin_cpu_supports("x86-64-v4") ? 1 : 0);
  if (level < needed) {
    constexpr std::array<const char*, 5> kMarks{"", "", "SSE4.2", "AVX2 and FMA", "AVX-512"};
    throw UnsupportedCpu("the model was compiled for x86-64-v" + std::to_string(needed) + " (" +
                         kMarks.at(needed) + "), but this CPU is x86-64-v" + std::to_string(level) +
                         "; compile it again with a --target that this CPU has");
  }
}

std::string describe(DLDataType type, const std::int64_t* shape, int rank) {
  constexpr std::array<const char*, 7> kKinds{"int",    "uint",    "float", "handle",
                                              "bfloat", "complex", "bool"};
  std::string text = type.code < kKinds.size() ? kKinds[type.code] : "unknown";
  text += std::to_string(type.bits);
  text += type.lanes == 1 ? "[" : "x" + std::to_string(type.lanes) + "[";
  for (int axis = 0; axis < rank && shape != nullptr; ++axis) {
    text += (axis == 0 ? "" : ", ") + std::to_string(shape[axis]);
  }
  return text + "]";
}

struct Extent {
  char* begin;
  char* end;
};

/// The memory of `tensor`, once it is known to be what `info` describes.
Extent check_tensor(const DLTensor& tensor, const TunefarmTensorInfo& info, const char* role) {
  const auto refuse = [&](const std::string& reason) {
    throw std::invalid_argument(std::string(role) + " '" + info.name + "' " + reason);
  };
  const bool same_type = tensor.dtype.code == info.dtype.code &&
                         tensor.dtype.bits == info.dtype.bits && tensor.dtype.lanes == 1;
  if (!same_type || tensor.ndim != info.ndim || (info.ndim > 0 && tensor.shape == nullptr) ||
      !std::equal(info.shape, info.shape + info.ndim, tensor.shape)) {
    refuse("must be " + describe(info.dtype, info.shape, info.ndim) + ", but it is " +
           describe(tensor.dtype, tensor.shape, tensor.ndim));
  }
  if (tensor.device.device_type != kDLCPU || tensor.data == nullptr) {
    refuse("must have its data in CPU memory");
  }
  std::int64_t elements = 1;
  for (int axis = info.ndim; axis-- > 0; elements *= info.shape[axis]) {
    if (tensor.strides != nullptr && info.shape[axis] > 1 && tensor.strides[axis] != elements) {
      refuse("must be dense and row-major");
    }
  }
  char* begin = static_cast<char*>(tensor.data) + tensor.byte_offset;
  const int element_bytes = info.dtype.bits / 8;
  if (reinterpret_cast<std::uintptr_t>(begin) % element_bytes != 0) {
    refuse("must be aligned to its element size");
  }
  return {begin, begin + elements * element_bytes};
}

std::vector<TunefarmTensorInfo> describe_ports(const std::vector<Port>& ports) {
  std::vector<TunefarmTensorInfo> infos;
  infos.reserve(ports.size());
  for (const Port& port : ports) {
    infos.push_back({port.name.c_str(),
                     {port.type_code, port.type_bits, 1},
                     static_cast<std::int32_t>(port.shape.size()),
                     port.shape.data()});
  }
  return infos;
}

}  // namespace
}  // namespace tunefarm::runtime

namespace rt = tunefarm::runtime;

struct TunefarmModel {
  TunefarmModel(rt::Program program, int threads)
      : executor(tunefarm_image, std::move(program), threads) {}

  void run(std::span<const DLTensor> given_inputs, std::span<const DLTensor> given_outputs) {
    if (given_inputs.size() != inputs.size() || given_outputs.size() != outputs.size()) {
      throw std::invalid_argument("the model takes " + std::to_string(inputs.size()) +
                                  " inputs and " + std::to_string(outputs.size()) +
                                  " outputs, not " + std::to_string(given_inputs.size()) + " and " +
                                  std::to_string(given_outputs.size()));
    }
    std::vector<rt::Extent> extents;
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      extents.push_back(rt::check_tensor(given_inputs[i], inputs[i], "input"));
    }
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      const rt::Extent output = rt::check_tensor(given_outputs[i], outputs[i], "output");
      for (const rt::Extent& other : extents) {
        if (output.begin < other.end && other.begin < output.end) {
          throw std::invalid_argument("output '" + std::string(outputs[i].name) +
                                      "' overlaps another tensor");
        }
      }
      extents.push_back(output);
    }
    std::vector<void*> data(extents.size());
    std::ranges::transform(extents, data.begin(), &rt::Extent::begin);
    executor.run(std::span(data).first(inputs.size()), std::span(data).last(outputs.size()));
  }

  rt::Executor executor;
  std::vector<TunefarmTensorInfo> inputs = rt::describe_ports(executor.program().inputs);
  std::vector<TunefarmTensorInfo> outputs = rt::describe_ports(executor.program().outputs);
};

int32_t tunefarm_api_version() {
  return TUNEFARM_API_VERSION;
}

const char* tunefarm_last_error() {
  return rt::last_error.data();
}

TunefarmStatus tunefarm_load(int32_t threads, TunefarmModel** model) {
  return rt::guarded([&] {
    if (model == nullptr) {
      throw std::invalid_argument("there is no place to put the model");
    }
    *model = nullptr;
    if (threads < 0 || threads > rt::kMaxThreads) {
      throw std::invalid_argument("threads must be from 0 to " + std::to_string(rt::kMaxThreads));
    }
    rt::Program program = rt::decode_program(tunefarm_image.program);
    rt::check_cpu(program.cpu_level);
    const int count = threads == 0 ? static_cast<int>(program.threads) : threads;
    *model = new TunefarmModel(std::move(program), count);
  });
}

void tunefarm_unload(TunefarmModel* model) {
  delete model;
}

int32_t tunefarm_threads(const TunefarmModel* model) {
  return model == nullptr ? 0 : model->executor.threads();
}

size_t tunefarm_input_count(const TunefarmModel* model) {
  return model == nullptr ? 0 : model->inputs.size();
}

size_t tunefarm_output_count(const TunefarmModel* model) {
  return model == nullptr ? 0 : model->outputs.size();
}

const TunefarmTensorInfo* tunefarm_input(const TunefarmModel* model, size_t index) {
  return index < tunefarm_input_count(model) ? &model->inputs[index] : nullptr;
}

const TunefarmTensorInfo* tunefarm_output(const TunefarmModel* model, size_t index) {
  return index < tunefarm_output_count(model) ? &model->outputs[index] : nullptr;
}

TunefarmStatus tunefarm_run(TunefarmModel* model, const DLTensor* inputs, size_t input_count,
                            const DLTensor* outputs, size_t output_count) {
  return rt::guarded([&] {
    if (model == nullptr || (inputs == nullptr && input_count > 0) || outputs == nullptr) {
      throw std::invalid_argument("the model, its inputs and its outputs must not be NULL");
    }
    model->run({inputs, input_count}, {outputs, output_count});
  });
}
