#include "compiler/onnx/builder.h"

#include <algorithm>
#include <cmath>

#include "compiler/graph/rewrites.h"
#include "compiler/ir/affine.h"
#include "compiler/ir/text.h"
#include "compiler/ir/value.h"
#include "support/basics.h"
#include "support/error.h"
#include "support/text.h"

namespace tunefarm::importer {
namespace {

/// Whether its numbers are all small and whole, or infinite. Those say what is computed, as in a
/// square or a ReLU6, and make for better code. Any other may have been learned, so it stays a
/// weight.
bool is_plain(const Expr& value) {
  constexpr double kLargest = 8;
  const double number = value.op() == Op::integer ? real(value.integer()) : value.real();
  return (!std::isfinite(number) ||
          (std::abs(number) <= kLargest && number == std::floor(number))) &&
         std::ranges::all_of(value.operands(), is_plain);
}

/// What a caller passes for a tensor of `type`. NumPy has no bfloat16, and float32 holds them all.
Type port_type(Type type) {
  return type == Type::bfloat16 ? Type::float32 : type;
}

}  // namespace

Expr ModuleBuilder::add_size(const std::string& name, Range range) {
  const Size& size =
      module_.entry().body.sizes.emplace_back(Size{fmt::format("s{}", sizes_.size()), range});
  sizes_.emplace(size.name, range);
  module_.size_names.emplace(size.name, variable(printable(name)));
  return variable(size.name);
}

Expr ModuleBuilder::add_tie(const std::string& name, const Expr& extent) {
  Expr simple = canonical(extent);
  if (!simple.operands().empty()) {
    module_.ties.emplace(simple, printable(name));
  }
  return simple;
}

std::string ModuleBuilder::text(const Expr& extent) const {
  return to_text(substitute(extent, module_.size_names));
}

std::string ModuleBuilder::text(const Shape& shape) const {
  return "[" + join(shape, ", ", [&](const Expr& extent) { return text(extent); }) + "]";
}

void ModuleBuilder::check_limits(const Shape& shape) const {
  constexpr std::int64_t kLongestExtent = 200;
  if (shape.size() > kMaxRank) {
    throw InputError("a tensor of {} axes is over the limit of {}", shape.size(), kMaxRank);
  }
  Shape filled = shape;  // The strides of an empty tensor must not overflow either.
  std::ranges::replace(filled, Expr(0), Expr(1));
  for (const Expr& extent : filled) {
    if (extent.nodes() > kLongestExtent) {
      throw InputError("a size is a formula of over {} operations", kLongestExtent);
    }
    if (range_of(extent, sizes_).low < 1) {
      throw InputError("the shape {} {}", text(shape),
                       extent.constant() ? "is negative" : "may be empty at some sizes");
    }
  }
  if (most_elements(filled, sizes_) > kMaxElements) {
    throw InputError("the shape {} is over the limit of {} elements", text(shape), kMaxElements);
  }
}

Operand ModuleBuilder::add_tensor(const std::string& role, Type type, const Shape& shape) {
  check_limits(shape);
  return {contains(shape, Expr(0)) ? "" : fmt::format("{}_{}", role, serial_++), type, shape};
}

void ModuleBuilder::find_only_value(Operand& operand) {
  if (!operand.varies_with && most_elements(operand.shape, sizes_) == 1) {
    const auto value = folder_.fold_if_quick(operand.at(Point(operand.shape.size())));
    operand.only_value = value && is_plain(*value) ? value : std::nullopt;
  }
}

Operand ModuleBuilder::add_input(const std::string& name, Type type, const Shape& shape) {
  Operand operand = add_tensor("input", port_type(type), shape);
  module_.inputs.push_back({name, {operand.tensor, operand.type, shape}});
  if (!operand.is_empty()) {
    module_.entry().body.inputs.push_back({module_.inputs.back().tensor, false});
    operand.varies_with = varies_with_[operand.tensor] = name;
  }
  const std::vector<Axis> axes = axes_for(shape);
  return operand.type == type
             ? operand
             : add_stage({"round", axes, cast(type, operand.at(variables_of(axes)))});
}

Operand ModuleBuilder::add_weight(Type type, const Shape& shape, std::string bytes) {
  Operand operand = add_tensor("weight", type, shape);
  if (!operand.is_empty()) {
    module_.weights[operand.tensor] = std::move(bytes);
    module_.entry().body.inputs.push_back({{operand.tensor, type, shape}, true});
    find_only_value(operand);
  }
  return operand;
}

Operand ModuleBuilder::add_stage(Stage stage) {
  for (auto* axes : {&stage.axes, &stage.reduction_axes}) {
    for (Axis& axis : *axes) {
      axis.extent = canonical(axis.extent);
    }
  }
  Operand operand = add_tensor(stage.name, stage.body.type(), stage.tensor().shape);
  if (operand.is_empty()) {
    return operand;
  }
  stage.name = operand.tensor;
  check_limits(extents_of(stage.reduction_axes));
  if (contains(extents_of(stage.reduction_axes), Expr(0))) {
    stage.body = identity_of(stage.reducer, operand.type);
    stage.reduction_axes.clear();
  }
  stage.body = simplify(stage.body, ranges_of(module_.entry().body.sizes, stage));
  std::erase_if(stage.reduction_axes, [](const Axis& axis) { return axis.extent == 1; });
  for (const std::string& source : sources_of(stage)) {
    if (const auto found = varies_with_.find(source); found != varies_with_.end()) {
      operand.varies_with = varies_with_[operand.tensor] = found->second;
      break;
    }
  }
  const auto is_fixed = [](const Expr& extent) { return extent.constant().has_value(); };
  if (!operand.varies_with && std::ranges::all_of(operand.shape, is_fixed) &&
      most_bytes(stage.tensor(), {}) > kMaxFoldedBytes) {
    throw InputError("it folds to a constant {}{}, which is over the limit of {} GiB",
                     name_of(operand.type), text(operand.shape), kMaxFoldedBytes >> 30);
  }
  module_.entry().body.stages.push_back(std::move(stage));
  find_only_value(operand);
  return operand;
}

std::vector<double> ModuleBuilder::numbers_in(const Operand& operand) const {
  std::vector<double> numbers;
  if (const auto weight = module_.weights.find(operand.tensor); weight != module_.weights.end()) {
    while (std::ssize(numbers) * bytes_of(operand.type) < std::ssize(weight->second)) {
      const Value value = load_value(operand.type, weight->second.data(), std::ssize(numbers));
      numbers.push_back(value.real + real(value.integer));
    }
  }
  return numbers;
}

bool ModuleBuilder::is_computed_in_runs(const Operand& operand) const {
  return operand.varies_with && std::ranges::none_of(module_.inputs, [&](const Port& input) {
           return input.tensor.name == operand.tensor;
         });
}

/// Each output gets a copying stage of its own. That keeps the model's layout whatever comes
/// before, and it fuses away where it changes nothing.
void ModuleBuilder::add_output(const std::string& name, const Operand& value) {
  if (value.is_nibble) {
    throw InputError(
        "it has 4 bits, and a library's outputs have at least 8\n  put a Cast before it");
  }
  const std::vector<Axis> axes = axes_for(value.shape);
  const Expr declared = cast(value.declared_type(), value.at(variables_of(axes)));
  const Operand copy = add_stage({"copy", axes, cast(port_type(declared.type()), declared)});
  module_.outputs.push_back({name, {copy.tensor, copy.type, copy.shape}});
  if (!copy.is_empty()) {
    module_.entry().body.outputs.push_back(copy.tensor);
  }
}

void ModuleBuilder::add_check(IndexCheck check) {
  module_.entry().body.outputs.push_back(check.stage);
  module_.checks.push_back(std::move(check));
}

Module ModuleBuilder::finish() {
  Task& program = module_.entry().body;
  program = remove_unused(std::move(program));
  const auto readers = readers_of(program);
  std::erase_if(program.inputs, [&](const Input& input) {
    return input.constant && !readers.contains(input.name);
  });
  std::erase_if(module_.weights,
                [&](const auto& weight) { return !readers.contains(weight.first); });
  if (!program.outputs.empty()) {
    validate(program);
  }
  return std::move(module_);
}

}  // namespace tunefarm::importer
