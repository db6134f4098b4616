// The kernel of transpose.json. `rows` and `columns` are its parameters.

void transpose(float* restrict to, const float* restrict from, long side) {
  for (long top = 0; top < side; top += rows) {
    for (long left = 0; left < side; left += columns) {
      for (long i = top; i < top + rows; ++i) {
        for (long j = left; j < left + columns; ++j) {
          to[j * side + i] = from[i * side + j];
        }
      }
    }
  }
}

void transpose_plainly(float* to, const float* from, long side) {
  for (long i = 0; i < side * side; ++i) {
    to[i % side * side + i / side] = from[i];
  }
}
