#include <bit>
#include <map>

#include "compiler/ir/affine.h"
#include "compiler/schedule/lower.h"

namespace tunefarm {
namespace {

constexpr std::int64_t kMaxLanes = 64;

/// The scratch buffers that have room for a whole vector wherever one starts.
using Scopes = std::map<std::string, Scope>;

/// The lanes that take part.
struct Mask {
  std::optional<Expr> lanes;  ///< Nothing for all of them.
  bool has_first = true;      ///< Lane 0 is sure to be on.

  Mask narrowed(const Expr& condition) const {
    return {lanes ? binary(Op::logical_and, *lanes, condition) : condition, false};
  }
};

/// Rewrites the body of one vectorized loop, which holds only stores, fetches and guards.
class Widener {
 public:
  Widener(const For& loop, int lanes, const Scopes& scopes)
      : variable_(loop.variable), idle_lanes_(loop.idle_lanes), lanes_(lanes), scopes_(scopes) {}

  Block widen(Block block, const Mask& mask) const {
    Block result;
    for (Statement& statement : block) {
      if (auto* store = std::get_if<Store>(&statement)) {
        result.emplace_back(widen(*store, mask));
        continue;
      }
      if (const auto* fetch = std::get_if<Fetch>(&statement)) {
        result.emplace_back(Fetch{substitute(fetch->access, {{variable_, 0}})});
        continue;
      }
      If& guard = std::get<If>(statement);
      ensure(guard.otherwise.empty(), "tails are peeled outside the vectorized loop");
      if (is_uniform(guard.condition, mask)) {
        result.emplace_back(If{guard.condition, widen(std::move(guard.then), mask), {}});
      } else {
        append(result, widen(std::move(guard.then), mask.narrowed(widen(guard.condition, mask))));
      }
    }
    return result;
  }

 private:
  bool in_scope(const std::string& buffer, Scope scope) const {
    const auto found = scopes_.find(buffer);
    return found != scopes_.end() && found->second == scope;
  }

  Store widen(const Store& store, const Mask& mask) const {
    Store wide{store.buffer, {widen(store.indices[0], mask)}, widen(store.value, mask)};
    if (mask.lanes && idle_lanes_ == IdleLanes::keep_registers) {
      wide.value =
          select(*mask.lanes, wide.value, read(wide.buffer, wide.value.type(), wide.indices));
    } else if (!in_scope(store.buffer, Scope::registers) &&
               !(idle_lanes_ == IdleLanes::store_anything && mask.has_first)) {
      wide.mask = mask.lanes;
    }
    return wide;
  }

  /// Whether `expr` can be computed once for all lanes. A read may be out of bounds if none is on.
  bool is_uniform(const Expr& expr, const Mask& mask) const {
    return !uses_variable(expr, variable_) && (mask.has_first || !expr.reads_memory());
  }

  Expr widen(const Expr& expr, const Mask& mask) const {
    if (is_uniform(expr, mask)) {
      return broadcast(expr, lanes_);
    }
    if (expr.type() == Type::int64 && !expr.reads_memory()) {
      Affine form = affine_form(expr, {});
      if (const auto stride = stride_in(form, variable_)) {
        form.terms.erase(variable(variable_));
        return ramp(to_expr(form), *stride, lanes_);
      }
    }
    if (expr.op() == Op::read) {
      return widen_read(expr, mask);
    }
    if (expr.op() == Op::select && (!expr.is_eager() || as_uniform(expr[0]))) {
      return widen_select(expr, mask);
    }
    Expr wide = map_operands(expr, [&](const Expr& operand) { return widen(operand, mask); });
    // A row that is picked by data is still a run of memory.
    if (wide.op() == Op::add && wide[0].op() == Op::broadcast && wide[1].op() == Op::ramp) {
      return ramp(wide[0][0] + wide[1][0], wide[1][1], lanes_);
    }
    return wide;
  }

  std::optional<Expr> as_uniform(const Expr& condition) const {
    return for_whole_vector(condition, variable_, lanes_);
  }

  Expr widen_read(const Expr& access, const Mask& mask) const {
    const Expr index = widen(access[0], mask);
    const bool dense = index.op() == Op::ramp && index[1].constant() == 1;
    const bool harmless = in_scope(access.name(), Scope::registers) ||
                          (scopes_.contains(access.name()) && bytes_of(access.type()) <= 4 &&
                           dense && mask.has_first);
    return mask.lanes && !harmless ? masked_read(access.name(), access.type(), index, *mask.lanes)
                                   : access.with({index});
  }

  Expr widen_select(const Expr& expr, const Mask& mask) const {
    if (const auto uniform = is_uniform(expr[0], mask) ? expr[0] : as_uniform(expr[0])) {
      return select(*uniform, widen(expr[1], mask), widen(expr[2], mask));
    }
    const Expr chosen = widen(expr[0], mask);
    const Expr others = equal(chosen, broadcast(integer_literal(Type::boolean, 0), lanes_));
    return select(chosen, widen(expr[1], mask.narrowed(chosen)),
                  widen(expr[2], mask.narrowed(others)));
  }

  std::string variable_;
  IdleLanes idle_lanes_;
  int lanes_;
  const Scopes& scopes_;
};

Block widen_loop(For loop, std::int64_t most, const Scopes& scopes) {
  if (most > kMaxLanes) {
    throw ScheduleError("{} has up to {} steps, and a vector holds at most {}; split it first",
                        loop.variable, most, kMaxLanes);
  }
  const auto lanes =
      static_cast<int>(std::bit_ceil<std::uint64_t>(std::max(most, loop.fewest_lanes)));
  Mask mask;
  if (loop.extent.constant() != lanes) {
    mask.lanes = less(ramp(0, 1, lanes), broadcast(loop.extent, lanes));
  }
  return Widener(loop, lanes, scopes).widen(std::move(loop.body), mask);
}

Block vectorize_block(Block block, Ranges& ranges, Scopes& scopes, Slack slack) {
  Block result;
  for (Statement& statement : block) {
    if (auto* loop = std::get_if<For>(&statement)) {
      const std::int64_t most = range_of(loop->extent, ranges).high;
      if (loop->kind == LoopKind::vectorized) {
        append(result, widen_loop(std::move(*loop), most, scopes));
        continue;
      }
      ranges[loop->variable] = {0, most - 1};
    } else if (const auto* allocation = std::get_if<Allocate>(&statement);
               allocation && (slack == Slack::scratch || allocation->scope == Scope::registers)) {
      scopes[allocation->buffer.name] = allocation->scope;
    }
    for (Block* inner : blocks_in(statement)) {
      *inner = vectorize_block(std::move(*inner), ranges, scopes, slack);
    }
    result.push_back(std::move(statement));
  }
  return result;
}

}  // namespace

void vectorize(Kernel& kernel, Slack slack) {
  Ranges ranges = ranges_of(kernel.sizes);
  Scopes scopes;
  kernel.prepare = vectorize_block(std::move(kernel.prepare), ranges, scopes, slack);
  kernel.run = vectorize_block(std::move(kernel.run), ranges, scopes, slack);
}

}  // namespace tunefarm
