"""Tunes a templated sum in CUDA. Its partial sums differ, so a function checks them."""

from typing import Any

import numpy as np

from tunefarm import tune_kernel

SOURCE = """
template <int kPerThread>
__global__ void sum(float* partial, const float* values, int count) {
  extern __shared__ float warps[];
  float own = 0;
  for (int i = blockIdx.x * block_size_x + threadIdx.x; i < count; i += blocks * block_size_x)
    for (int k = 0; k < kPerThread; ++k) own += values[i] / kPerThread;
  for (int distance = 16; distance > 0; distance /= 2) own += __shfl_down_sync(~0u, own, distance);
  if (threadIdx.x % 32 == 0) warps[threadIdx.x / 32] = own;
  __syncthreads();
  if (threadIdx.x < block_size_x / 32) atomicAdd(&partial[blockIdx.x], warps[threadIdx.x]);
}
"""


def adds_up(answer: Any, outputs: Any, atol: float) -> bool:
    return bool(np.isclose(answer[0].sum(), outputs[0].sum(), atol=atol))


values = np.random.default_rng(0).random(5000, np.float32)
results, environment = tune_kernel(
    "sum<parts>",
    SOURCE,
    "blocks",
    [np.zeros(8, np.float32), values, np.int32(values.size)],
    {"block_size_x": [32, 128], "blocks": [2, 8], "parts": [1, 2]},
    grid_div_x=[],
    smem_args={"size": lambda p: 4 * p["block_size_x"] // 32},
    answer=[values, None, None],
    verify=adds_up,
    atol=0.01,
)
