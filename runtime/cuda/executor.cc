#include "runtime/cuda/executor.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace tunefarm::runtime::cuda {
namespace {

/// How many series of calls each lane keeps a graph for.
constexpr std::size_t kRememberedSeries = 16;

Device device_for(const Program& program, int ordinal) {
  Device found = device(ordinal);
  if (found.level < program.gpu_level) {
    throw NoGpu("the model was compiled for sm_" + std::to_string(program.gpu_level) + ", but " +
                found.name + " is sm_" + std::to_string(found.level) +
                "; compile it here with --target cuda");
  }
  return found;
}

}  // namespace

/// What one running call needs for itself. The next call may take it while the GPU still works.
class Executor::Lane : public Processor {
 public:
  Lane(const Executor& model, std::int64_t arena_bytes)
      : model_(model),
        own_stream_(make_stream(model.context_, 0)),
        done_(make_event(model.context_, kUntimedEvent)),
        arena_(model.context_, arena_bytes),
        slots_(slot_count(model.program_) + 1) {}
  Lane(const Lane&) = delete;
  Lane& operator=(const Lane&) = delete;
  ~Lane() override { api().cuEventSynchronize(done_.get()); }

  void begin(std::optional<Handle> stream) {
    stream_ = stream.value_or(own_stream_.get());
    must_wait_ = !stream;
    check(api().cuStreamWaitEvent(stream_, done_.get(), 0), "waiting for the last run");
  }

  void end() {
    launch();
    for (const auto& [tensor, staged] : std::exchange(staged_outputs_, {})) {
      if (tensor.on_gpu) {
        cuda::copy(on_device(tensor.begin), staged, tensor.size(), stream_);
      } else {
        download(tensor.begin, staged, tensor.size(), stream_);
      }
    }
    check(api().cuEventRecord(done_.get(), stream_), "running");
    if (must_wait_) {
      wait_for(stream_);
    }
  }

  char* address(const Location& place) override {
    const std::int64_t kept = model_.weights_.size();
    switch (place.memory) {
      case Memory::weights:
        return place.offset < kept ? at(model_.weights_) + place.offset
                                   : at(model_.passing_weights_) + (place.offset - kept);
      case Memory::constants:
        return at(model_.constants_) + place.offset;
      case Memory::arena:
        return at(arena_) + place.offset;
      default:
        return nullptr;
    }
  }

  char* reserve(std::size_t slot, std::int64_t bytes, std::int64_t kept) override {
    DeviceMemory& memory = slots_[slot];
    if (bytes > memory.size()) {
      launch();
      DeviceMemory larger(model_.context_, std::max(bytes, memory.size() + memory.size() / 2));
      cuda::copy(larger.address(), memory.address(), std::min(kept, memory.size()), stream_);
      if (memory.size() > 0) {
        wait_for(stream_);
      }
      memory = std::move(larger);
    }
    return at(memory);
  }

  char* admit(std::size_t port, const Bytes& tensor) override {
    if (tensor.size() == 0 || (tensor.on_gpu && on_device(tensor.begin) % kAlignment == 0)) {
      return tensor.begin;
    }
    must_wait_ |= !tensor.on_gpu;
    char* staged = reserve(port, tensor.size(), 0);
    if (port >= model_.program_.inputs.size()) {
      staged_outputs_.emplace_back(tensor, on_device(staged));
    } else if (tensor.on_gpu) {
      copy(staged, tensor.begin, tensor.size());
    } else {
      upload(on_device(staged), tensor.begin, tensor.size(), stream_);
    }
    return staged;
  }

  void call(const Call& call, std::span<char* const> buffers,
            std::span<const std::int64_t> sizes) override {
    Waiting next{&call, {}, {sizes.begin(), sizes.end()}};
    std::ranges::transform(buffers, std::back_inserter(next.slots), on_device);
    const std::int64_t scratch =
        evaluate(model_.program_.gpu_kernels[call.kernel].workspace_bytes, sizes);
    next.slots.push_back(on_device(reserve(slots_.size() - 1, scratch, 0)));
    waiting_.push_back(std::move(next));
  }

  void copy(char* to, const char* from, std::int64_t bytes) override {
    launch();
    cuda::copy(on_device(to), on_device(from), bytes, stream_);
  }

  std::int64_t fetch(const char* from) override {
    launch();
    std::int64_t value = 0;
    download(&value, on_device(from), sizeof value, stream_);
    wait_for(stream_);
    return value;
  }

 private:
  struct Waiting {
    const Call* call;
    std::vector<Address> slots;
    Sizes sizes;

    bool operator==(const Waiting&) const = default;
  };

  struct Series {
    std::vector<Waiting> calls;
    Owned graph = {};
  };

  static Address on_device(const char* address) { return std::bit_cast<Address>(address); }
  static char* at(const DeviceMemory& memory) { return std::bit_cast<char*>(memory.address()); }

  void enqueue(const std::vector<Waiting>& calls, const Launcher& launcher) const {
    for (const auto& [call, slots, sizes] : calls) {
      (model_.modules_[call->kernel].*(call->prepare ? &Module::prepare : &Module::run))(
          slots, sizes, launcher);
    }
  }

  /// A graph fixes every address and size, and costs several runs to make. So the calls that are
  /// waiting go kernel by kernel the first time, and get their graph when they come again.
  void launch() {
    if (waiting_.empty()) {
      return;
    }
    const auto known = std::ranges::find(recent_, waiting_, &Series::calls);
    if (known == recent_.end()) {
      enqueue(waiting_, on_stream(stream_));
      recent_.push_front({waiting_});
      recent_.resize(std::min(recent_.size(), kRememberedSeries));
    } else {
      recent_.splice(recent_.begin(), recent_, known);
      if (!known->graph) {
        known->graph =
            make_graph(model_.context_, [&](const Launcher& adding) { enqueue(waiting_, adding); });
      }
      launch_graph(known->graph, stream_);
    }
    waiting_.clear();
  }

  const Executor& model_;
  Owned own_stream_;
  Owned done_;
  DeviceMemory arena_;
  std::vector<DeviceMemory> slots_;  ///< A port's stages it, and the last is the workspace.
  std::list<Series> recent_;

  Handle stream_ = nullptr;
  bool must_wait_ = false;
  std::vector<Waiting> waiting_;
  std::vector<std::pair<Bytes, Address>> staged_outputs_;
};

Executor::Executor(const Program& program, const std::byte* weights, int ordinal)
    : program_(program), context_(device_for(program, ordinal)) {
  const Context::Scope current(context_);
  for (const Kernel& kernel : program.gpu_kernels) {
    modules_.emplace_back(context_, kernel);
  }
  weights_ = DeviceMemory(context_, program.kept_weight_bytes);
  constants_ = DeviceMemory(context_, program.constant_bytes);
  passing_weights_ = DeviceMemory(context_, program.weight_bytes - weights_.size());
  const Owned stream = make_stream(context_, 0);
  upload(weights_.address(), weights, weights_.size(), stream.get());
  upload(passing_weights_.address(), weights + weights_.size(), passing_weights_.size(),
         stream.get());
  Lane lane(*this, program.loading_bytes);
  lane.begin(stream.get());
  load_on(lane, program);
  lane.end();
  wait_for(stream.get());
  passing_weights_ = {};
}

Executor::~Executor() = default;

void Executor::run(Request& request, std::optional<Handle> stream) {
  const Context::Scope current(context_);
  if (stream && is_capturing(*stream)) {  // The caller's graph would share a lane with later runs.
    throw std::invalid_argument("the stream is being captured");
  }
  std::list<Lane> mine;
  if (const std::scoped_lock lock(mutex_); !idle_.empty()) {
    mine.splice(mine.begin(), idle_, idle_.begin());
  }
  if (mine.empty()) {
    mine.emplace_back(*this, program_.arena_bytes);
  }
  mine.front().begin(stream);
  run_on(mine.front(), program_, request);
  mine.front().end();
  const std::scoped_lock lock(mutex_);
  idle_.splice(idle_.begin(), mine);
}

}  // namespace tunefarm::runtime::cuda
