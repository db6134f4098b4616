#include "compiler/ir/interpreter.h"

#include <algorithm>
#include <cmath>
#include <memory_resource>
#include <unordered_map>

#include "compiler/ir/contraction.h"
#include "support/error.h"

namespace tunefarm {

/// An input or a stage, with its names resolved once so that evaluation looks none up.
class Interpreter::Source {
 public:
  using Sources = std::map<std::string, std::unique_ptr<Source>>;

  Source(const Tensor& tensor, const Bindings& sizes, const void* data)
      : name_(tensor.name), type_(tensor.type), data_(data) {
    for (const Expr& extent : tensor.shape) {
      shape_.push_back(range_of(substitute(extent, sizes), {}).high);
    }
  }

  Source(const Stage& stage, const Bindings& sizes, const Sources& earlier)
      : Source(stage.tensor(), sizes, nullptr) {
    reducer_ = stage.reducer;
    for (const Axis& axis : stage.reduction_axes) {
      reduction_shape_.push_back(range_of(substitute(axis.extent, sizes), {}).high);
    }
    point_.resize(shape_.size() + reduction_shape_.size());
    body_ = resolve(substitute(stage.body, sizes), stage.all_axes(), earlier);
    remembers_ = !moves_data(stage);
    has_rounded_factors_ = has_rounded_factors(stage);
  }

  const std::vector<std::int64_t>& shape() const { return shape_; }

  Value at(std::int64_t position) {
    if (data_ != nullptr) {
      return load_value(type_, data_, position);
    }
    if (!remembers_) {
      return compute(position);
    }
    constexpr std::size_t kMostCheapValues = 1 << 18;  // A long row must not fill the memory.
    if (!memo_ || (reduction_shape_.empty() && memo_->values.size() > kMostCheapValues)) {
      memo_.emplace();
    }
    const auto known = memo_->values.find(position);
    return known != memo_->values.end() ? known->second
                                        : memo_->values[position] = compute(position);
  }

 private:
  struct Memo {
    Memo() : values(&memory) {}

    std::pmr::monotonic_buffer_resource memory;
    std::pmr::unordered_map<std::int64_t, Value> values;
  };

  struct Node {
    Op op = Op::integer;
    Type type = Type::int64;
    Value literal = {};
    std::size_t axis = 0;
    Source* source = nullptr;
    std::vector<Node> operands = {};
  };

  static Node resolve(const Expr& expr, const std::vector<Axis>& axes, const Sources& sources) {
    Node node{expr.op(), expr.type(), {expr.integer(), expr.real()}};
    if (expr.op() == Op::variable) {
      node.axis = std::ranges::find(axes, expr.name(), &Axis::name) - axes.begin();
    } else if (expr.op() == Op::read) {
      node.source = sources.at(expr.name()).get();
    }
    for (const Expr& operand : expr.operands()) {
      node.operands.push_back(resolve(operand, axes, sources));
    }
    return node;
  }

  Value compute(std::int64_t position) {
    for (std::size_t axis = shape_.size(); axis-- > 0;) {
      point_[axis] = position % shape_[axis];
      position /= shape_[axis];
    }
    return reduction_shape_.empty() ? evaluate(body_) : reduce();
  }

  /// Moves to the next point of the reduction. After the last it is back at the first.
  bool advance() {
    for (std::size_t axis = reduction_shape_.size(); axis-- > 0;) {
      std::int64_t& index = point_[shape_.size() + axis];
      if (++index < reduction_shape_[axis]) {
        return true;
      }
      index = 0;
    }
    return false;
  }

  Value reduce() {
    const Expr identity = identity_of(reducer_, type_);
    Value total{identity.integer(), identity.real()};
    double count = 0;
    double squares = 0;
    double term_noise = 0;
    do {
      const Value term = evaluate(body_);
      total = apply(reducer_, type_, total, term);
      count += 1;
      squares += term.real * term.real;
      term_noise += term.noise * term.noise;
    } while (advance());
    // The errors of a sum mostly cancel, like steps of a random walk.
    if (reducer_ == Op::add && is_float(type_) && std::isfinite(total.real)) {
      const double partial_sum = std::max(std::sqrt(squares), std::abs(total.real));
      total.noise = std::sqrt(term_noise) + kRounding * std::sqrt(count) * partial_sum;
      // Tensor cores cut each step's sum short, and such errors add up. And an online softmax
      // rounds its shares at another scale, so that each of them may fall another way.
      if (has_rounded_factors_) {
        total.noise += 2 * std::sqrt(term_noise) + kRounding * count / 32 * partial_sum;
      }
    }
    return total;
  }

  Value evaluate(const Node& node) {
    const std::vector<Node>& operands = node.operands;
    switch (node.op) {
      case Op::integer:
      case Op::real:
        return node.literal;
      case Op::variable:
        return {point_[node.axis]};
      case Op::read:
        return fetch(node);
      case Op::select: {
        const Value condition = evaluate(operands[0]);
        Value chosen = evaluate(operands[condition.integer != 0 ? 1 : 2]);
        chosen.noise += condition.noise > 0 ? kUndecided : 0;
        return chosen;
      }
      case Op::cast:
        return convert(operands[0].type, node.type, evaluate(operands[0]));
      case Op::reinterpret:
        return reinterpret(operands[0].type, node.type, evaluate(operands[0]));
      default:
        return apply(node.op, operands[0].type, evaluate(operands[0]),
                     operands.size() > 1 ? evaluate(operands[1]) : Value{});
    }
  }

  Value fetch(const Node& read) {
    std::int64_t position = 0;
    double doubt = 0;
    for (std::size_t axis = 0; axis < read.operands.size(); ++axis) {
      const auto [index, unused, noise] = evaluate(read.operands[axis]);
      const std::int64_t extent = read.source->shape_[axis];
      if (index < 0 || index >= extent) {
        throw InputError("'{}' reads index {} on axis {} of '{}', whose extent is {}", name_, index,
                         axis, read.source->name_, extent);
      }
      position = position * extent + index;
      doubt += noise;
    }
    Value element = read.source->at(position);
    element.noise += doubt > 0 ? kUndecided : 0;
    return element;
  }

  std::string name_;
  Type type_;
  const void* data_;
  std::vector<std::int64_t> shape_;
  std::vector<std::int64_t> reduction_shape_;
  Op reducer_ = Op::add;
  Node body_;
  std::vector<std::int64_t> point_;  // One is enough, since no stage depends on itself.
  bool remembers_ = false;
  bool has_rounded_factors_ = false;
  std::optional<Memo> memo_;
};

Interpreter::Interpreter(const Task& task, const std::vector<std::int64_t>& sizes,
                         const std::vector<const void*>& inputs) {
  Bindings bound;
  for (std::size_t i = 0; i < task.sizes.size(); ++i) {
    bound.emplace(task.sizes[i].name, sizes.at(i));
  }
  for (std::size_t i = 0; i < task.inputs.size(); ++i) {
    sources_[task.inputs[i].name] = std::make_unique<Source>(task.inputs[i], bound, inputs.at(i));
  }
  for (const Stage& stage : task.stages) {
    sources_[stage.name] = std::make_unique<Source>(stage, bound, sources_);
  }
}

Interpreter::~Interpreter() = default;

const std::vector<std::int64_t>& Interpreter::shape(const std::string& tensor) const {
  return sources_.at(tensor)->shape();
}

Value Interpreter::at(const std::string& tensor, std::int64_t position) {
  return sources_.at(tensor)->at(position);
}

}  // namespace tunefarm
