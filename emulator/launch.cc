#include "emulator/launch.h"

#include <algorithm>
#include <numeric>

#include "emulator/fault.h"

namespace tunefarm::emulator {
namespace {

using Flow = Instruction::Flow;

/// Lanes of one warp that stand at the same instruction.
struct Strand {
  std::size_t position = 0;
  Mask lanes = 0;
  bool waits = false;
};

std::uint64_t count_of(const Dimensions& sizes) {
  return std::uint64_t{sizes[0]} * sizes[1] * sizes[2];
}

Dimensions coordinates(std::uint64_t number, const Dimensions& sizes) {
  Dimensions point{};
  for (std::size_t axis = 0; axis < point.size(); number /= sizes[axis++]) {
    point[axis] = number % sizes[axis];
  }
  return point;
}

class Runner {
 public:
  Runner(const Entry& entry, const Launch& launch, GlobalMemory& memory)
      : entry_(entry),
        launch_(launch),
        threads_(count_of(launch.block)),
        shared_(entry.static_shared_bytes, launch.shared_bytes, entry.shared_grain) {
    for (std::uint32_t first = 0; first < threads_; first += kWarpSize) {
      Warp& warp = warps_.emplace_back(Warp{std::vector<Lanes>(entry.registers), first});
      warp.parameters = launch.parameters;
      warp.global = &memory;
      warp.shared = &shared_;
      warp.now = &now_;
      warp.local.fill(std::vector(entry.local_bytes, std::byte{0xff}));
      for (const auto& [bits, number] : entry.constants) {
        warp.registers[number].fill(bits);
      }
      std::iota(warp.registers[kLaneId].begin(), warp.registers[kLaneId].end(), 0);
      for (std::size_t axis = 0; axis < launch.block.size(); ++axis) {
        for (std::uint32_t lane = 0; lane < kWarpSize; ++lane) {
          warp.registers[kThreadId + axis][lane] = coordinates(first + lane, launch.block)[axis];
        }
        warp.registers[kBlockSize + axis].fill(launch.block[axis]);
        warp.registers[kGridSize + axis].fill(launch.grid[axis]);
      }
    }
    strands_.resize(warps_.size());
  }

  std::uint64_t run() {
    for (std::uint64_t block = 0; block < count_of(launch_.grid); ++block) {
      try {
        run_block(block);
      } catch (const Fault& fault) {
        throw Fault(fault.kind(), "{}, in thread {} of block {} of {}, at {} on line {}",
                    fault.what(), now_.thread, block, entry_.name, current_->opcode,
                    current_->line);
      }
    }
    return instructions_;
  }

 private:
  Mask lanes_of(const Warp& warp) const {
    return ~Mask{0} >> (kWarpSize - std::min(threads_ - warp.first_thread, kWarpSize));
  }

  void run_block(std::uint64_t block) {
    now_.block = ++now_.period;
    for (std::size_t i = 0; i < warps_.size(); ++i) {
      for (std::size_t axis = 0; axis < launch_.grid.size(); ++axis) {
        warps_[i].registers[kBlockId + axis].fill(coordinates(block, launch_.grid)[axis]);
      }
      for (Warp::Copies& copies : warps_[i].copies) {
        copies.uncommitted.clear();
        copies.groups.clear();
      }
      strands_[i] = {{0, lanes_of(warps_[i])}};
    }
    do {
      for (std::size_t i = 0; i < warps_.size(); ++i) {
        run_warp(warps_[i], strands_[i]);
      }
    } while (pass_barrier());
  }

  /// False if every thread has ended. Otherwise all of them must wait at the same barrier.
  bool pass_barrier() {
    const auto waiting = std::ranges::find_if_not(strands_, &std::vector<Strand>::empty);
    if (waiting == strands_.end()) {
      return false;
    }
    const std::size_t position = waiting->front().position;
    current_ = &entry_.code[position];
    for (std::size_t i = 0; i < warps_.size(); ++i) {
      const auto here = std::ranges::find(strands_[i], position, &Strand::position);
      const Mask absent = lanes_of(warps_[i]) & ~(here == strands_[i].end() ? 0 : here->lanes);
      if (absent != 0 || current_->flow != Flow::barrier) {
        warps_[i].moment_of(absent == 0 ? 0 : std::countr_zero(absent));
        throw Fault(Fault::Kind::divergence,
                    "a divergent {}: others wait for a thread that never comes",
                    current_->flow == Flow::barrier ? "barrier" : "shuffle");
      }
      *here = {position + 1, here->lanes};
    }
    ++now_.period;
    return true;
  }

  static void join(std::vector<Strand>& strands, Strand strand) {
    if (strand.lanes == 0) {
      return;
    }
    if (const auto there = std::ranges::find(strands, strand.position, &Strand::position);
        there != strands.end()) {
      *there = {strand.position, there->lanes | strand.lanes, there->waits && strand.waits};
    } else {
      strands.push_back(strand);
    }
  }

  /// Until all its lanes wait or have ended. The strand that is furthest behind goes first, so
  /// that strands meet again where their branches do.
  void run_warp(Warp& warp, std::vector<Strand>& strands) {
    while (!strands.empty()) {
      std::ranges::sort(strands, std::greater(),
                        [](const Strand& s) { return std::pair(s.waits, s.position); });
      const Strand strand = strands.back();
      if (strand.waits) {
        return;
      }
      strands.pop_back();
      const bool is_alone = strands.empty() || strands.back().waits;
      advance(warp, strand, is_alone ? entry_.code.size() : strands.back().position, strands);
    }
  }

  static Mask active(const Warp& warp, const Instruction& instruction, Mask lanes) {
    if (!instruction.guard) {
      return lanes;
    }
    Mask holds = 0;
    for (std::uint32_t lane = 0; lane < kWarpSize; ++lane) {
      holds |= static_cast<Mask>(warp.registers[*instruction.guard][lane] & 1) << lane;
    }
    return lanes & (instruction.guard_holds ? holds : ~holds);
  }

  /// Runs `strand` up to `limit`, or through its next change of flow, and puts it among `strands`.
  void advance(Warp& warp, Strand strand, std::size_t limit, std::vector<Strand>& strands) {
    for (std::size_t position = strand.position; position < limit; ++position) {
      current_ = &entry_.code[position];
      ++instructions_;
      const Mask lanes = active(warp, *current_, strand.lanes);
      if (current_->flow == Flow::next) {
        current_->action(warp, lanes);
        continue;
      }
      join(strands, {position + 1, strand.lanes & ~lanes});
      if (current_->flow == Flow::branch) {
        join(strands, {current_->target, lanes});
      } else if (current_->flow == Flow::gather && lanes != 0 && are_gathered(warp, lanes)) {
        current_->action(warp, lanes);
        join(strands, {position + 1, lanes});
      } else if (current_->flow != Flow::exit) {
        wait(strands, position, lanes);
      }
      return;
    }
    join(strands, {limit, strand.lanes});
  }

  bool are_gathered(const Warp& warp, Mask lanes) const {
    const auto members =
        static_cast<Mask>(warp.registers[current_->members][std::countr_zero(lanes)]);
    return (members & lanes_of(warp)) == lanes;
  }

  /// Lanes that join others at a shuffle look again whether all are there.
  void wait(std::vector<Strand>& strands, std::size_t position, Mask lanes) const {
    const bool looks_again = current_->flow == Flow::gather &&
                             std::ranges::count(strands, position, &Strand::position) > 0;
    join(strands, {position, lanes, !looks_again});
  }

  const Entry& entry_;
  const Launch& launch_;
  std::uint32_t threads_;
  SharedMemory shared_;
  Moment now_{.launch = 1};
  std::vector<Warp> warps_;
  std::vector<std::vector<Strand>> strands_;  ///< Of each warp.
  const Instruction* current_ = nullptr;
  std::uint64_t instructions_ = 0;
};

}  // namespace

std::uint64_t run(const Entry& entry, const Launch& launch, GlobalMemory& memory) {
  memory.forget_writers();
  return Runner(entry, launch, memory).run();
}

}  // namespace tunefarm::emulator
