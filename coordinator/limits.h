#pragma once

#include <cstdint>

/// What keeps a coordinator's memory bounded, whatever it is sent. docs/security.md states these.
namespace tunefarm::coordinator::limits {

inline constexpr std::size_t kNameBytes = 256;
inline constexpr std::size_t kRequestBytes = 16 << 20;  ///< Of anything but a worker's report.
inline constexpr std::size_t kPlanBytes = 15 << 20;     ///< So that a request can import it.
inline constexpr std::size_t kDimensions = 256;
inline constexpr std::size_t kArtifactBytes = 8 << 20;
inline constexpr int kSamples = 1024;
inline constexpr int kTasksInRequest = 10'000;

inline constexpr std::size_t kWorkers = 10'000;
inline constexpr std::size_t kJobs = 256;
inline constexpr std::int64_t kJobsOfOwner = 64;
inline constexpr std::size_t kChecks = 32;
inline constexpr std::size_t kQueries = 128;

/// Messages a second: for each worker, and for all the connections of any other key together.
inline constexpr int kWorkerRate = 2'000;
inline constexpr int kKeyRate = 500;

}  // namespace tunefarm::coordinator::limits
