#include "measure/rehearsal.h"

#include <numeric>

#include "compiler/ir/target.h"
#include "compiler/ir/text.h"
#include "measure/inputs.h"
#include "support/host.h"

namespace tunefarm::measure {
namespace {

constexpr std::size_t kMostRounds = 24;
constexpr int kMostSamples = 512;

double total_of(const std::vector<double>& times) {
  return std::reduce(times.begin(), times.end());
}

}  // namespace

Rehearsal::Rehearsal(const wire::Rehearsal& order)
    : threads_(parse_target(order.target()).threads),
      pool_(threads_),
      arena_(runtime::Pages::with_margins(order.arena_bytes())) {
  std::ranges::for_each(order.tasks(), [&](const auto& task) { add_part(task); });
  std::ranges::for_each(order.calls(), [&](const auto& call) { add_call(call); });
  prepare();
}

void Rehearsal::add_part(const wire::Rehearsal::Task& given) {
  const Task task = parse_task(given.text());
  if (!task.sizes.empty() || given.artifacts().empty()) {
    throw InputError("each task of a rehearsal needs fixed sizes and a kernel");
  }
  Part& part = parts_.emplace_back();
  for (const Buffer& values : seeded_inputs(task)) {
    part.buffer_bytes.push_back(values.size());
    std::copy_n(values.data(), values.size(),
                part.seeded.emplace_back(runtime::Pages::with_margins(values.size())).begin());
  }
  for (const std::string& output : task.outputs) {
    part.buffer_bytes.push_back(most_bytes(*find_tensor(task, output), {}));
  }
  for (const std::string& artifact : given.artifacts()) {
    part.entrants.emplace_back(artifact);
  }
  lineups_ = std::max(lineups_, part.entrants.size());
}

void Rehearsal::add_call(const wire::Rehearsal::Call& given) {
  if (std::cmp_greater_equal(given.task(), parts_.size()) ||
      std::cmp_not_equal(given.offsets_size(), parts_[given.task()].buffer_bytes.size())) {
    throw InputError("a call of the rehearsal fits none of its tasks");
  }
  Part& part = parts_[given.task()];
  Call& call = calls_.emplace_back(Call{given.task(), part.uses++});
  for (const std::int64_t offset : given.offsets()) {
    const std::size_t i = call.buffers.size();
    const bool is_seeded = offset < 0 && i < part.seeded.size();
    if (!is_seeded &&
        (offset < 0 || offset > arena_.end() - arena_.begin() - part.buffer_bytes[i])) {
      throw InputError("a tensor of the rehearsal lies outside its arena");
    }
    call.buffers.push_back(is_seeded ? part.seeded[i].begin() : arena_.begin() + offset);
  }
  call.buffers.push_back(nullptr);
}

/// Each call has packed weights of its own, as far as it takes to keep them out of the cache.
void Rehearsal::prepare() {
  std::int64_t workspace = 0;
  std::int64_t packed = 1;
  for (const Part& part : parts_) {
    packed += part.uses * part.entrants[0].artifact.code->prepared_bytes;
    for (const Entrant& entrant : part.entrants) {
      workspace = std::max(workspace, entrant.artifact.code->workspace_bytes(nullptr, threads_));
    }
  }
  workspace_ = runtime::Pages::with_margins(workspace);
  const std::int64_t enough =
      std::clamp<std::int64_t>(3 * host::last_level_cache_bytes(), 64 << 20, 512 << 20);
  std::int64_t top = 0;
  for (std::size_t lineup = 0; lineup < lineups_; ++lineup) {
    for (const Call& call : calls_) {
      Part& part = parts_[call.part];
      if (lineup < part.entrants.size() &&
          real(call.use) < real(part.uses * enough) / real(packed)) {
        part.entrants[lineup].prepared.push_back(top);
        top += round_up(part.entrants[lineup].artifact.code->prepared_bytes, 64);
      }
    }
  }
  prepared_ = runtime::Pages(top);
  for (Call& call : calls_) {
    for (const Entrant& entrant : parts_[call.part].entrants) {
      if (call.use < std::ssize(entrant.prepared)) {
        invoke(entrant.artifact.code->prepare, call.buffers, entrant.prepared[call.use]);
      }
    }
  }
}

void Rehearsal::invoke(abi::Function function, std::vector<void*>& buffers, std::int64_t prepared) {
  buffers.back() = prepared_.begin() + prepared;
  if (const int status = function(buffers.data(), nullptr, workspace_.begin(), pool_.context())) {
    throw Error("a kernel returned status {}", status);
  }
}

std::vector<double> Rehearsal::run(std::size_t lineup) {
  std::vector<double> times;
  times.reserve(calls_.size());
  auto started = Clock::now();
  for (Call& call : calls_) {
    const std::deque<Entrant>& entrants = parts_[call.part].entrants;
    const Entrant& entrant = entrants[lineup < entrants.size() ? lineup : 0];
    invoke(entrant.artifact.code->run, call.buffers,
           entrant.prepared[call.use % entrant.prepared.size()]);
    const auto now = Clock::now();
    times.push_back(std::max(Milliseconds(now - std::exchange(started, now)).count(), 1e-6));
  }
  return times;
}

wire::Result Rehearsal::perform(Seconds time) {
  const auto began = Clock::now();
  const int warming = warming_runs(Milliseconds(total_of(run(0))));
  wire::Result result = success();
  std::vector<int> first_race;  // Of each part.
  for (const Part& part : parts_) {
    first_race.push_back(result.races_size());
    std::ranges::for_each(part.entrants, [&](const auto&) { *result.add_races() = success(); });
  }
  for (std::size_t round = 0;
       round < kMostRounds && (round < kFewestRehearsalRounds || Clock::now() - began < time);
       ++round) {
    std::vector<std::vector<double>> times(lineups_);
    for (std::size_t turn = 0; turn < lineups_; ++turn) {
      const std::size_t lineup = (round + turn) % lineups_;
      for (int repeat = 0; repeat <= warming; ++repeat) {
        times[lineup] = run(lineup);
      }
    }
    result.add_samples_ms(total_of(times[1]));
    result.add_holder_samples_ms(total_of(times[0]));
    for (std::size_t i = 0; i < calls_.size(); ++i) {
      const std::size_t part = calls_[i].part;
      for (std::size_t entrant = 0; entrant < parts_[part].entrants.size(); ++entrant) {
        wire::Result& race = *result.mutable_races(first_race[part] + static_cast<int>(entrant));
        if (race.samples_ms_size() < kMostSamples) {
          race.add_samples_ms(times[entrant][i]);
          race.add_holder_samples_ms(times[0][i]);
        }
      }
    }
  }
  return result;
}

}  // namespace tunefarm::measure
