#include "bench/gpu/peers.h"

#include <dlfcn.h>

#include <algorithm>
#include <bit>
#include <memory>

#include "support/error.h"

#if __has_include(<cublas_v2.h>) && __has_include(<cudnn.h>)
#include <cublas_v2.h>
#include <cudnn.h>

// Calls a library's function with the type that its header gives. Handles last as long as we do.
#define TUNEFARM_TRY(library, function, ...) \
  reinterpret_cast<decltype(&(function))>(find(library, #function))(__VA_ARGS__)
#define TUNEFARM_CALL(library, function, ...) \
  require(TUNEFARM_TRY(library, function, __VA_ARGS__), #function)

namespace tunefarm::bench {
namespace {

constexpr float kOne = 1;
constexpr float kZero = 0;

void* find(void* library, const char* function) {
  void* address = ::dlsym(library, function);
  if (address == nullptr) {
    throw Error("{} was not found", function);
  }
  return address;
}

void require(int status, const char* function) {
  if (status != 0) {
    throw Error("{} failed with status {}", function, status);
  }
}

/// The newest version for which `start` succeeds: one may be too new for the driver.
void* open_library(std::string_view name, std::initializer_list<int> versions,
                   const std::function<int(void*)>& start) {
  ::setenv("NVIDIA_TF32_OVERRIDE", "0", 1);
  std::string problem = "was not found";
  for (const int version : versions) {
    if (void* library = ::dlopen(fmt::format("lib{}.so.{}", name, version).c_str(), RTLD_NOW)) {
      const int status = start(library);
      if (status == 0) {
        return library;
      }
      problem = fmt::format("does not start, with status {}", status);
    }
  }
  throw Error("lib{} {}", name, problem);
}

std::vector<Peer> peers_in_layout(void* dnn, cudnnHandle_t handle, const Operands& operands,
                                  const Convolution& shape, cudnnTensorFormat_t layout) {
  const auto image = [&](int channels) {
    cudnnTensorDescriptor_t tensor = nullptr;
    TUNEFARM_CALL(dnn, cudnnCreateTensorDescriptor, &tensor);
    TUNEFARM_CALL(dnn, cudnnSetTensor4dDescriptor, tensor, layout, CUDNN_DATA_FLOAT, shape.batch,
                  channels, shape.side, shape.side);
    return tensor;
  };
  cudnnTensorDescriptor_t x = image(shape.channels);
  cudnnTensorDescriptor_t y = image(shape.filters);
  cudnnFilterDescriptor_t w = nullptr;
  TUNEFARM_CALL(dnn, cudnnCreateFilterDescriptor, &w);
  TUNEFARM_CALL(dnn, cudnnSetFilter4dDescriptor, w, CUDNN_DATA_FLOAT, layout, shape.filters,
                shape.channels, shape.window, shape.window);
  cudnnConvolutionDescriptor_t how = nullptr;
  TUNEFARM_CALL(dnn, cudnnCreateConvolutionDescriptor, &how);
  TUNEFARM_CALL(dnn, cudnnSetConvolution2dDescriptor, how, shape.window / 2, shape.window / 2, 1, 1,
                1, 1, CUDNN_CROSS_CORRELATION, CUDNN_DATA_FLOAT);
  TUNEFARM_CALL(dnn, cudnnSetConvolutionMathType, how, CUDNN_FMA_MATH);

  constexpr std::size_t kMostWorkspace = 1 << 30;
  std::vector<Peer> peers;
  for (int number = 0; number < CUDNN_CONVOLUTION_FWD_ALGO_COUNT; ++number) {
    const auto algorithm = static_cast<cudnnConvolutionFwdAlgo_t>(number);
    std::size_t bytes = 0;
    if (TUNEFARM_TRY(dnn, cudnnGetConvolutionForwardWorkspaceSize, handle, x, w, how, y, algorithm,
                     &bytes) != 0 ||
        bytes > kMostWorkspace) {
      continue;
    }
    const auto memory =
        std::make_shared<const runtime::cuda::DeviceMemory>(operands.context, bytes);
    const auto attempt = [=] {
      return TUNEFARM_TRY(dnn, cudnnConvolutionForward, handle, &kOne, x, operands.inputs[0], w,
                          operands.inputs[0], how, algorithm,
                          std::bit_cast<void*>(memory->address()), bytes, &kZero, y,
                          operands.output);
    };
    if (attempt() != 0) {
      continue;
    }
    const auto run = [=] { require(attempt(), "cudnnConvolutionForward"); };
    peers.push_back({fmt::format("cuDNN (algorithm {}, {})", number,
                                 layout == CUDNN_TENSOR_NHWC ? "NHWC" : "NCHW"),
                     run});
  }
  return peers;
}

}  // namespace

std::vector<Peer> product_peers(const Operands& operands, int rows, int depth, int columns) {
  cublasHandle_t handle = nullptr;
  void* blas = open_library("cublas", {13, 12, 11}, [&](void* library) {
    return TUNEFARM_TRY(library, cublasCreate_v2, &handle);
  });
  TUNEFARM_CALL(blas, cublasSetStream_v2, handle, static_cast<cudaStream_t>(operands.stream));
  const auto run = [=] {  // Its matrices are column-major, so the operands change places.
    TUNEFARM_CALL(blas, cublasSgemm_v2, handle, CUBLAS_OP_N, CUBLAS_OP_N, columns, rows, depth,
                  &kOne, static_cast<float*>(operands.inputs[1]), columns,
                  static_cast<float*>(operands.inputs[0]), depth, &kZero,
                  static_cast<float*>(operands.output), columns);
  };
  return {{"cuBLAS", run}};
}

std::vector<Peer> convolution_peers(const Operands& operands, const Convolution& shape) {
  cudnnHandle_t handle = nullptr;
  void* dnn = open_library(
      "cudnn", {9, 8}, [&](void* library) { return TUNEFARM_TRY(library, cudnnCreate, &handle); });
  TUNEFARM_CALL(dnn, cudnnSetStream, handle, static_cast<cudaStream_t>(operands.stream));
  std::vector<Peer> peers = peers_in_layout(dnn, handle, operands, shape, CUDNN_TENSOR_NHWC);
  std::ranges::move(peers_in_layout(dnn, handle, operands, shape, CUDNN_TENSOR_NCHW),
                    std::back_inserter(peers));
  return peers;
}

}  // namespace tunefarm::bench

#else

namespace tunefarm::bench {

std::vector<Peer> product_peers(const Operands&, int, int, int) {
  throw Error("this was built without the headers of cuBLAS and cuDNN");
}

std::vector<Peer> convolution_peers(const Operands& operands, const Convolution&) {
  return product_peers(operands, 0, 0, 0);
}

}  // namespace tunefarm::bench

#endif
