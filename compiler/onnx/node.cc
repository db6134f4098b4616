#include "compiler/onnx/node.h"

#include <onnx.pb.h>

#include <numeric>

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

const Operand& Node::input(std::size_t index) const {
  if (!has_input(index)) {
    throw InputError("its input number {} is missing", index + 1);
  }
  return *inputs_[index];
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

Expr Node::scalar(std::size_t index) const {
  if (product(input(index).shape) != 1) {
    throw InputError("its input {}, but must be one number", describe(index));
  }
  return input(index).at(Point(input(index).shape.size()));
}

std::vector<double> Node::stored_numbers(std::size_t index) const {
  input(index);
  return builder().numbers_in(*given_[index]);
}

std::vector<Expr> Node::known_values(std::size_t index) const {
  const Operand& operand = input(index);
  if (operand.varies_with) {
    throw InputError(
        "its input {} decides the shape of the result, but depends on the values of the model's "
        "input '{}'\nmake it a constant, or compute it from the shapes of tensors",
        name(index), printable(*operand.varies_with));
  }
  const auto count = product(operand.shape).constant();
  if (operand.rank() > 1 || !count || *count > kMaxNodeOperands) {
    throw InputError("its input {}, but must be a list of a fixed length, at most {}",
                     describe(index), kMaxNodeOperands);
  }
  std::vector<Expr> values;
  for (std::int64_t i = 0; i < *count; ++i) {
    const auto value = builder().folder().fold(operand.at(Point(operand.shape.size(), i)));
    if (!value) {
      throw InputError(
          "its input {} decides the shape of the result, but cannot be worked out within the "
          "limits "
          "on folding constants\nstore it in the model as a constant",
          name(index));
    }
    values.push_back(*value);
  }
  return values;
}

Shape Node::known_sizes(std::size_t index) const {
  index_input(index);
  Shape sizes;
  for (const Expr& value : known_values(index)) {
    const auto size = as_index(value, builder().sizes());
    if (!size) {
      throw InputError("its input {} holds {}, which is no plain arithmetic on sizes", name(index),
                       builder().text(value));
    }
    sizes.push_back(simplified(*size));
  }
  return sizes;
}

Integers Node::known_integers(std::size_t index) const {
  Integers values;
  for (const Expr& size : known_sizes(index)) {
    values.push_back(fixed(size, "an entry of its input " + name(index)));
  }
  return values;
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
  return has_input(index) ? std::optional(known_sizes(index)) : std::nullopt;
}

std::string Node::name(std::size_t index) const {
  return "'" + printable(proto_.input(static_cast<int>(places_[index]))) + "'";
}

std::string Node::describe(std::size_t index) const {
  const Shape& shape = input(index).shape;
  return fmt::format("{} is {}{}", name(index), name_of(given_type(index)), builder().text(shape));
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
  onnx::TensorProto tensor;
  tensor.set_data_type(has("value_int") || has("value_ints") ? onnx::TensorProto::INT64
                                                             : onnx::TensorProto::FLOAT);
  if (has("value_int")) {
    tensor.add_int64_data(integer("value_int", 0));
  } else if (has("value_float")) {
    tensor.add_float_data(static_cast<float>(real("value_float", 0)));
  } else if (const Attribute* ints = find_attribute(proto_, "value_ints", Attribute::INTS)) {
    *tensor.mutable_int64_data() = ints->ints();
    tensor.add_dims(ints->ints_size());
  } else if (const Attribute* floats = find_attribute(proto_, "value_floats", Attribute::FLOATS)) {
    *tensor.mutable_float_data() = floats->floats();
    tensor.add_dims(floats->floats_size());
  } else {
    throw InputError("it holds no dense tensor of numbers");
  }
  return take_weight(tensor, setting_.folder, builder());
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
