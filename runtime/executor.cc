#include "runtime/executor.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <list>
#include <memory>
#include <mutex>
#include <stdexcept>

#include "runtime/thread_pool.h"

namespace tunefarm::runtime {

/// What one running call needs for itself.
struct Executor::Lane {
  Lane(int threads, std::int64_t bytes) : pool(threads), memory(Pages::with_margins(bytes)) {}

  ThreadPool pool;
  Pages memory;  ///< The arena, and then the workspace.
};

/// The lanes of one process. Threads and locks do not survive a fork, so a child abandons its
/// parent's lanes and starts its own.
struct Executor::Lanes {
  pid_t process = ::getpid();
  std::mutex mutex;
  std::list<Lane> idle;
};

struct Executor::Frame {
  std::span<void* const> inputs;
  std::span<void* const> outputs;
  std::span<const std::int64_t> sizes;  ///< None while loading.
  std::byte* scratch;                   ///< The arena, or the loading memory.
  std::byte* workspace;
  const abi::Context* context;
};

Executor::Executor(const Image& image, const Program& program, int threads)
    : image_(image), program_(program), threads_(threads), constants_(program_.constant_bytes) {
  const Lane lane(threads, program_.loading_bytes + workspace_bytes(program_.on_load));
  std::byte* memory = lane.memory.begin();
  execute(program_.on_load,
          {{}, {}, {}, memory, memory + program_.loading_bytes, lane.pool.context()});
  // Most weights now have packed copies. The few that runs still read fault back in from the file.
  constexpr std::int64_t kPage = 4096;
  ::madvise(const_cast<std::byte*>(image_.weights), program_.weight_bytes / kPage * kPage,
            MADV_DONTNEED);
}

Executor::~Executor() {
  if (const Lanes* lanes = lanes_; lanes != nullptr && lanes->process == ::getpid()) {
    delete lanes;
  }
}

Executor::Lanes& Executor::lanes() {
  Lanes* current = lanes_;
  while (current == nullptr || current->process != ::getpid()) {
    auto fresh = std::make_unique<Lanes>();
    if (lanes_.compare_exchange_strong(current, fresh.get())) {
      current = fresh.release();
    }
  }
  return *current;
}

void Executor::run(std::span<void* const> inputs, std::span<void* const> outputs,
                   std::span<const std::int64_t> sizes, const Observer& observer) {
  Lanes& all = lanes();
  std::list<Lane> mine;
  if (const std::scoped_lock lock(all.mutex); !all.idle.empty()) {
    mine.splice(mine.begin(), all.idle, all.idle.begin());
  }
  if (mine.empty()) {
    mine.emplace_back(threads_, program_.arena_bytes + workspace_bytes(program_.on_run));
  }
  std::byte* memory = mine.front().memory.begin();
  execute(
      program_.on_run,
      {inputs, outputs, sizes, memory, memory + program_.arena_bytes, mine.front().pool.context()},
      observer);
  const std::scoped_lock lock(all.mutex);
  all.idle.splice(all.idle.begin(), mine);
}

std::int64_t Executor::workspace_bytes(const std::vector<Call>& calls) const {
  std::int64_t most = 0;
  for (const Call& call : calls) {
    most = std::max(most, image_.kernels[call.kernel]->workspace_for(threads_));
  }
  return most;
}

void* Executor::address(const Location& location, const Frame& frame) const {
  switch (location.memory) {
    case Memory::input:
      return frame.inputs[location.offset];
    case Memory::output:
      return frame.outputs[location.offset];
    case Memory::weights:
      return const_cast<std::byte*>(image_.weights) + location.offset;
    case Memory::constants:
      return constants_.begin() + location.offset;
    case Memory::loading:
    case Memory::arena:
      return frame.scratch + location.offset;
    case Memory::none:
      break;
  }
  return nullptr;
}

void Executor::execute(const std::vector<Call>& calls, const Frame& frame,
                       const Observer& observer) const {
  using Clock = std::chrono::steady_clock;
  std::vector<void*> buffers;
  std::vector<std::int64_t> sizes;
  for (const Call& call : calls) {
    if (!call.select_sizes(frame.sizes, sizes)) {
      continue;
    }
    buffers.clear();
    for (const Location& location : call.buffers) {
      buffers.push_back(address(location, frame));
    }
    const abi::Kernel& kernel = *image_.kernels[call.kernel];
    const abi::Function function = call.prepare ? kernel.prepare : kernel.run;
    const Clock::time_point started = observer ? Clock::now() : Clock::time_point();
    if (const int status = function(buffers.data(), sizes.data(), frame.workspace, frame.context)) {
      throw std::runtime_error("a kernel failed with status " + std::to_string(status));
    }
    if (observer) {
      observer(program_.tasks[call.kernel], sizes,
               std::chrono::duration<double>(Clock::now() - started).count());
    }
  }
}

}  // namespace tunefarm::runtime
