#pragma once

#include <cstdint>

/// The most that a model may ask of the importer. docs/models.md lists these.
namespace tunefarm::importer {

inline constexpr std::int64_t kNewestOpset = 29;

/// With each call of a local function counted as its body.
inline constexpr std::int64_t kMaxNodes = 200'000;
inline constexpr std::int64_t kMaxNodeBytes = std::int64_t{1} << 31;

/// Of functions and branches within each other.
inline constexpr int kMaxNesting = 32;

inline constexpr int kMaxNodeOperands = 4096;

/// Of one tensor that follows from weights alone, and so is computed when the model loads.
inline constexpr std::int64_t kMaxFoldedBytes = std::int64_t{1} << 32;

/// Of a size that has no range of the user's.
inline constexpr std::int64_t kMaxOpenSize = (std::int64_t{1} << 31) - 1;

/// Each relation that is found between the dimensions starts the import again.
inline constexpr int kMaxAttempts = 512;

/// Of the ways in which axes that only a run knows can be chosen.
inline constexpr std::int64_t kMaxCases = 64;

/// For working out the values that decide shapes: in a whole model, and one within another.
inline constexpr std::int64_t kMaxFoldingSteps = 4'000'000;
inline constexpr int kMaxFoldingDepth = 1000;

}  // namespace tunefarm::importer
