#include "compiler/ir/interpreter.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <unordered_map>

#include "support/error.h"

namespace tunefarm {
namespace {

constexpr double kRounding = std::numeric_limits<float>::epsilon() / 2;

Value rounded(double real, double inherited_noise) {
  return {.real = real, .noise = inherited_noise + kRounding * std::abs(real)};
}

Value truth(bool holds) {
  return {.integer = holds ? 1 : 0};
}

Value apply_real(Op op, const Value& a, const Value& b) {
  switch (op) {
    case Op::add:
      return rounded(a.real + b.real, a.noise + b.noise);
    case Op::sub:
      return rounded(a.real - b.real, a.noise + b.noise);
    case Op::mul:
      return rounded(a.real * b.real, a.noise * std::abs(b.real) + b.noise * std::abs(a.real));
    case Op::div:
      return rounded(a.real / b.real,
                     (a.noise + b.noise * std::abs(a.real / b.real)) / std::abs(b.real));
    case Op::min:
    case Op::max: {
      const bool second = std::isnan(b.real) || (op == Op::min ? b.real < a.real : a.real < b.real);
      return {.real = second ? b.real : a.real, .noise = std::max(a.noise, b.noise)};
    }
    case Op::less:
      return truth(a.real < b.real);
    case Op::less_equal:
      return truth(a.real <= b.real);
    case Op::equal:
      return truth(a.real == b.real);
    case Op::exp:
      return rounded(std::exp(a.real), std::exp(a.real) * (a.noise + kRounding));
    case Op::sqrt:
      return rounded(std::sqrt(a.real), std::sqrt(a.real + a.noise) - std::sqrt(a.real));
    default:
      throw InternalError("the interpreter lacks an operation on floats");
  }
}

std::int64_t apply_integer(Op op, std::int64_t a, std::int64_t b) {
  switch (op) {
    case Op::add:
      return wrapping_add(a, b);
    case Op::sub:
      return wrapping_add(a, wrapping_mul(b, -1));
    case Op::mul:
      return wrapping_mul(a, b);
    case Op::div:
      return floor_div(a, b);
    case Op::mod:
      return floor_mod(a, b);
    case Op::min:
    case Op::logical_and:
      return std::min(a, b);
    case Op::max:
    case Op::logical_or:
      return std::max(a, b);
    case Op::less:
      return a < b ? 1 : 0;
    case Op::less_equal:
      return a <= b ? 1 : 0;
    case Op::equal:
      return a == b ? 1 : 0;
    default:
      throw InternalError("the interpreter lacks an operation on integers");
  }
}

Value apply(Op op, Type operands, const Value& a, const Value& b) {
  return is_float(operands) ? apply_real(op, a, b)
                            : Value{wrap(operands, apply_integer(op, a.integer, b.integer))};
}

Value convert(Type from, Type to, const Value& value) {
  if (!is_float(from)) {
    return is_float(to) ? rounded(static_cast<double>(value.integer), 0)
                        : Value{wrap(to, value.integer)};
  }
  if (to == Type::boolean || std::isnan(value.real)) {
    return truth(to == Type::boolean && value.real != 0);
  }
  const std::int64_t most = identity_of(Op::min, to).integer();
  if (std::abs(value.real) >= static_cast<double>(most) + 1) {
    return {value.real > 0 ? most : -most - 1};
  }
  return {static_cast<std::int64_t>(value.real)};
}

template <typename Element>
Element element(const void* data, std::int64_t position) {
  Element value{};
  std::memcpy(&value, static_cast<const Element*>(data) + position, sizeof value);
  return value;
}

}  // namespace

Value load_value(Type type, const void* data, std::int64_t position) {
  switch (type) {
    case Type::boolean:
      return truth(element<std::uint8_t>(data, position) != 0);
    case Type::int32:
      return {element<std::int32_t>(data, position)};
    case Type::int64:
      return {element<std::int64_t>(data, position)};
    case Type::float32:
      return {.real = element<float>(data, position)};
  }
  throw InternalError("unknown type");
}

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
  }

  const std::vector<std::int64_t>& shape() const { return shape_; }

  Value at(std::int64_t position) {
    if (data_ != nullptr) {
      return load_value(type_, data_, position);
    }
    if (!remembers_) {
      return compute(position);
    }
    const auto known = known_.find(position);
    return known != known_.end() ? known->second : known_[position] = compute(position);
  }

 private:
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
    if (reducer_ == Op::add) {  // The errors of a sum mostly cancel, like steps of a random walk.
      const double partial_sum = std::max(std::sqrt(squares), std::abs(total.real));
      total.noise = std::sqrt(term_noise) + kRounding * std::sqrt(count) * partial_sum;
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
        return node.source->at(position_of(node));
      case Op::select:
        return evaluate(operands[evaluate(operands[0]).integer != 0 ? 1 : 2]);
      case Op::cast:
        return convert(operands[0].type, node.type, evaluate(operands[0]));
      default:
        return apply(node.op, operands[0].type, evaluate(operands[0]),
                     operands.size() > 1 ? evaluate(operands[1]) : Value{});
    }
  }

  std::int64_t position_of(const Node& read) {
    std::int64_t position = 0;
    for (std::size_t axis = 0; axis < read.operands.size(); ++axis) {
      const std::int64_t index = evaluate(read.operands[axis]).integer;
      const std::int64_t extent = read.source->shape_[axis];
      if (index < 0 || index >= extent) {
        throw InputError("'{}' reads index {} on axis {} of '{}', whose extent is {}", name_, index,
                         axis, read.source->name_, extent);
      }
      position = position * extent + index;
    }
    return position;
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
  std::unordered_map<std::int64_t, Value> known_;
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
