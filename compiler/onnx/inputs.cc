#include "compiler/onnx/inputs.h"

#include <onnx.pb.h>

#include <ranges>

#include "compiler/onnx/tensors.h"
#include "support/advice.h"
#include "support/basics.h"
#include "support/error.h"
#include "support/text.h"

namespace tunefarm::importer {
namespace {

constexpr std::size_t kMostDimensions = 64;

/// Each axis of an input: a size, or the name of a symbolic dimension.
using Declared = std::vector<std::variant<std::int64_t, std::string>>;

Declared declared_shape(const onnx::ValueInfoProto& input, const Dimensions& dimensions) {
  const auto& tensor = input.type().tensor_type();
  if (!tensor.has_shape()) {
    throw InputError("it is not a tensor with a declared shape");
  }
  Declared axes;
  for (const auto& axis : tensor.shape().dim()) {
    // Some exporters write 0 or -1 for an unknown size.
    const std::string place = fmt::format("{}:{}", input.name(), axes.size());
    if (!axis.dim_param().empty() && axis.dim_param() != "?") {
      axes.emplace_back(axis.dim_param());
    } else if (axis.has_dim_value() && axis.dim_value() >= (dimensions.contains(place) ? 1 : 0)) {
      axes.emplace_back(axis.dim_value());
    } else {
      axes.emplace_back(place);
    }
  }
  return axes;
}

std::string quoted_list(const std::vector<std::string>& names) {
  return join(names, ", ", [](const std::string& name) { return "'" + printable(name) + "'"; });
}

void check_named(const std::vector<std::string>& symbolic, const Dimensions& dimensions) {
  for (const std::string& name : dimensions | std::views::keys) {
    if (!contains(symbolic, name)) {
      throw InputError("{} names '{}', but no input has such a dimension\n  {}",
                       advice::option("dim"), printable(name),
                       symbolic.empty() ? "all of the model's sizes are fixed"
                                        : "the symbolic ones are: " + quoted_list(symbolic));
    }
  }
  std::vector<std::string> missing = symbolic;
  std::erase_if(missing, [&](const std::string& name) { return dimensions.contains(name); });
  advice::Entries to_give;
  for (const std::string& name : missing) {
    to_give.emplace_back(name, "N");
  }
  if (!missing.empty()) {
    throw InputError(
        "its inputs have symbolic dimensions: {}\n  give each a size: {}\n"
        "  or a range that one library serves, as in {}",
        quoted_list(missing), advice::entries("dim", to_give),
        advice::entry("dim", missing.back(), "1..512"));
  }
}

}  // namespace

std::vector<Operand> import_inputs(const std::vector<const onnx::ValueInfoProto*>& inputs,
                                   const Dimensions& dimensions, ModuleBuilder& builder) {
  const auto subject = [](const onnx::ValueInfoProto* input) {
    return fmt::format("input '{}'", printable(input->name()));
  };
  std::vector<Declared> shapes;
  std::vector<std::string> symbolic;
  for (const onnx::ValueInfoProto* input : inputs) {
    shapes.push_back(about(subject(input), [&] { return declared_shape(*input, dimensions); }));
    for (const auto& axis : shapes.back()) {
      if (const auto* name = std::get_if<std::string>(&axis); name && !contains(symbolic, *name)) {
        symbolic.push_back(*name);
      }
      if (symbolic.size() > kMostDimensions) {
        throw InputError("it is over the limit of {} symbolic dimensions", kMostDimensions);
      }
    }
  }
  check_named(symbolic, dimensions);

  Bindings extents;
  for (const std::string& name : symbolic) {
    if (const auto* range = std::get_if<Range>(&dimensions.at(name))) {
      extents[name] = range->low == range->high ? range->low : builder.add_size(name, *range);
    }
  }
  for (const auto& [name, setting] : dimensions) {
    if (const auto* tie = std::get_if<Tie>(&setting)) {
      Expr sum = tie->constant;
      for (const std::string& other : tie->names) {
        sum = sum + extents.at(other);
      }
      extents[name] = builder.add_tie(name, sum);
    }
  }
  const Overloaded extent_of{[](std::int64_t size) { return Expr(size); },
                             [&](const std::string& name) { return extents.at(name); }};
  std::vector<Operand> operands;
  for (const onnx::ValueInfoProto* input : inputs) {
    Shape shape;
    for (const auto& axis : shapes[operands.size()]) {
      shape.push_back(std::visit(extent_of, axis));
    }
    operands.push_back(about(subject(input), [&] {
      return builder.add_input(input->name(),
                               type_from_onnx(input->type().tensor_type().elem_type()), shape);
    }));
  }
  return operands;
}

}  // namespace tunefarm::importer
