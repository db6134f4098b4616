#include "compiler/onnx/node.h"

#include <onnx.pb.h>

#include <numeric>

#include "compiler/onnx/fitting.h"
#include "compiler/onnx/narrow.h"
#include "compiler/onnx/tensors.h"
#include "support/basics.h"
#include "support/text.h"

namespace tunefarm::importer {
namespace {

using Attribute = onnx::AttributeProto;

Attribute* find_attribute(onnx::NodeProto& node, const std::string& name) {
  const auto found = std::ranges::find(*node.mutable_attribute(), name, &Attribute::name);
  return found == node.mutable_attribute()->end() ? nullptr : &*found;
}

Attribute* find_attribute(onnx::NodeProto& node, const std::string& name,
                          Attribute::AttributeType type) {
  Attribute* attribute = find_attribute(node, name);
  if (attribute != nullptr && attribute->type() != type) {
    throw InputError("its attribute {} must be {}, not {}", name,
                     Attribute::AttributeType_Name(type),
                     Attribute::AttributeType_Name(attribute->type()));
  }
  return attribute;
}

Attribute& required_attribute(onnx::NodeProto& node, const std::string& name,
                              Attribute::AttributeType type) {
  Attribute* attribute = find_attribute(node, name, type);
  if (attribute == nullptr) {
    throw InputError("it needs the attribute {}", name);
  }
  return *attribute;
}

}  // namespace

Node::Node(onnx::NodeProto& proto, Inputs inputs, Setting setting)
    : proto_(proto),
      given_(std::move(inputs)),
      inputs_(given_),
      places_(given_.size()),
      setting_(std::move(setting)) {
  std::iota(places_.begin(), places_.end(), 0);
}

Node::StandIn Node::stand_in(std::size_t index) const {
  return {index, has_input(index) ? inputs_[index] : std::nullopt};
}

Node Node::with_inputs(const std::vector<StandIn>& inputs) const {
  Node other(proto_, {}, setting_);
  for (StandIn one : inputs) {
    if (one.operand) {
      one.operand->stands_for.reset();
    }
    other.given_.push_back(std::move(one.operand));
    other.places_.push_back(one.input < places_.size() ? places_[one.input] : 0);
  }
  other.inputs_ = other.given_;
  return other;
}

Node Node::with_input(std::size_t index, Operand operand) const {
  Node other = *this;
  other.given_.at(index) = other.inputs_.at(index) = std::move(operand);
  return other;
}

void Node::widen_inputs() {
  for (std::optional<Operand>& x : inputs_) {
    if (x && is_half(x->type)) {
      x = define("widen", x->shape, [&](const Point& p) { return cast(Type::float32, x->at(p)); });
    }
  }
}

std::optional<Type> Node::unrounded_type() const {
  const auto found = std::ranges::find_if(given_, [](const auto& x) { return x && x->stands_for; });
  return found == given_.end() ? std::nullopt : (*found)->stands_for;
}

Operand Node::typed_like(std::size_t index, Operand result) const {
  if (result.type == Type::float32 && is_half(given_type(index))) {
    result.stands_for = given_type(index);
  }
  return result;
}

Type Node::given_type(std::size_t index) const {
  input(index);
  return given_[index]->declared_type();
}

std::size_t Node::output_count() const {
  return proto_.output_size();
}

bool Node::wants_output(std::size_t index) const {
  return index < output_count() && !proto_.output(static_cast<int>(index)).empty();
}

bool Node::has_input(std::size_t index) const {
  return index < inputs_.size() && inputs_[index];
}

const Operand& Node::input_or_sequence(std::size_t index) const {
  if (!has_input(index)) {
    throw InputError("its input number {} is missing", index + 1);
  }
  return *inputs_[index];
}

const Operand& Node::input(std::size_t index) const {
  if (input_or_sequence(index).sequence) {
    throw InputError("its input {} is a sequence, but must be a tensor", name(index));
  }
  return input_or_sequence(index);
}

const Operand& Node::float_input(std::size_t index) const {
  if (!is_float(input(index).type)) {
    throw InputError("its input {}, but must be of floats\nput a Cast before it", describe(index));
  }
  return input(index);
}

const Operand& Node::index_input(std::size_t index) const {
  if (input(index).type != Type::int64 && input(index).type != Type::int32) {
    throw InputError("its input {}, but must be int64 or int32\nput a Cast before it",
                     describe(index));
  }
  return input(index);
}

const Operand& Node::input_like(std::size_t index, std::size_t model) const {
  if (given_type(model) != given_type(index)) {
    throw InputError("its inputs differ in type: {}, and {}\nput a Cast before one of them",
                     describe(model), describe(index));
  }
  return input(index);
}

bool Node::fit(std::size_t index, const Shape& shape) const {
  const std::optional<Operand> same = fitted(*this, input(index), shape);
  if (same) {
    *inputs_[index] = *same;
  }
  return same.has_value();
}

bool Node::fit_axis(std::size_t index, std::size_t axis, const Expr& extent) const {
  return axis < input(index).shape.size() &&
         fit(index, with_axis(input(index).shape, axis, extent));
}

bool Node::fit_at_least(std::size_t index, std::size_t axis, std::int64_t least) const {
  const std::optional<Operand> same = fitted_at_least(*this, input(index), axis, least);
  if (same) {
    *inputs_[index] = *same;
  }
  return same.has_value();
}

bool Node::fit_within(std::size_t index, const Shape& shape) const {
  const Shape& own = input(index).shape;
  Shape wanted = part(shape, std::max<std::int64_t>(std::ssize(shape) - std::ssize(own), 0),
                      std::ssize(shape));
  for (std::size_t axis = 0; axis < wanted.size(); ++axis) {
    wanted[axis] = own[axis] == 1 ? 1 : wanted[axis];
  }
  return fit(index, wanted);
}

bool Node::match(std::size_t one, std::size_t its_axis, std::size_t other,
                 std::size_t other_axis) const {
  const Expr first = input(one).shape.at(its_axis);
  const Expr second = input(other).shape.at(other_axis);
  return is_plainer(*this, second, first) ? fit_axis(one, its_axis, second)
                                          : fit_axis(other, other_axis, first);
}

std::optional<Shape> Node::broadcast(const std::vector<std::size_t>& indices,
                                     std::int64_t last) const {
  std::vector<Operand*> operands;
  for (const std::size_t index : indices) {
    input(index);
    operands.push_back(&*inputs_[index]);
  }
  return broadcast_together(*this, operands, last);
}

Expr Node::scalar(std::size_t index) const {
  if (!fit(index, Shape(input(index).shape.size(), 1))) {
    throw InputError("its input {}, but must be one number", describe(index));
  }
  return input(index).at(Point(input(index).shape.size()));
}

std::vector<double> Node::stored_numbers(std::size_t index) const {
  input(index);
  return builder().numbers_in(*given_[index]);
}

std::vector<Expr> Node::values(std::size_t index) const {
  const Operand& operand = input(index);
  const auto count = product(operand.shape).constant();
  if (operand.rank() > 1 || !count || *count > kMaxNodeOperands) {
    throw InputError("its input {}, but must be a list of a fixed length, at most {}",
                     describe(index), kMaxNodeOperands);
  }
  std::vector<Expr> found;
  for (std::int64_t i = 0; i < *count; ++i) {
    const Expr element = operand.at(Point(operand.shape.size(), i));
    ConstantFolder& folder = builder().folder();
    const std::optional<Expr> value =
        operand.varies_with ? folder.fold_if_quick(element) : folder.fold(element);
    if (value) {  // Exporters pass sizes through types that hold only the smaller ones.
      builder().table().narrow_until(
          *value, [&](const Ranges& ranges) { return as_index(*value, ranges).has_value(); });
    }
    found.push_back(value.value_or(element));
  }
  return found;
}

Shape Node::indices(std::size_t index) const {
  index_input(index);
  Shape found;
  for (const Expr& value : values(index)) {
    found.push_back(
        simplified(as_index(value, builder().sizes()).value_or(converted(Type::int64, value))));
  }
  return found;
}

Shape Node::sizes(std::size_t index) const {
  Shape found = indices(index);
  std::ranges::transform(found, found.begin(), [&](const Expr& value) { return extent(value); });
  return found;
}

Integers Node::known_integers(std::size_t index) const {
  Integers found;
  for (const Expr& value : indices(index)) {
    found.push_back(fixed(value, "an entry of its input " + name(index)));
  }
  return found;
}

Expr Node::extent(const Expr& value, const std::optional<Expr>& most) const {
  return as_extent(*this, value, most);
}

void Node::require(const Expr& condition, const std::string& complaint) const {
  const Expr known = simplified(builder().folder().fold_if_quick(condition).value_or(condition));
  if (known.constant() == 0) {
    throw InputError("{}", complaint);
  }
  if (!known.constant()) {
    builder().act(
        {action::Require{extent(select(condition, 1, 0), 1), 1, label() + ": " + complaint}});
  }
}

std::optional<Shape> Node::list(const std::string& attribute, std::size_t index,
                                std::int64_t since) const {
  if (opset() >= since ? has(attribute) : has_input(index)) {
    throw InputError("in opset {} it takes {} as {}\nthe attribute became an input in opset {}",
                     opset(), attribute, opset() >= since ? "an input" : "an attribute", since);
  }
  if (has(attribute)) {
    const Integers values = integers(attribute, {});
    return Shape(values.begin(), values.end());
  }
  return has_input(index) ? std::optional(indices(index)) : std::nullopt;
}

std::string Node::name(std::size_t index) const {
  return "'" + printable(proto_.input(static_cast<int>(places_[index]))) + "'";
}

std::string Node::describe(std::size_t index) const {
  const Shape& shape = input(index).shape;
  const Narrow* narrow = input(index).narrow;
  return fmt::format("{} is {}{}", name(index),
                     narrow != nullptr ? narrow->name : name_of(given_type(index)),
                     builder().text(shape));
}

std::vector<std::string> Node::attributes() const {
  std::vector<std::string> names;
  for (const Attribute& attribute : proto_.attribute()) {
    names.push_back(attribute.name());
  }
  return names;
}

bool Node::has(const std::string& attribute) const {
  return find_attribute(proto_, attribute) != nullptr;
}

std::int64_t Node::integer(const std::string& attribute) const {
  return required_attribute(proto_, attribute, Attribute::INT).i();
}

std::int64_t Node::integer(const std::string& attribute, std::int64_t otherwise) const {
  return has(attribute) ? integer(attribute) : otherwise;
}

double Node::real(const std::string& attribute, double otherwise) const {
  const Attribute* found = find_attribute(proto_, attribute, Attribute::FLOAT);
  return found != nullptr ? found->f() : otherwise;
}

std::string Node::text(const std::string& attribute) const {
  return required_attribute(proto_, attribute, Attribute::STRING).s();
}

Integers Node::integers(const std::string& attribute, const Integers& otherwise) const {
  const Attribute* found = find_attribute(proto_, attribute, Attribute::INTS);
  if (found != nullptr && found->ints_size() > kMaxNodeOperands) {
    throw InputError("its attribute {} is over the limit of {} values", attribute,
                     kMaxNodeOperands);
  }
  return found != nullptr ? Integers(found->ints().begin(), found->ints().end()) : otherwise;
}

std::vector<double> Node::reals(const std::string& attribute) const {
  const Attribute* found = find_attribute(proto_, attribute, Attribute::FLOATS);
  return found != nullptr ? std::vector<double>(found->floats().begin(), found->floats().end())
                          : std::vector<double>();
}

std::vector<std::string> Node::texts(const std::string& attribute) const {
  const Attribute* found = find_attribute(proto_, attribute, Attribute::STRINGS);
  return found != nullptr ? std::vector(found->strings().begin(), found->strings().end())
                          : std::vector<std::string>();
}

Outputs Node::call(const std::string& attribute, const Outputs& inputs) const {
  return setting_.import_graph(*required_attribute(proto_, attribute, Attribute::GRAPH).mutable_g(),
                               inputs);
}

std::string Node::choice(const std::string& attribute,
                         const std::vector<std::string>& options) const {
  std::string chosen = has(attribute) && !text(attribute).empty() ? text(attribute) : options[0];
  if (!contains(options, chosen)) {
    throw InputError("tunefarm has no {} '{}'\nit has: {}", attribute, printable(chosen),
                     join(options, ", "));
  }
  return chosen;
}

Operand Node::constant_value() const {
  if (Attribute* value = find_attribute(proto_, "value", Attribute::TENSOR)) {
    return take_weight(*value->mutable_t(), setting_.folder, builder());
  }
  const auto weight = [&]<typename Number>(const std::vector<Number>& numbers, bool is_list) {
    return builder().add_weight(
        std::is_integral_v<Number> ? Type::int64 : Type::float32,
        Shape(is_list ? 1 : 0, std::ssize(numbers)),
        {reinterpret_cast<const char*>(numbers.data()), numbers.size() * sizeof(Number)});
  };
  if (has("value_int")) {
    return weight(std::vector{integer("value_int")}, false);
  }
  if (has("value_float")) {
    return weight(std::vector{static_cast<float>(real("value_float", 0))}, false);
  }
  if (const Attribute* ints = find_attribute(proto_, "value_ints", Attribute::INTS)) {
    return weight(std::vector(ints->ints().begin(), ints->ints().end()), true);
  }
  if (const Attribute* floats = find_attribute(proto_, "value_floats", Attribute::FLOATS)) {
    return weight(std::vector(floats->floats().begin(), floats->floats().end()), true);
  }
  throw InputError("it holds no dense tensor of numbers");
}

std::size_t Node::axis(std::int64_t given, std::int64_t rank) const {
  if (given < -rank || given >= rank) {
    throw InputError("axis {} does not exist, since its input {}{}", given, describe(0),
                     rank > 0 ? fmt::format("\nthe axes run from {} to {}", -rank, rank - 1) : "");
  }
  return given < 0 ? given + rank : given;
}

Integers Node::axes(const Shape& given, std::int64_t rank) const {
  Integers found;
  for (const Expr& number : given) {
    const auto next = static_cast<std::int64_t>(axis(fixed(number, "an axis"), rank));
    if (contains(found, next)) {
      throw InputError("its axes {} list axis {} twice", builder().text(given), next);
    }
    found.push_back(next);
  }
  return found;
}

Expr Node::simplified(const Expr& extent) const {
  return builder().canonical(extent);
}

Range Node::range(const Expr& extent) const {
  return range_of(simplified(extent), builder().sizes());
}

Expr Node::product(const Shape& extents) const {
  return simplified(std::accumulate(extents.begin(), extents.end(), Expr(1), std::multiplies()));
}

std::int64_t Node::fixed(const Expr& extent, std::string_view what) const {
  const auto value = simplified(extent).constant();
  if (!value && (extent.reads_memory() || builder().table().is_computed(extent))) {
    throw InputError(
        "{} depends on the values of the model's inputs, but must be known now\nmake it a constant",
        what);
  }
  if (!value) {
    throw InputError("{} is {}, but must not be symbolic", what,
                     builder().text(simplified(extent)));
  }
  return *value;
}

Operand Node::define(const std::string& role, const Shape& shape, const Formula& formula) const {
  const std::vector<Axis> all = axes_for(shape);
  return define({role, all, formula(variables_of(all))});
}

}  // namespace tunefarm::importer
