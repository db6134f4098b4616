#include "compiler/onnx/operators.h"

#include <array>

#include "support/basics.h"
#include "support/text.h"

namespace tunefarm::importer {
namespace {

bool accepts(Takes takes, Type type) {
  switch (takes) {
    case Takes::floats:
      return is_float(type);
    case Takes::numbers:
      return type != Type::boolean;
    case Takes::bools:
      return type == Type::boolean;
    case Takes::bytes:
      return type == Type::int8 || type == Type::uint8;
    default:
      return true;
  }
}

}  // namespace

const Operators& all_operators() {
  static const Operators all = [] {
    Operators merged;
    for (const auto family :
         {activation_operators, arithmetic_operators, attention_operators, einsum_operators,
          gather_operators, generator_operators, normalization_operators, product_operators,
          reduction_operators, resize_operators, scatter_operators, shape_operators,
          slice_operators, convolution_operators, pooling_operators, blocked_weight_operators,
          fused_attention_operators, fused_operators, quantized_operators}) {
      merged.merge(family());
    }
    return merged;
  }();
  return all;
}

std::string_view types_text(Takes takes) {
  constexpr std::array<std::string_view, 7> kTexts{"floats", "numbers", "bool",       "all",
                                                   "all",    "all",     "int8, uint8"};
  return kTexts.at(static_cast<std::size_t>(takes));
}

Operand as(const std::string& name, const Node& node, const std::vector<Node::StandIn>& inputs) {
  return all_operators().at(name).import(node.with_inputs(inputs)).at(0);
}

Outputs import_operator(const Operator& kind, Node& node) {
  if (node.opset() < kind.since) {
    throw InputError(
        "the model has opset {}, and tunefarm has this operator from opset {} on\n"
        "export the model for a newer opset, or convert it with onnx.version_converter",
        node.opset(), kind.since);
  }
  const std::vector<std::string> known = split_text(kind.attributes, " ");
  for (const std::string& attribute : node.attributes()) {
    if (!contains(known, attribute)) {
      throw InputError("tunefarm does not know its attribute '{}'\nit knows: {}",
                       printable(attribute), known.empty() ? "none" : join(known, ", "));
    }
  }
  if (node.input_count() > kind.most_inputs) {
    throw InputError("it has {}, but takes at most {}",
                     counted(static_cast<std::int64_t>(node.input_count()), "input"),
                     kind.most_inputs);
  }
  if (node.output_count() == 0) {
    throw InputError("it has no outputs");
  }
  const bool moves = kind.takes == Takes::anything;
  if (kind.takes == Takes::convertibles || (moves && !node.unrounded_type())) {
    Outputs outputs = kind.import(node);
    for (Operand& output : outputs) {
      output.is_nibble |= moves && node.has_input(0) && node.input(0).is_nibble &&
                          output.type == node.input(0).type;
    }
    return outputs;
  }
  if (!moves && !accepts(kind.takes, node.input(0).type)) {
    throw InputError(
        "its input {}, but tunefarm has this operator only for {}\nput a Cast before it",
        node.describe(0), types_text(kind.takes));
  }
  node.widen_inputs();
  Outputs outputs = kind.import(node);
  for (Operand& output : outputs) {
    if (moves && output.type == Type::float32) {
      output.stands_for = node.unrounded_type();
    } else if (!moves && &output == outputs.data()) {
      output = node.typed_like(0, output);
    }
  }
  return outputs;
}

}  // namespace tunefarm::importer
