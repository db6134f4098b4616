#pragma once

#include <memory>
#include <string>
#include <vector>

#include "measure/oracle.h"
#include "runtime/thread_pool.h"
#include "support/basics.h"
#include "support/error.h"
#include "support/file.h"
#include "support/shared_library.h"

namespace tunefarm::measure {

/// A kernel computed the wrong thing. The message says where.
class WrongOutput : public Error {
 public:
  using Error::Error;
};

/// A loaded artifact with its memory. A Bench makes one, and hands it out once it has passed.
struct CheckedKernel {
  explicit CheckedKernel(const std::string& artifact);

  Descriptor file;  ///< Stays open, since the loader knows libraries by their path.
  SharedLibrary library;
  const abi::Kernel* code;
  Buffer prepared;
  Buffer workspace;
};

/// One task's inputs and expected outputs, on which its kernels are checked and timed.
/// A kernel that strays past a buffer, or writes to an input, kills the process.
class Bench {
 public:
  /// Symbolic sizes are at their largest. `constants` has a buffer for each input, which counts if
  /// that input is constant. Its data must outlive this, as must `pool`, which has `threads`
  /// threads. `terms` is as for an Oracle.
  Bench(Task task, const std::vector<Buffer>& constants, runtime::ThreadPool& pool, int threads,
        std::int64_t terms);

  /// Loads an artifact, prepares it and checks it.
  std::unique_ptr<CheckedKernel> load(const std::string& artifact);

  /// Runs a kernel that was prepared on the same constants, on poisoned outputs. Throws
  /// WrongOutput. The first to pass becomes the reference for the rest, so it should be the default
  /// schedule.
  void check(const CheckedKernel& kernel);

  /// The time of one run, on aligned buffers with warm activations. With `cold_weights`, constants
  /// come from memory, as they do in a model that outgrows the cache.
  Milliseconds time(const CheckedKernel& kernel, bool cold_weights);

  /// Checks what the last timed run wrote, which catches a kernel that is right only at first.
  void check_timed_outputs();

  /// Without the constants.
  std::int64_t bytes() const { return bytes_; }

 private:
  void call(abi::Function function, const CheckedKernel& kernel, std::vector<void*> buffers) const;
  Interpreter interpreter() const;
  void check_outputs(const std::vector<void*>& buffers);
  void evict_weights(const CheckedKernel& kernel) const;

  Task task_;
  runtime::ThreadPool& pool_;
  int threads_;
  std::vector<std::int64_t> sizes_;
  std::vector<Buffer>
      tensors_;  ///< The inputs, of which the constants are empty, then the outputs.
  std::vector<Buffer> aligned_copies_;
  std::vector<void*> guarded_;
  std::vector<void*> aligned_;
  std::vector<Oracle> oracles_;
  std::int64_t bytes_ = 0;
};

}  // namespace tunefarm::measure
