#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdint>
#include <cstdlib>
#include <random>
#include <string>

#include "support/file.h"

namespace tunefarm {

using testing::HasSubstr;

/// The message of the `Exception` that `work` throws, or a text that says it threw none.
template <typename Exception, typename Work>
std::string complaint_of(Work work) {
  try {
    work();
  } catch (const Exception& error) {
    return error.what();
  }
  return "(nothing was thrown)";
}

/// A number from the environment, with which `./dev fuzz` makes random tests longer and different.
inline std::int64_t setting(const char* name, std::int64_t usual) {
  const char* text = std::getenv(name);
  return text == nullptr ? usual : std::stoll(text);
}

/// Seeded choices. A failure in its scope prints the seed.
class Dice {
 public:
  explicit Dice(std::int64_t round)
      : seed_(setting("TUNEFARM_TEST_SEED", 0) + round),
        trace_(__FILE__, __LINE__,
               "repeat this as the first case with TUNEFARM_TEST_SEED=" + std::to_string(seed_)),
        engine_(seed_) {}

  std::int64_t between(std::int64_t low, std::int64_t high) {
    return low + static_cast<std::int64_t>(engine_() % (high - low + 1));
  }
  bool one_in(std::int64_t count) { return between(1, count) == 1; }

  template <typename Item>
  Item pick(const std::vector<Item>& items) {
    return items.at(engine_() % items.size());
  }

  std::mt19937_64& engine() { return engine_; }

 private:
  std::int64_t seed_;
  testing::ScopedTrace trace_;
  std::mt19937_64 engine_;
};

class TemporaryFolder {
 public:
  TemporaryFolder() {
    std::string name = std::filesystem::temp_directory_path() / "tunefarm-test-XXXXXX";
    path_ = ::mkdtemp(name.data());
  }
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  Path operator/(const Path& name) const { return path_ / name; }

 private:
  Path path_;
};

}  // namespace tunefarm
