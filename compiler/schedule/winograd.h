#pragma once

#include <string>

namespace tunefarm {

/// The stages that the step `winograd` makes of `stage`.
struct WinogradNames {
  explicit WinogradNames(const std::string& stage)
      : filters(stage + "_filters"),
        patches(stage + "_patches"),
        spread(stage + "_spread"),
        tiles(stage + "_tiles"),
        sums(stage + "_sums"),
        gathered(stage + "_gathered") {}

  std::string filters;
  std::string patches;
  std::string spread;
  std::string tiles;
  std::string sums;
  std::string gathered;
};

}  // namespace tunefarm
