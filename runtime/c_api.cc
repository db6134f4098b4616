#include <algorithm>
#include <array>
#include <cstdio>
#include <limits>
#include <list>
#include <new>
#include <stdexcept>
#include <string>
#include <vector>

#include "runtime/cuda/executor.h"
#include "runtime/encoding.h"
#include "runtime/executor.h"
#include "runtime/sizes.h"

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
  } catch (const cuda::NoGpu& error) {
    return fail(TUNEFARM_NO_GPU, error.what());
  } catch (const std::bad_alloc&) {
    return fail(TUNEFARM_FAILED, "out of memory");
  } catch (const std::exception& error) {
    return fail(TUNEFARM_FAILED, error.what());
  }
}

void check_cpu(const Program& program) {
  const std::int64_t needed = program.cpu_level;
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
  if (program.needs_bf16 && !__builtin_cpu_supports("avx512bf16")) {
    throw UnsupportedCpu(
        "the model was compiled for AVX-512 BF16, which this CPU lacks; compile it again without "
        "--precision bf16");
  }
  if (program.needs_vnni &&
      !(needed < 4 ? __builtin_cpu_supports("avxvnni") : __builtin_cpu_supports("avx512vnni"))) {
    throw UnsupportedCpu(
        std::string("the model was compiled for ") + (needed < 4 ? "AVX-VNNI" : "AVX-512 VNNI") +
        ", which this CPU lacks; compile it again with --target x86-64-v" + std::to_string(needed));
  }
}

}  // namespace
}  // namespace tunefarm::runtime

namespace rt = tunefarm::runtime;

struct TunefarmModel {
  TunefarmModel(int threads, std::optional<int> chosen_gpu) {
    if (program.gpu_level > 0) {
      gpu.emplace(program, tunefarm_image.weights, chosen_gpu.value_or(0));
    } else if (chosen_gpu) {
      throw std::invalid_argument(
          "the model was compiled for the CPU; compile it with --target cuda");
    } else {
      rt::check_cpu(program);
      cpu.emplace(tunefarm_image, program,
                  threads == 0 ? static_cast<int>(program.threads) : threads);
    }
    for (const rt::Dimension& dimension : program.dimensions) {
      dimensions.push_back({dimension.name.c_str(), dimension.low, dimension.high});
    }
    for (const rt::Port& output : program.outputs) {
      std::vector<TunefarmDimension>& axes = output_axes.emplace_back();
      for (const rt::Dimension& axis : output.axes) {
        axes.push_back({axis.name.c_str(), axis.low, axis.high});
      }
    }
  }

  std::vector<TunefarmTensorInfo> describe(const std::vector<rt::Port>& ports) {
    std::vector<TunefarmTensorInfo> infos;
    for (const rt::Port& port : ports) {
      std::vector<std::int64_t>& shape = shapes.emplace_back();
      for (const rt::Extent& extent : port.shape) {
        shape.push_back(extent.kind == rt::Extent::Kind::constant ? extent.value : -1);
      }
      infos.push_back({port.name.c_str(),
                       {port.type_code, port.type_bits, 1},
                       static_cast<std::int32_t>(shape.size()),
                       shape.data()});
    }
    return infos;
  }

  /// The memory of each input, and then of each output.
  std::vector<rt::Bytes> check_tensors(std::span<const DLTensor> given_inputs,
                                       std::span<const DLTensor> given_outputs,
                                       const rt::Sizes& sizes) const {
    const auto ordinal = gpu ? std::optional(gpu->device().ordinal) : std::nullopt;
    std::vector<rt::Bytes> all;
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      all.push_back(rt::check_tensor(given_inputs[i], program.inputs[i], sizes, "input", ordinal));
    }
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      const rt::Bytes output =
          rt::check_tensor(given_outputs[i], program.outputs[i], sizes, "output", ordinal);
      for (const rt::Bytes& other : all) {
        if (output.begin < other.end && other.begin < output.end) {
          throw std::invalid_argument("output '" + program.outputs[i].name +
                                      "' overlaps another tensor");
        }
      }
      all.push_back(output);
    }
    return all;
  }

  void execute(const std::vector<rt::Bytes>& tensors, const rt::Sizes& sizes,
               std::optional<void*> stream, const rt::Observer& observer) {
    if (gpu && observer) {
      throw std::invalid_argument("only a model on the CPU can be profiled");
    }
    if (gpu) {
      gpu->run(tensors, sizes, stream);
      return;
    }
    if (stream) {
      throw std::invalid_argument("the model was compiled for the CPU, which has no streams");
    }
    std::vector<void*> data(tensors.size());
    std::ranges::transform(tensors, data.begin(), &rt::Bytes::begin);
    cpu->run(std::span(data).first(inputs.size()), std::span(data).subspan(inputs.size()), sizes,
             observer);
  }

  void run(std::span<const DLTensor> given_inputs, std::span<const DLTensor> given_outputs,
           std::optional<void*> stream, const rt::Observer& observer) {
    if (given_inputs.size() != inputs.size() || given_outputs.size() != outputs.size()) {
      throw std::invalid_argument("the model takes " + std::to_string(inputs.size()) +
                                  " inputs and " + std::to_string(outputs.size()) +
                                  " outputs, not " + std::to_string(given_inputs.size()) + " and " +
                                  std::to_string(given_outputs.size()));
    }
    const rt::Sizes sizes = rt::sizes_of(program, given_inputs);
    std::vector<rt::Bytes> tensors = check_tensors(given_inputs, given_outputs, sizes);
    std::vector<std::int64_t> bad_indices(program.checks.size());
    for (std::int64_t& index : bad_indices) {
      tensors.push_back({reinterpret_cast<char*>(&index), reinterpret_cast<char*>(&index + 1)});
    }
    execute(tensors, sizes, stream, observer);
    for (std::size_t i = 0; i < bad_indices.size(); ++i) {
      if (bad_indices[i] != std::numeric_limits<std::int64_t>::min()) {
        throw std::invalid_argument(program.checks[i].subject + " holds the index " +
                                    std::to_string(bad_indices[i]) + ", but " +
                                    program.checks[i].limit);
      }
    }
  }

  const rt::Program program =
      rt::decode<rt::Program>({tunefarm_image.program, tunefarm_image.program_end});
  std::optional<rt::Executor> cpu;
  std::optional<rt::cuda::Executor> gpu;
  std::list<std::vector<std::int64_t>> shapes;
  std::vector<TunefarmTensorInfo> inputs = describe(program.inputs);
  std::vector<TunefarmTensorInfo> outputs = describe(program.outputs);
  std::vector<TunefarmDimension> dimensions;
  std::vector<std::vector<TunefarmDimension>> output_axes;
};

namespace {

TunefarmStatus load(int32_t threads, std::optional<int> gpu, TunefarmModel** model) {
  return rt::guarded([&] {
    if (model == nullptr) {
      throw std::invalid_argument("there is no place to put the model");
    }
    *model = nullptr;
    if (threads < 0 || threads > rt::kMaxThreads) {
      throw std::invalid_argument("threads must be from 0 to " + std::to_string(rt::kMaxThreads));
    }
    *model = new TunefarmModel(threads, gpu);
  });
}

TunefarmStatus run(TunefarmModel* model, const DLTensor* inputs, size_t input_count,
                   const DLTensor* outputs, size_t output_count, std::optional<void*> stream,
                   const rt::Observer& observer = {}) {
  return rt::guarded([&] {
    if (model == nullptr || (inputs == nullptr && input_count > 0) || outputs == nullptr) {
      throw std::invalid_argument("the model, its inputs and its outputs must not be NULL");
    }
    model->run({inputs, input_count}, {outputs, output_count}, stream, observer);
  });
}

}  // namespace

int32_t tunefarm_api_version() {
  return TUNEFARM_API_VERSION;
}

const char* tunefarm_last_error() {
  return rt::last_error.data();
}

TunefarmStatus tunefarm_load(int32_t threads, TunefarmModel** model) {
  return load(threads, std::nullopt, model);
}

TunefarmStatus tunefarm_load_on_gpu(int32_t gpu, TunefarmModel** model) {
  return load(0, gpu, model);
}

const char* tunefarm_gpu_name(const TunefarmModel* model) {
  return model != nullptr && model->gpu ? model->gpu->device().name.c_str() : nullptr;
}

void tunefarm_unload(TunefarmModel* model) {
  delete model;
}

int32_t tunefarm_threads(const TunefarmModel* model) {
  return model == nullptr ? 0 : (model->cpu ? model->cpu->threads() : 1);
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

const TunefarmDimension* tunefarm_input_dimension(const TunefarmModel* model, size_t index,
                                                  int32_t axis) {
  const TunefarmTensorInfo* input = tunefarm_input(model, index);
  if (input == nullptr || axis < 0 || axis >= input->ndim || input->shape[axis] >= 0) {
    return nullptr;
  }
  return &model->dimensions[model->program.inputs[index].shape[axis].value];
}

const TunefarmDimension* tunefarm_output_dimension(const TunefarmModel* model, size_t index,
                                                   int32_t axis) {
  const TunefarmTensorInfo* output = tunefarm_output(model, index);
  if (output == nullptr || axis < 0 || axis >= output->ndim || output->shape[axis] >= 0) {
    return nullptr;
  }
  return &model->output_axes[index][axis];
}

TunefarmStatus tunefarm_output_shape(const TunefarmModel* model, const DLTensor* inputs,
                                     size_t input_count, size_t index, int64_t* shape) {
  return rt::guarded([&] {
    const TunefarmTensorInfo* output = tunefarm_output(model, index);
    if (output == nullptr || (inputs == nullptr && input_count > 0) ||
        (shape == nullptr && output->ndim > 0)) {
      throw std::invalid_argument(
          "it needs a model, its inputs, an output's index and a place for the shape");
    }
    const rt::Sizes sizes = rt::sizes_of(model->program, {inputs, input_count});
    std::ranges::copy(rt::shape_at(model->program.outputs[index], sizes), shape);
  });
}

TunefarmStatus tunefarm_run(TunefarmModel* model, const DLTensor* inputs, size_t input_count,
                            const DLTensor* outputs, size_t output_count) {
  return run(model, inputs, input_count, outputs, output_count, std::nullopt);
}

TunefarmStatus tunefarm_run_on_stream(TunefarmModel* model, const DLTensor* inputs,
                                      size_t input_count, const DLTensor* outputs,
                                      size_t output_count, void* stream) {
  return run(model, inputs, input_count, outputs, output_count, stream);
}

TunefarmStatus tunefarm_profile(TunefarmModel* model, const DLTensor* inputs, size_t input_count,
                                const DLTensor* outputs, size_t output_count,
                                TunefarmObserver observer, void* user) {
  const auto tell = [=](const rt::TaskText& task, std::span<const std::int64_t> sizes,
                        double seconds) {
    const TunefarmTaskTime time{task.key.c_str(), task.text.c_str(), sizes.data(), sizes.size(),
                                seconds};
    if (observer != nullptr) {
      observer(user, &time);
    }
  };
  return run(model, inputs, input_count, outputs, output_count, std::nullopt, tell);
}
