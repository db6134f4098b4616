#include "compiler/schedule/prefetch.h"

#include <fmt/core.h>

#include <algorithm>

#include "compiler/ir/affine.h"

namespace tunefarm {
namespace {

constexpr std::int64_t kLineBytes = 64;
constexpr std::int64_t kMostLinesAtOnce = 4;

/// Collects the innermost serial loops that read `tensor`, and returns how many steps they take in
/// all. Of a branch's arms only the first counts, since the second is a tail.
double find_loops(Block& block, const std::string& tensor, Ranges ranges,
                  std::vector<For*>& loops) {
  double steps = 0;
  for (Statement& statement : block) {
    if (auto* branch = std::get_if<If>(&statement)) {
      steps += find_loops(branch->then, tensor, ranges, loops);
      find_loops(branch->otherwise, tensor, ranges, loops);
    } else if (auto* allocation = std::get_if<Allocate>(&statement)) {
      steps += find_loops(allocation->body, tensor, ranges, loops);
    } else if (auto* loop = std::get_if<For>(&statement); loop && loop->kind == LoopKind::serial) {
      const std::int64_t extent = range_of(loop->extent, ranges).high;
      ranges[loop->variable] = {0, extent - 1};
      double inner = find_loops(loop->body, tensor, ranges, loops);
      if (inner == 0 && accesses_of(loop->body).reads.contains(tensor)) {
        loops.push_back(loop);
        inner = 1;
      }
      steps += inner * static_cast<double>(extent);
    }
  }
  return steps;
}

}  // namespace

Block add_prefetches(Block body, const Tensor& tensor, const Region& region,
                     const std::string& used, const Ranges& ranges) {
  std::vector<For*> loops;
  const double steps = find_loops(body, used, ranges, loops);
  if (steps < 1 || region.axes.empty()) {
    return body;
  }
  std::vector<Expr> start;
  std::vector<Expr> extents;
  for (const Span& span : region.axes) {
    start.push_back(span.first);
    extents.push_back(span.extent);
  }
  const std::int64_t size = most_elements(extents, ranges);
  const std::int64_t line = kLineBytes / bytes_of(tensor.type);
  const std::int64_t stride =
      std::min(static_cast<std::int64_t>(static_cast<double>(size - 1) / steps) + 1,
               kMostLinesAtOnce * line);

  // Prefetches of one tensor may nest, so the depth tells their cursors apart.
  const Expr cursor = read(fmt::format("{}.cursor{}", tensor.name, ranges.size()), Type::int64, {});
  Block fetches;
  for (std::int64_t offset = 0; offset < stride; offset += line) {
    std::vector<Expr> indices = start;
    indices.back() = indices.back() + cursor + offset;
    fetches.emplace_back(Fetch{read(tensor.name, tensor.type, indices)});
  }
  fetches.emplace_back(Store{cursor.name(), {}, cursor + stride});
  for (For* loop : loops) {
    append(loop->body, fetches);
  }
  body.insert(body.begin(), Store{cursor.name(), {}, size});
  return block_of(Allocate{{cursor.name(), Type::int64}, {}, Scope::registers, std::move(body), 8});
}

Block fetches_for(const LoopPlan& plan, const Stage& stage, const std::vector<Expr>& point,
                  const Ranges& ranges) {
  std::set<Expr> accesses{read(stage.name, stage.body.type(), point)};
  for (const Expr& access : reads_in(stage.at(point))) {
    const auto input = std::ranges::find(plan.task.inputs, access.name(), &Input::name);
    if (input != plan.task.inputs.end() && !input->constant &&
        std::ranges::none_of(access.operands(), &Expr::reads_memory)) {
      accesses.insert(access);
    }
  }
  Block block;
  for (const Expr& access : accesses) {
    block.emplace_back(Fetch{simplify(access, ranges)});
  }
  return block;
}

}  // namespace tunefarm
