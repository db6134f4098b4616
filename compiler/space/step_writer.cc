#include "compiler/space/step_writer.h"

namespace tunefarm {

Loops operator+(Loops a, const Loops& b) {
  a.insert(a.end(), b.begin(), b.end());
  return a;
}

Loops loops_of(const std::string& stage, const std::vector<Axis>& axes) {
  Loops loops;
  for (const Axis& axis : axes) {
    loops.push_back(loop_name(stage, axis.name));
  }
  return loops;
}

std::string axis_of(const CacheRead& step, std::size_t axis) {
  return loop_name(step.copy, fmt::format("a{}", axis));
}

Halves StepWriter::split(const std::string& loop, std::int64_t factor, Tail tail) {
  take(Split{loop, factor, tail});
  return {{outer_of(loop)}, {inner_of(loop)}};
}

Halves StepWriter::split_last(Loops loops, std::int64_t factor, Tail tail) {
  if (loops.empty()) {
    return {};
  }
  const Halves last = split(loops.back(), factor, tail);
  loops.pop_back();
  return {loops + last.outer, last.inner};
}

Loops StepWriter::fuse(const Loops& loops, const std::string& name) {
  if (loops.size() < 2) {
    return loops;
  }
  std::string fused = loops[0];
  for (std::size_t i = 1; i < loops.size(); ++i) {
    const std::string step = i + 1 == loops.size() ? name : fmt::format("{}_{}", name, i);
    take(Fuse{fused, loops[i], step});
    fused = loop_name(stage_of(fused), step);
  }
  return {fused};
}

void StepWriter::bind(const Loops& loops, LoopKind kind) {
  for (const std::string& loop : loops) {
    take(Bind{loop, kind});
  }
}

}  // namespace tunefarm
