// Asks a tunefarm farm for the best schedules that it has. Link with -ltunefarm-client, or with the
// CMake target tunefarm::client. It needs C++17.
#pragma once

#include <cstdint>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#define TUNEFARM_CLIENT_API __attribute__((visibility("default")))

namespace tunefarm {

/// The farm cannot be reached, or refuses the key or the request. The message says which.
class TUNEFARM_CLIENT_API LookupError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

struct StoredSchedule {
  std::string key;

  /// "tuned" if it won a search for just this task and target. "default" if the farm has
  /// nothing, and then the rest is empty.
  std::string source;

  std::string schedule;   ///< Its text.
  std::string decisions;  ///< The same in short, as the search names it.
  std::string device;     ///< What timed it.
  std::int64_t generator = 0;
  double default_ms = 0;
  double best_ms = 0;
};

/// A connection to a farm, which outlasts restarts and failovers. Use it from one thread at a time.
class TUNEFARM_CLIENT_API Lookup {
 public:
  /// `farm` and `key_file` are as for --farm and --key. The role read-only is enough. Each call
  /// waits up to `timeout_seconds`. Throws LookupError.
  Lookup(const std::string& farm, const std::string& key_file, double timeout_seconds = 10);
  Lookup(Lookup&& other) noexcept;
  Lookup& operator=(Lookup&& other) noexcept;
  ~Lookup();

  /// One answer for each of up to 10,000 keys, in their order. `target` is like "x86-64-v3
  /// threads=2" or "cuda:sm_86". Without a `device`, each comes from the one that ran its task
  /// fastest. Throws LookupError.
  std::vector<StoredSchedule> best(const std::vector<std::string>& keys, const std::string& target,
                                   const std::string& device = "");

  /// The key of a task's canonical text, as `tunefarm tasks --json` gives both.
  static std::string key_of(const std::string& task_text);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tunefarm
