#pragma once

#include <cstdint>
#include <map>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "compiler/driver/program.h"

namespace tunefarm {

inline constexpr std::int64_t kWeightAlignment = 64;

/// The weights in a library's file, which the programs of all its targets share. It copies none, so
/// they must outlive it.
class WeightStore {
 public:
  /// Takes the weights that it lacks, and points the program's steps at its own.
  void take_weights(LinkedProgram& linked);

  /// Takes the `constants` that the program's loading made, and only those weights that runs read.
  /// The program is left with nothing to do at load.
  void take_loaded(std::string_view constants, LinkedProgram& linked);

  std::int64_t bytes() const { return bytes_; }

  /// Together they are `bytes()` long.
  const std::vector<std::string_view>& pieces() const { return pieces_; }

 private:
  std::int64_t append(std::string_view tensor);
  std::int64_t place_weight(std::string_view weight);

  std::vector<std::string_view> pieces_;
  std::int64_t bytes_ = 0;
  std::map<const char*, std::int64_t> weights_;
  std::unordered_map<std::string_view, std::int64_t> constants_;
};

}  // namespace tunefarm
