"""Tunes the blocking of a matrix product in C, with OpenMP."""

import numpy as np

from tunefarm import tune_kernel

SOURCE = """
#include <omp.h>

extern "C" float product(float* c, const float* a, const float* b) {
  const double started = omp_get_wtime();
  #pragma omp parallel for num_threads(threads)
  for (int i = 0; i < N; i += rows) {
    for (int j = 0; j < N; j += columns) {
      float tile[rows][columns] = {};
      for (int k = 0; k < N; k += depth)
        for (int d = 0; d < depth; ++d)
          for (int r = 0; r < rows; ++r)
            for (int s = 0; s < columns; ++s)
              tile[r][s] += a[(i + r) * N + k + d] * b[(k + d) * N + j + s];
      for (int r = 0; r < rows; ++r)
        for (int s = 0; s < columns; ++s) c[(i + r) * N + j + s] = tile[r][s];
    }
  }
  return 1e3 * (omp_get_wtime() - started);
}
"""

size = 192
random = np.random.default_rng(0)
a, b = random.random((2, size, size), np.float32)
parameters = {
    "rows": [1, 2, 3, 4, 6],
    "columns": [8, 16, 32, 64],
    "depth": [1, 2, 4],
    "threads": [1, 2],
}
results, environment = tune_kernel(
    "product",
    SOURCE,
    (size, size),
    [np.zeros_like(a), a, b],
    parameters,
    restrictions=["rows * columns <= 192"],
    answer=[a @ b, None, None],
    atol=1e-3,
    compiler_options=["-O3", "-fopenmp", "-march=native", f"-DN={size}"],
    metrics={"GFLOP/s": lambda p: 2e-6 * size**3 / p["time"]},
)
