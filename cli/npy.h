#pragma once

#include <dlpack/dlpack.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace tunefarm::cli {

/// A dense row-major array in this machine's byte order.
struct Array {
  /// Filled with zeros.
  static Array zeros(DLDataType type, std::vector<std::int64_t> shape);

  /// Good for as long as the array stays where it is.
  DLTensor view();

  DLDataType type{};
  std::vector<std::int64_t> shape;
  std::string bytes;
};

/// Reads NumPy's .npy format, versions 1 to 3, in either byte order and either axis order.
/// Throws InputError.
Array parse_npy(std::string_view file);

std::string to_npy(const Array& array);

}  // namespace tunefarm::cli
