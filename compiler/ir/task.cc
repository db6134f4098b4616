#include "compiler/ir/task.h"

#include <algorithm>
#include <limits>

#include "compiler/ir/affine.h"

#include "support/error.h"

namespace tunefarm {
namespace {

void check_variables(const Expr& expr, const Ranges& known, const std::string& owner) {
  visit(expr, [&](const Expr& node) {
    if (node.op() == Op::variable && !known.contains(node.name())) {
      throw InputError("'{}' uses '{}', which is no axis or size", owner, node.name());
    }
  });
}

void check_shape(const std::vector<Expr>& shape, const Task& task, const std::string& owner,
                 std::int64_t most) {
  if (shape.size() > kMaxRank) {
    throw InputError("'{}' has {} axes, and the limit is {}", owner, shape.size(), kMaxRank);
  }
  const std::vector<Size> used = sizes_in(Expr(Expr::Node{.operands = shape}), task.sizes);
  const Ranges sizes = ranges_of(used);
  for (const Expr& extent : shape) {
    check_variables(extent, sizes, owner);
    const Range range = range_of(extent, sizes);
    if (extent.type() != Type::int64 || range.low < (task.allows_empty ? 0 : 1) || range.high < 1) {
      throw InputError("'{}' has an extent that is not always a positive integer", owner);
    }
  }
  if (most_elements(shape, usual_ranges(used)) > most) {
    throw InputError("'{}' is over the limit of {} elements", owner, most);
  }
  if (most_elements(shape, sizes) > kMaxStoredElements) {
    throw InputError("'{}' can be over the limit of {} elements", owner, kMaxStoredElements);
  }
}

void check_stage(const Stage& stage, const Task& task, const std::map<std::string, Tensor>& known) {
  const Ranges ranges = ranges_of(task.sizes, stage);
  if (ranges.size() != task.sizes.size() + stage.all_axes().size()) {
    throw InputError("'{}' has an axis with the name of another axis or of a size", stage.name);
  }
  if (const Type type = stage.body.type();
      stage.reduces() && (type == Type::boolean || is_rounded(type))) {
    throw InputError("'{}' reduces {} values; cast them first", stage.name, name_of(type));
  }
  check_variables(stage.body, ranges, stage.name);
  for (const Expr& access : reads_in(stage.body)) {
    const auto source = known.find(access.name());
    if (source == known.end()) {
      throw InputError("'{}' reads '{}', which is not defined before it", stage.name,
                       access.name());
    }
    const Tensor& tensor = source->second;
    if (tensor.shape.size() != access.operands().size() || tensor.type != access.type()) {
      throw InputError("'{}' reads '{}' as {} with {} indices, but it is {} with {} axes",
                       stage.name, tensor.name, name_of(access.type()), access.operands().size(),
                       name_of(tensor.type), tensor.shape.size());
    }
  }
}

bool is_arithmetic(const Expr& node) {
  return is_float(node.type()) && !node.operands().empty() && node.op() != Op::read &&
         node.op() != Op::select && !is_rounded(node.type()) && !is_rounded(node[0].type());
}

}  // namespace

Size Size::within(Range part) const {
  const Range own{std::clamp(mostly().low, part.low, part.high),
                  std::clamp(mostly().high, part.low, part.high)};
  return {name, part, own == part ? std::nullopt : std::optional(own)};
}

Tensor Stage::tensor() const {
  return {name, body.type(), extents_of(axes)};
}

std::vector<Axis> Stage::all_axes() const {
  std::vector<Axis> all = axes;
  all.insert(all.end(), reduction_axes.begin(), reduction_axes.end());
  return all;
}

Expr Stage::at(const std::vector<Expr>& indices) const {
  Bindings bindings;
  for (std::size_t i = 0; i < axes.size(); ++i) {
    bindings.emplace(axes[i].name, indices.at(i));
  }
  return substitute(body, bindings);
}

void validate(const Task& task, std::int64_t most) {
  const auto check = [](const std::string& name, const auto& definition) {
    try {
      definition();
    } catch (const InputError& error) {
      throw DefinitionError(name, error);
    }
  };
  const Ranges sizes = ranges_of(task.sizes);
  for (const Size& size : task.sizes) {
    const auto [low, high] = size.mostly();
    if (size.range.low < 0 || low < size.range.low || low > high || high > size.range.high ||
        size.range.high > kMaxOpenElements || sizes.size() != task.sizes.size()) {
      throw DefinitionError(size.name, InputError("size '{}' needs its own name and a range of "
                                                  "natural numbers, which holds the usual ones",
                                                  size.name));
    }
  }
  std::map<std::string, Tensor> known;
  const auto define = [&](const Tensor& tensor) {
    check_shape(tensor.shape, task, tensor.name, most);
    if (!known.emplace(tensor.name, tensor).second) {
      throw InputError("'{}' is defined twice", tensor.name);
    }
  };
  for (const Input& input : task.inputs) {
    check(input.name, [&] { define(input); });
  }
  for (const Stage& stage : task.stages) {
    check(stage.name, [&] {
      check_shape(extents_of(stage.reduction_axes), task, stage.name, most);
      check_stage(stage, task, known);
      define(stage.tensor());
    });
  }
  for (const Input& input : task.inputs) {
    known.erase(input.name);
  }
  for (const std::string& output : task.outputs) {
    if (known.erase(output) == 0) {
      throw InputError("output '{}' must be a stage, and be listed once", output);
    }
  }
  if (task.outputs.empty()) {
    throw InputError("a task needs a line such as 'output {}'",
                     task.stages.empty() ? "y" : task.stages.back().name);
  }
}

std::vector<Expr> extents_of(const std::vector<Axis>& axes) {
  std::vector<Expr> extents;
  extents.reserve(axes.size());
  for (const Axis& axis : axes) {
    extents.push_back(axis.extent);
  }
  return extents;
}

std::vector<Expr> variables_of(const std::vector<Axis>& axes) {
  std::vector<Expr> variables;
  variables.reserve(axes.size());
  for (const Axis& axis : axes) {
    variables.push_back(variable(axis.name));
  }
  return variables;
}

Expr identity_of(Op reducer, Type type) {
  if (reducer == Op::add || reducer == Op::mul) {
    return literal(type, reducer == Op::add ? 0 : 1);
  }
  if (is_float(type)) {
    return literal(type, std::numeric_limits<double>::infinity() * (reducer == Op::min ? 1 : -1));
  }
  return integer_literal(
      type, reducer == Op::max ? lowest(type) : (is_unsigned(type) ? -1 : highest(type)));
}

Ranges ranges_of(const std::vector<Size>& sizes) {
  Ranges ranges;
  for (const Size& size : sizes) {
    ranges.emplace(size.name, size.range);
  }
  return ranges;
}

Ranges usual_ranges(const std::vector<Size>& sizes) {
  Ranges ranges;
  for (const Size& size : sizes) {
    ranges.emplace(size.name, size.mostly());
  }
  return ranges;
}

std::vector<Size> sizes_in(const Expr& expr, const std::vector<Size>& sizes) {
  std::set<std::string> names;
  visit(expr, [&](const Expr& node) { names.insert(node.name()); });
  std::vector<Size> used;
  std::ranges::copy_if(sizes, std::back_inserter(used),
                       [&](const Size& size) { return names.contains(size.name); });
  return used;
}

Ranges ranges_of(const std::vector<Size>& sizes, const Stage& stage) {
  Ranges ranges = ranges_of(sizes);
  for (const Axis& axis : stage.all_axes()) {
    if (const auto size = ranges.find(axis.extent.name()); size != ranges.end()) {
      size->second.low = std::max<std::int64_t>(size->second.low, 1);
    }
    ranges.emplace(axis.name, Range{0, range_of(axis.extent, ranges).high - 1});
  }
  return ranges;
}

const Stage* find_stage(const Task& task, const std::string& name) {
  const auto found = std::ranges::find(task.stages, name, &Stage::name);
  return found == task.stages.end() ? nullptr : &*found;
}

std::optional<Tensor> find_tensor(const Task& task, const std::string& name) {
  if (const Stage* stage = find_stage(task, name)) {
    return stage->tensor();
  }
  const auto found = std::ranges::find(task.inputs, name, &Input::name);
  return found == task.inputs.end() ? std::nullopt : std::optional<Tensor>(*found);
}

std::vector<std::string> sources_of(const Stage& stage) {
  std::vector<std::string> sources;
  std::set<std::string> seen;
  for (const Expr& access : reads_in(stage.body)) {
    if (seen.insert(access.name()).second) {
      sources.push_back(access.name());
    }
  }
  return sources;
}

std::map<std::string, std::vector<std::string>> readers_of(const Task& task) {
  std::map<std::string, std::vector<std::string>> readers;
  for (const Stage& stage : task.stages) {
    for (const std::string& source : sources_of(stage)) {
      readers[source].push_back(stage.name);
    }
  }
  return readers;
}

std::set<std::string> constants_of(const Task& task) {
  std::set<std::string> constants;
  for (const Input& input : task.inputs) {
    if (input.constant) {
      constants.insert(input.name);
    }
  }
  const auto is_constant = [&](const std::string& name) { return constants.contains(name); };
  for (const Stage& stage : task.stages) {
    const auto is_used = [&](const Size& size) { return uses_variable(stage.body, size.name); };
    const auto is_fixed = [](const Axis& axis) { return axis.extent.constant().has_value(); };
    if (std::ranges::all_of(sources_of(stage), is_constant) &&
        std::ranges::all_of(stage.all_axes(), is_fixed) &&
        std::ranges::none_of(task.sizes, is_used)) {
      constants.insert(stage.name);
    }
  }
  return constants;
}

bool uses_any(const Expr& expr, const std::vector<Axis>& axes) {
  return std::ranges::any_of(axes, [&](const Axis& a) { return uses_variable(expr, a.name); });
}

std::vector<Axis> numbered_axes(const std::vector<Expr>& shape) {
  std::vector<Axis> axes;
  axes.reserve(shape.size());
  for (const Expr& extent : shape) {
    axes.push_back({"i" + std::to_string(axes.size()), extent});
  }
  return axes;
}

bool reads_pointwise(const Stage& stage, const Stage& source) {
  if (stage.reduces() || extents_of(stage.axes) != extents_of(source.axes)) {
    return false;
  }
  const Ranges ranges = ranges_of({}, stage);
  const Expr here =
      simplify(read(source.name, source.body.type(), variables_of(stage.axes)), ranges);
  return std::ranges::all_of(reads_in(stage.body), [&](const Expr& access) {
    return access.name() != source.name || simplify(access, ranges) == here;
  });
}

bool moves_data(const Stage& stage) {
  bool computes = stage.reduces();
  visit(stage.body, [&](const Expr& node) {
    computes |= node.reads_memory() && node.op() != Op::read && node.op() != Op::select;
  });
  return !computes;
}

bool uses_type(const Task& task, Type type) {
  bool uses = false;
  for (const Stage& stage : task.stages) {
    visit(stage.body, [&](const Expr& node) { uses |= node.type() == type; });
  }
  return uses;
}

std::int64_t most_elements(const std::vector<Expr>& shape, const Ranges& sizes) {
  Range count{1, 1};
  for (const Expr& extent : shape) {
    count = count * range_of(extent, sizes);
  }
  return count.high;
}

std::int64_t most_points(const std::vector<Axis>& axes, const Ranges& sizes) {
  return most_elements(extents_of(axes), sizes);
}

std::int64_t most_bytes(const Tensor& tensor, const Ranges& sizes) {
  return most_elements(tensor.shape, sizes) * bytes_of(tensor.type);
}

Expr bytes_of(const Tensor& tensor) {
  return product_of(tensor.shape) * bytes_of(tensor.type);
}

double flops_of(const Task& task) {
  const Ranges sizes = usual_ranges(task.sizes);
  const std::set<std::string> constants = constants_of(task);
  double flops = 0;
  for (const Stage& stage : task.stages) {
    const bool multiplies_integers = stage.body.op() == Op::mul && !is_float(stage.body.type());
    double each = stage.reduces() ? (multiplies_integers ? 2 : 1) : 0;
    visit(stage.body, [&](const Expr& node) { each += is_arithmetic(node) ? 1 : 0; });
    if (!constants.contains(stage.name)) {
      flops += each * static_cast<double>(most_points(stage.all_axes(), sizes));
    }
  }
  return flops;
}

}  // namespace tunefarm
