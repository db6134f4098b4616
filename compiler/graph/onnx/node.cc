#include "compiler/graph/onnx/node.h"

#include <onnx/onnx_pb.h>

#include "compiler/ir/interpreter.h"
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

}  // namespace

bool Node::has_input(std::size_t index) const {
  return index < inputs_.size() && inputs_[index];
}

const Operand& Node::input(std::size_t index) const {
  if (!has_input(index)) {
    throw InputError("its input number {} is missing", index + 1);
  }
  if (element_count(inputs_[index]->shape) == 0) {
    throw InputError("its input {}, and tunefarm lacks empty tensors", describe(index));
  }
  return *inputs_[index];
}

const Operand& Node::float_input(std::size_t index) const {
  if (!is_float(input(index).type)) {
    throw InputError("its input {}, and tunefarm has this operator for float32 only",
                     describe(index));
  }
  return input(index);
}

Shape Node::constant_integers(std::size_t index) const {
  const Operand& operand = has_input(index) ? *inputs_[index] : input(index);
  if (operand.data == nullptr || operand.type != Type::int64 || operand.rank() > 1) {
    throw InputError(
        "its input {}, but must be a constant list of int64 that the file holds, not one "
        "that other nodes compute",
        describe(index));
  }
  Shape values(element_count(operand.shape));
  for (std::int64_t i = 0; i < std::ssize(values); ++i) {
    values[i] = load_value(operand.type, operand.data->data(), i).integer;
  }
  return values;
}

std::string Node::describe(std::size_t index) const {
  return fmt::format("'{}' is {}{}", printable(proto_.input(static_cast<int>(index))),
                     name_of(inputs_[index]->type), bracketed(inputs_[index]->shape));
}

bool Node::has(const std::string& attribute) const {
  return find_attribute(proto_, attribute) != nullptr;
}

std::int64_t Node::integer(const std::string& attribute, std::int64_t otherwise) const {
  const Attribute* found = find_attribute(proto_, attribute, Attribute::INT);
  return found != nullptr ? found->i() : otherwise;
}

double Node::real(const std::string& attribute, double otherwise) const {
  const Attribute* found = find_attribute(proto_, attribute, Attribute::FLOAT);
  return found != nullptr ? found->f() : otherwise;
}

std::string Node::text(const std::string& attribute, const std::string& otherwise) const {
  const Attribute* found = find_attribute(proto_, attribute, Attribute::STRING);
  return found != nullptr ? found->s() : otherwise;
}

Shape Node::integers(const std::string& attribute, const Shape& otherwise) const {
  const Attribute* found = find_attribute(proto_, attribute, Attribute::INTS);
  return found != nullptr ? Shape(found->ints().begin(), found->ints().end()) : otherwise;
}

Operand Node::constant_value() const {
  if (Attribute* value = find_attribute(proto_, "value", Attribute::TENSOR)) {
    return builder_.add_weight(*value->mutable_t());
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
  return builder_.add_weight(tensor);
}

std::size_t Node::axis(std::int64_t given, std::int64_t rank) const {
  if (given < -rank || given >= rank) {
    throw InputError("axis {} does not exist, since its input {}", given, describe(0));
  }
  return given < 0 ? given + rank : given;
}

}  // namespace tunefarm::importer
