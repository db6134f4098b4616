#include "measure/bench.h"

#include <cstring>

#include "measure/evict.h"
#include "measure/inputs.h"

namespace tunefarm::measure {

CheckedKernel::CheckedKernel(const std::string& artifact)
    : file(memory_file(artifact)),
      library(file.path()),
      code(library.find<const abi::Kernel>(abi::kArtifactSymbol)) {
  if (code->version != abi::kVersion) {
    throw Error("the artifact has ABI version {}, not {}", code->version, abi::kVersion);
  }
}

Bench::Bench(Task task, const std::vector<Buffer>& constants, runtime::ThreadPool& pool,
             int threads, std::int64_t terms)
    : task_(std::move(task)),
      pool_(pool),
      threads_(threads),
      tensors_(seeded_inputs(task_, [](const Input& input) { return !input.constant; })) {
  for (const Size& size : task_.sizes) {
    sizes_.push_back(size.range.high);
  }
  std::ranges::for_each(tensors_, &Buffer::seal);
  for (const std::string& output : task_.outputs) {
    tensors_.emplace_back(most_bytes(find_stage(task_, output)->tensor(), ranges_of(task_.sizes)));
  }
  for (std::size_t i = 0; i < tensors_.size(); ++i) {
    const Buffer& tensor =
        i < task_.inputs.size() && task_.inputs[i].constant ? constants[i] : tensors_[i];
    guarded_.push_back(tensor.data());
    aligned_.push_back(tensor.data());
    if (tensor.size() % 64 != 0) {
      aligned_.back() = aligned_copies_.emplace_back(round_up(tensor.size(), 64)).data();
      std::memcpy(aligned_.back(), tensor.data(), tensor.size());
    }
    bytes_ += tensors_[i].size();
  }
  Interpreter truth = interpreter();
  for (const std::string& output : task_.outputs) {
    oracles_.emplace_back(task_, output, truth, terms);
  }
}

Interpreter Bench::interpreter() const {
  return {task_, sizes_, {guarded_.begin(), guarded_.end()}};
}

void Bench::call(abi::Function function, const CheckedKernel& kernel,
                 std::vector<void*> buffers) const {
  buffers.push_back(kernel.prepared.data());
  if (const int status =
          function(buffers.data(), sizes_.data(), kernel.workspace.data(), pool_.context())) {
    throw WrongOutput("the kernel returned status {}", status);
  }
}

void Bench::check_outputs(const std::vector<void*>& buffers) {
  Interpreter truth = interpreter();
  for (std::size_t i = 0; i < oracles_.size(); ++i) {
    if (const auto mistake =
            oracles_[i].check(static_cast<std::byte*>(buffers[task_.inputs.size() + i]), truth)) {
      throw WrongOutput("{}", *mistake);
    }
  }
}

void Bench::check_timed_outputs() {
  check_outputs(aligned_);
}

std::unique_ptr<CheckedKernel> Bench::load(const std::string& artifact) {
  auto kernel = std::make_unique<CheckedKernel>(artifact);
  kernel->prepared = Buffer(kernel->code->prepared_bytes);
  kernel->workspace = Buffer(kernel->code->workspace_for(threads_));
  kernel->prepared.poison();
  call(kernel->code->prepare, *kernel, guarded_);
  kernel->prepared.seal();
  check(*kernel);
  return kernel;
}

void Bench::check(const CheckedKernel& kernel) {
  kernel.workspace.poison();
  for (std::size_t output = task_.inputs.size(); output < tensors_.size(); ++output) {
    tensors_[output].poison();
  }
  call(kernel.code->run, kernel, guarded_);
  check_outputs(guarded_);
}

void Bench::evict_weights(const CheckedKernel& kernel) const {
  evict(pool_, kernel.prepared.data(), kernel.prepared.size());
  for (std::size_t i = 0; i < task_.inputs.size(); ++i) {
    if (task_.inputs[i].constant) {
      evict(pool_, aligned_[i], most_bytes(task_.inputs[i], ranges_of(task_.sizes)));
    }
  }
}

Milliseconds Bench::time(const CheckedKernel& kernel, bool cold_weights) {
  // A sample is long enough for the clock, and for the threads to be awake through most of it.
  constexpr Milliseconds kShortestSample(0.2);
  const auto began = Clock::now();
  std::vector<Milliseconds> runs;
  do {
    if (cold_weights) {
      evict_weights(kernel);
    }
    const auto started = Clock::now();
    call(kernel.code->run, kernel, aligned_);
    runs.emplace_back(Clock::now() - started);
  } while (Clock::now() - began < kShortestSample);
  return median(runs);
}

}  // namespace tunefarm::measure
