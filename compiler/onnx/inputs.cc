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

constexpr std::int64_t kMostAxes = 256;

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

/// Numbers the open axes of the inputs. Each is its own, until the model needs some to be equal:
/// exporters give one name to axes that differ.
class OpenAxes {
 public:
  explicit OpenAxes(const Dimensions& dimensions) : dimensions_(dimensions) {}

  /// `alike` inputs have the same declaration. Many are a decoder's caches, which go together.
  Shape add(const onnx::ValueInfoProto& input, const Declared& declared, std::int64_t alike) {
    constexpr std::int64_t kMostApart = 8;
    Shape shape;
    for (const auto& axis : declared) {
      const std::string place = fmt::format("{}:{}", input.name(), shape.size());
      const auto* name = std::get_if<std::string>(&axis);
      if (name == nullptr) {
        check_sample(place, std::get<std::int64_t>(axis));
        shape.emplace_back(std::get<std::int64_t>(axis));
        continue;
      }
      const bool is_shared = (dimensions_.contains(*name) && mostly(*name) == nullptr) ||
                             (alike > kMostApart && std::ranges::count(declared, axis) == 1);
      const auto [number, is_new] =
          numbers_.emplace(std::pair(is_shared, is_shared ? *name : place), axes_.size());
      if (is_new) {
        axes_.push_back(describe(*name, place, guess(input, declared, shape.size())));
      }
      known_.insert(place);
      shape.push_back(Relations::value(number->second));
    }
    return shape;
  }

  std::vector<Relations::Axis> finish() {
    std::vector<std::string> names;
    for (const Relations::Axis& axis : axes_) {
      if (known_.insert(axis.name).second || axis.name.find(':') != std::string::npos) {
        names.push_back(axis.name);
      }
    }
    for (const auto& [name, setting] : dimensions_) {
      if (mostly(name) != nullptr ? !known_.contains(name) : !contains(names, name)) {
        throw InputError("{} names '{}', but no input has such a dimension\n  {}",
                         advice::option("dim"), printable(name),
                         names.empty() ? "all of the model's sizes are fixed"
                                       : "the symbolic ones are: " + quoted_list(names));
      }
    }
    for (Relations::Axis& axis : axes_) {
      if (const Tie* tie = dimensions_.contains(axis.name)
                               ? std::get_if<Tie>(&dimensions_.at(axis.name))
                               : nullptr) {
        axis.tie = tie->constant;
        for (const std::string& other : tie->names) {
          axis.tie = *axis.tie + Relations::value(numbers_.at({true, other}));
        }
      }
    }
    return std::move(axes_);
  }

 private:
  const Range* mostly(const std::string& name) const {
    const auto found = dimensions_.find(name);
    return found != dimensions_.end() && std::holds_alternative<Mostly>(found->second)
               ? &std::get<Mostly>(found->second).range
               : nullptr;
  }

  void check_sample(const std::string& place, std::int64_t extent) {
    known_.insert(place);
    if (const Range* sample = mostly(place);
        sample != nullptr && *sample != Range{extent, extent}) {
      throw InputError("the axis {} is fixed at {}, and a sample has {}", printable(place), extent,
                       sample->low == extent ? sample->high : sample->low);
    }
  }

  /// Up to some hundreds, but a leading axis has only what it takes to give that many rows.
  static Range guess(const onnx::ValueInfoProto& input, const Declared& declared,
                     std::size_t axis) {
    constexpr std::int64_t kUsual = 512;
    const bool has_features = is_float(empty_of_type(input.type().tensor_type().elem_type()).type);
    std::int64_t high = kUsual;
    for (std::size_t other = 1; axis == 0 && other + (has_features ? 1 : 0) < declared.size();
         ++other) {
      const auto* extent = std::get_if<std::int64_t>(&declared[other]);
      high /= extent != nullptr ? std::max<std::int64_t>(*extent, 1) : kUsual;
    }
    const bool ends_open =
        axis == 0 && declared.size() > 1 && std::holds_alternative<std::string>(declared.back());
    return {1, ends_open ? 2 : std::max<std::int64_t>(high, 2)};
  }

  Relations::Axis describe(const std::string& name, const std::string& place, Range guessed) const {
    if (std::ssize(axes_) == kMostAxes) {
      throw InputError("it is over the limit of {} symbolic dimensions", kMostAxes);
    }
    if (const Range* usual = mostly(dimensions_.contains(name) ? name : place)) {
      return {name,
              {std::min<std::int64_t>(usual->low, 1), std::max(usual->high, kMaxOpenSize)},
              *usual};
    }
    const auto given = dimensions_.find(name);
    if (given == dimensions_.end()) {
      return {name, {1, kMaxOpenSize}, guessed, true};
    }
    return {name, std::holds_alternative<Range>(given->second) ? std::get<Range>(given->second)
                                                               : Range{}};
  }

  const Dimensions& dimensions_;
  std::map<std::pair<bool, std::string>, std::size_t> numbers_;
  std::vector<Relations::Axis> axes_;
  std::set<std::string> known_;  ///< The names and the places that there are.
};

}  // namespace

std::vector<Operand> import_inputs(const std::vector<const onnx::ValueInfoProto*>& inputs,
                                   const Dimensions& dimensions, ModuleBuilder& builder) {
  const auto subject = [](const onnx::ValueInfoProto* input) {
    return fmt::format("input '{}'", printable(input->name()));
  };
  std::vector<Declared> declared;
  std::map<Declared, std::int64_t> counts;
  for (const onnx::ValueInfoProto* input : inputs) {
    ++counts[declared.emplace_back(
        about(subject(input), [&] { return declared_shape(*input, dimensions); }))];
  }
  OpenAxes open(dimensions);
  std::vector<Shape> shapes;
  for (const Declared& axes : declared) {
    const onnx::ValueInfoProto* input = inputs[shapes.size()];
    shapes.push_back(
        about(subject(input), [&] { return open.add(*input, axes, counts.at(axes)); }));
  }
  Relations& relations = builder.relations();
  if (relations.axes.empty()) {
    relations.axes = open.finish();
  }
  Bindings extents;
  for (const Expr& extent : relations.declare(builder.table())) {
    extents.emplace(Relations::value(extents.size()).name(), extent);
  }
  std::vector<Operand> operands;
  for (const onnx::ValueInfoProto* input : inputs) {
    Port port{input->name(), {}};
    for (const Expr& extent : shapes[operands.size()]) {
      if (const auto* name =
              std::get_if<std::string>(&declared[operands.size()][port.tensor.shape.size()])) {
        port.axis_names.emplace(port.tensor.shape.size(), printable(*name));
      }
      port.tensor.shape.push_back(substitute(extent, extents));
    }
    operands.push_back(about(subject(input), [&] {
      return builder.add_input(std::move(port),
                               empty_of_type(input->type().tensor_type().elem_type()));
    }));
  }
  return operands;
}

}  // namespace tunefarm::importer
