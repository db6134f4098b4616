"""Tunes a blur in CUDA, with its filter in constant memory. A plain kernel gives the answer."""

import numpy as np

from tunefarm import run_kernel, tune_kernel

SOURCE = """
__constant__ float weights[3 * 3];

__global__ void plain(float* out, const float* in, int width, int height) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x >= width || y >= height) return;
  float sum = 0;
  for (int k = 0; k < 9; ++k) sum += in[(y + k / 3) * (width + 2) + x + k % 3] * weights[k];
  out[y * width + x] = sum;
}

#ifdef tile
__global__ void blur(float* out, const float* in, int width, int height) {
  __shared__ float patch[block_size_y * tile + 2][block_size_x + 2];
  const int left = blockIdx.x * block_size_x, top = blockIdx.y * block_size_y * tile;
  for (int y = threadIdx.y; y < block_size_y * tile + 2; y += block_size_y)
    for (int x = threadIdx.x; x < block_size_x + 2; x += block_size_x)
      patch[y][x] = in[min(top + y, height + 1) * (width + 2) + min(left + x, width + 1)];
  __syncthreads();
  #pragma unroll loop_unroll_factor_rows
  for (int row = 0; row < tile; ++row) {
    const int x = threadIdx.x, y = threadIdx.y * tile + row;
    float sum = 0;
    for (int k = 0; k < 9; ++k) sum += patch[y + k / 3][x + k % 3] * weights[k];
    if (left + x < width && top + y < height) out[(top + y) * width + left + x] = sum;
  }
}
#endif
"""

width, height = 70, 50
random = np.random.default_rng(0)
image = random.random((height + 2, width + 2), np.float32)
constants = {"weights": random.random(9, np.float32)}
arguments = [np.zeros((height, width), np.float32), image, np.int32(width), np.int32(height)]
block = {"block_size_x": 16, "block_size_y": 16}
blurred = run_kernel("plain", SOURCE, (width, height), arguments, block, cmem_args=constants)[0]

parameters = {
    "block_size_x": [8, 16, 32, 64],
    "block_size_y": [2, 4, 8, 32],
    "tile": [1, 2, 4],
    "loop_unroll_factor_rows": [0, 1, 2],
}
results, environment = tune_kernel(
    "blur",
    SOURCE,
    (width, height),
    arguments,
    parameters,
    grid_div_y=["block_size_y", "tile"],
    restrictions=lambda p: p["loop_unroll_factor_rows"] <= p["tile"],
    cmem_args=constants,
    answer=[blurred, None, None, None],
    strategy="genetic_algorithm",
    strategy_options={"max_fevals": 24},
)
