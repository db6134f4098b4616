#include <set>

#include "compiler/ir/affine.h"
#include "compiler/schedule/lower.h"
#include "support/basics.h"

namespace tunefarm {
namespace {

/// Each piece is one more copy of the loop's body for LLVM to compile.
constexpr std::size_t kMostPieces = 32;

void change_all(Block& block, const std::function<Expr(const Expr&)>& change) {
  for (Statement& statement : block) {
    change_exprs(statement, change);
    for (Block* inner : blocks_in(statement)) {
      change_all(*inner, change);
    }
  }
}

/// The steps at which `loop` passes from one part of a join to the next. A step that lies across
/// two parts is a piece of its own.
std::set<std::int64_t> edges_of(const For& loop, std::int64_t steps, Ranges ranges) {
  std::set<std::int64_t> edges{0, steps};
  ranges[loop.variable] = {0, steps - 1};
  const auto add_edges = [&](const Expr& node) {
    if (node.op() != Op::select || node[0].op() != Op::less || node[0].reads_memory() ||
        node[0][0].type() != Type::int64 || !node[1].reads_memory() || !node[2].reads_memory()) {
      return;
    }
    Affine gap = affine_form(node[0][0] - node[0][1], ranges);
    const std::int64_t stride = stride_in(gap, loop.variable).value_or(0);
    gap.terms.erase(variable(loop.variable));
    const Range rest = range_of(to_expr(gap), ranges);
    if (stride > 0 && rest.high < rest.low + stride) {
      for (const std::int64_t end : {rest.high, rest.low}) {
        edges.insert(std::clamp<std::int64_t>(-floor_div(end, stride), 0, steps));
      }
    }
  };
  visit(loop.body, [&](const Statement& statement) {
    if (const auto* inner = std::get_if<For>(&statement)) {
      ranges[inner->variable] = {0, range_of(inner->extent, ranges).high - 1};
    } else if (const auto* store = std::get_if<Store>(&statement)) {
      visit(store->value, add_edges);
    }
  });
  return edges;
}

/// `loop` as at most that many loops.
std::vector<For> pieces_of(For loop, std::size_t most, const Ranges& ranges) {
  const auto steps = simplify(loop.extent, ranges).constant();
  const auto edges = steps && loop.kind == LoopKind::serial ? edges_of(loop, *steps, ranges)
                                                            : std::set<std::int64_t>{};
  std::vector<For> pieces;
  if (edges.size() <= 2 || edges.size() > most + 1) {
    pieces.push_back(std::move(loop));
    return pieces;
  }
  for (auto edge = edges.begin(); std::next(edge) != edges.end(); ++edge) {
    For& piece = pieces.emplace_back(loop);
    piece.extent = *std::next(edge) - *edge;
    const Bindings shifted{{loop.variable, variable(loop.variable) + *edge}};
    change_all(piece.body, [&](const Expr& expr) { return substitute(expr, shifted); });
  }
  return pieces;
}

Block cut_loops(Block block, std::size_t most, Ranges& ranges) {
  Block result;
  for (Statement& statement : block) {
    if (auto* loop = std::get_if<For>(&statement)) {
      std::vector<For> pieces = pieces_of(std::move(*loop), most, ranges);
      for (For& piece : pieces) {
        ranges[piece.variable] = {0, range_of(piece.extent, ranges).high - 1};
        piece.body = cut_loops(std::move(piece.body), most / pieces.size(), ranges);
        result.emplace_back(std::move(piece));
      }
      continue;
    }
    for (Block* inner : blocks_in(statement)) {
      *inner = cut_loops(std::move(*inner), most, ranges);
    }
    result.push_back(std::move(statement));
  }
  return result;
}

}  // namespace

void cut_at_joins(Kernel& kernel) {
  Ranges ranges = ranges_of(kernel.sizes);
  kernel.run = cut_loops(std::move(kernel.run), kMostPieces, ranges);
}

}  // namespace tunefarm
