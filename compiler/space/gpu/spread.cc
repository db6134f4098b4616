#include "compiler/space/gpu/spread.h"

namespace tunefarm {
namespace {

Halves into_vectors(StepWriter& writer, const Loops& loops, std::int64_t lanes) {
  return lanes > 1 ? writer.split_last(loops, lanes, Tail::mask) : Halves{loops, {}};
}

}  // namespace

Loops spread_elements(StepWriter& writer, const Loops& axes, const Spread& spread) {
  const Halves vectors = into_vectors(writer, writer.fuse(axes, "element"), spread.lanes);
  const Halves threads = writer.split_last(vectors.outer, spread.threads, Tail::mask);
  writer.bind(threads.outer, LoopKind::blocks);
  writer.bind(threads.inner, LoopKind::threads);
  return threads.outer + threads.inner + vectors.inner;
}

Loops spread_rows(StepWriter& writer, const Loops& rows, const Loops& across, std::int64_t length,
                  const Spread& spread, bool in_blocks) {
  constexpr std::int64_t kUnrolledTurns = 4;  // Their loads are in flight together.
  const Loops row = writer.fuse(rows, "rows");
  const Halves teams =
      in_blocks ? writer.split_last(row, std::max<std::int64_t>(spread.threads / spread.team, 1),
                                    Tail::mask)
                : Halves{{}, row};
  const Halves vectors = into_vectors(writer, writer.fuse(across, "across"), spread.lanes);
  const Halves members = writer.split_last(vectors.outer, spread.team, Tail::mask);
  const Halves turns = length > spread.team * spread.lanes
                           ? writer.split_last(members.outer, kUnrolledTurns, Tail::mask)
                           : Halves{members.outer, {}};
  writer.reorder(teams.outer + turns.outer + teams.inner + members.inner + turns.inner +
                 vectors.inner);
  writer.bind(teams.outer, LoopKind::blocks);
  writer.bind(teams.inner + members.inner, LoopKind::threads);
  writer.bind(turns.inner, LoopKind::unrolled);
  writer.bind(vectors.inner, LoopKind::vectorized);
  return teams.outer;
}

std::vector<std::int64_t> team_sizes(std::int64_t length) {
  std::vector<std::int64_t> sizes{2};
  while (sizes.back() < std::min<std::int64_t>(length, 512)) {
    sizes.push_back(2 * sizes.back());
  }
  return sizes;
}

}  // namespace tunefarm
