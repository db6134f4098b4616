#pragma once

#include <deque>
#include <vector>

#include "measure/cpu_artifact.h"
#include "protocol/message.h"
#include "runtime/pages.h"
#include "runtime/thread_pool.h"

namespace tunefarm::measure {

/// A whole model on the CPU, with seeded weights and several lineups of kernels. Those have all
/// been checked as candidates, so it only times them.
class Rehearsal {
 public:
  /// Loads the kernels and packs their weights. Throws InputError if the order makes no sense.
  explicit Rehearsal(const wire::Rehearsal& order);

  /// Runs the lineups in turns for about `time`. farm.proto describes the result.
  wire::Result perform(Seconds time);

 private:
  struct Entrant {
    explicit Entrant(const std::string& bytes) : artifact(bytes) {}

    CpuArtifact artifact;
    std::vector<std::int64_t> prepared;  ///< Offsets, which the task's calls take in turn.
  };

  struct Part {
    std::vector<runtime::Pages> seeded;  ///< For each input.
    std::vector<std::int64_t> buffer_bytes;
    std::deque<Entrant> entrants;
    std::int64_t uses = 0;
  };

  struct Call {
    std::size_t part = 0;
    std::int64_t use = 0;
    std::vector<void*> buffers = {};  ///< With a last place for the prepared data.
  };

  void add_part(const wire::Rehearsal::Task& given);
  void add_call(const wire::Rehearsal::Call& given);
  void prepare();
  void invoke(abi::Function function, std::vector<void*>& buffers, std::int64_t prepared);

  /// The time of each call.
  std::vector<double> run(std::size_t lineup);

  int threads_;
  runtime::ThreadPool pool_;
  runtime::Pages arena_;
  runtime::Pages workspace_;
  runtime::Pages prepared_;
  std::deque<Part> parts_;
  std::vector<Call> calls_;
  std::size_t lineups_ = 2;
};

}  // namespace tunefarm::measure
