#include "compiler/graph/onnx/import.h"

#include <onnx/onnx_pb.h>

#include <limits>
#include <ranges>

#include "compiler/graph/onnx/operators.h"
#include "compiler/graph/onnx/tensors.h"
#include "compiler/graph/rewrites.h"
#include "support/text.h"

namespace tunefarm {
namespace {

using importer::Operand;
using importer::Shape;

constexpr std::int64_t kOldestOpset = 7;
constexpr std::int64_t kNewestOpset = 27;

/// Runs `work`, and puts `subject` in front of its complaint.
template <typename Work>
auto about(const std::string& subject, Work work) {
  try {
    return work();
  } catch (const InputError& error) {
    throw InputError("{}: {}", subject, error.what());
  }
}

bool is_standard(const std::string& domain) {
  return domain.empty() || domain == "ai.onnx";
}

std::string describe(const onnx::NodeProto& node) {
  if (node.name().empty() && node.output_size() > 0) {
    return printable(fmt::format("the {} that makes '{}'", node.op_type(), node.output(0)));
  }
  return printable(fmt::format("{} '{}'", node.op_type(), node.name()));
}

importer::Operators all_operators() {
  importer::Operators all = importer::pointwise_operators();
  all.merge(importer::product_operators());
  all.merge(importer::window_operators());
  all.merge(importer::shape_operators());
  return all;
}

std::int64_t opset_of(const onnx::ModelProto& model) {
  for (const auto& opset : model.opset_import()) {
    if (!is_standard(opset.domain())) {
      continue;
    }
    if (opset.version() < kOldestOpset || opset.version() > kNewestOpset) {
      throw InputError("it uses opset {}, and tunefarm reads {} to {}", opset.version(),
                       kOldestOpset, kNewestOpset);
    }
    return opset.version();
  }
  throw InputError("it names no ONNX opset; the file may be cut off");
}

class Importer {
 public:
  Importer(onnx::ModelProto& model, const Path& folder, const Dimensions& dimensions)
      : source_(*model.mutable_graph()),
        opset_(opset_of(model)),
        dimensions_(dimensions),
        builder_(folder) {}

  Graph import() {
    check_operators();
    for (onnx::TensorProto& weight : *source_.mutable_initializer()) {
      unread_weights_[weight.name()] = &weight;
    }
    import_inputs();
    for (onnx::NodeProto& node : *source_.mutable_node()) {
      about(describe(node), [&] { import_node(node); });
    }
    for (const onnx::ValueInfoProto& output : source_.output()) {
      about(fmt::format("output '{}'", printable(output.name())),
            [&] { import_output(output.name()); });
    }
    if (source_.output().empty()) {
      throw InputError("the model has no outputs");
    }
    drop_unused_weights();
    validate(builder_.graph().program);
    return std::move(builder_.graph());
  }

 private:
  void check_operators() const {
    std::map<std::string, std::vector<const onnx::NodeProto*>> missing;
    for (const onnx::NodeProto& node : source_.node()) {
      if (!is_standard(node.domain())) {
        missing[node.domain() + "." + node.op_type()].push_back(&node);
      } else if (!operators_.contains(node.op_type())) {
        missing[node.op_type()].push_back(&node);
      }
    }
    if (missing.empty()) {
      return;
    }
    const auto line = [](const auto& entry) {
      return fmt::format("\n  {}: {}, first {}", printable(entry.first),
                         counted(std::ssize(entry.second), "node"), describe(*entry.second[0]));
    };
    throw InputError("tunefarm lacks {} that the model uses:{}\n  it has: {}",
                     counted(std::ssize(missing), "operator"), join(missing, "", line),
                     join(operators_ | std::views::keys, " "));
  }

  std::int64_t extent_of(const onnx::TensorShapeProto::Dimension& dimension) {
    if (dimension.has_dim_value() && dimension.dim_value() > 0) {
      return dimension.dim_value();
    }
    if (dimension.dim_param().empty()) {
      throw InputError("one of its dimensions has neither a positive size nor a name");
    }
    const auto found = dimensions_.find(dimension.dim_param());
    if (found == dimensions_.end()) {
      throw InputError("its dimension '{0}' is symbolic; give it a size with --dim {0}=N",
                       printable(dimension.dim_param()));
    }
    used_dimensions_.insert(found->first);
    return found->second;
  }

  void import_input(const onnx::ValueInfoProto& input) {
    const auto& declared = input.type().tensor_type();
    if (!declared.has_shape()) {
      throw InputError("it is not a tensor with a declared shape");
    }
    Shape shape;
    for (const auto& dimension : declared.shape().dim()) {
      shape.push_back(extent_of(dimension));
    }
    if (shape.size() > kMaxRank || importer::element_count(shape) > kMaxElements) {
      throw InputError("its shape {} is over the limit of {} axes or {} elements", bracketed(shape),
                       kMaxRank, kMaxElements);
    }
    define(input.name(), builder_.add_input(importer::type_from_onnx(declared.elem_type()), shape),
           "is an input of the model");
    builder_.graph().input_names.push_back(input.name());
  }

  void import_inputs() {
    for (const onnx::ValueInfoProto& input : source_.input()) {
      if (!unread_weights_.contains(input.name())) {
        about(fmt::format("input '{}'", printable(input.name())), [&] { import_input(input); });
      }
    }
    for (const std::string& name : dimensions_ | std::views::keys) {
      if (!used_dimensions_.contains(name)) {
        throw InputError("--dim names '{}', but no input has such a dimension", printable(name));
      }
    }
  }

  void define(const std::string& name, Operand operand, const std::string& origin) {
    operand.origin = fmt::format("'{}' {}", printable(name), origin);
    if (unread_weights_.contains(name) || !operands_.emplace(name, std::move(operand)).second) {
      throw InputError("'{}' is defined twice", printable(name));
    }
  }

  /// A weight is decoded when it is first needed, so a stray one of any type does no harm.
  const Operand& operand(const std::string& name) {
    if (const auto weight = unread_weights_.extract(name)) {
      const auto decode = [&] { return builder_.add_weight(*weight.mapped()); };
      define(name, about(fmt::format("weight '{}'", printable(name)), decode), "is a weight");
    }
    if (const auto lacking = lacking_.find(name); lacking != lacking_.end()) {
      throw InputError("'{}' is an extra output of {}, of which tunefarm computes only the first",
                       printable(name), lacking->second);
    }
    if (!operands_.contains(name)) {
      throw InputError("'{}' is no input, no weight and no earlier node's output", printable(name));
    }
    return operands_.at(name);
  }

  void import_node(onnx::NodeProto& node) {
    const importer::Operator& kind = operators_.at(node.op_type());
    if (node.output().empty() || static_cast<std::size_t>(node.input_size()) > kind.most_inputs) {
      throw InputError("it has {} and {}, which this operator cannot",
                       counted(node.input_size(), "input"), counted(node.output_size(), "output"));
    }
    std::vector<std::optional<Operand>> inputs;
    std::string origins;
    for (const std::string& name : node.input()) {
      inputs.push_back(name.empty() ? std::nullopt : std::optional(operand(name)));
      origins += name.empty() ? "" : "\n  " + operand(name).origin;
    }
    try {
      define(node.output(0), kind.import(importer::Node(node, opset_, inputs, builder_)),
             "comes from " + describe(node));
    } catch (const InputError& error) {
      throw InputError("{}{}", error.what(), origins);
    }
    for (const std::string& extra : node.output() | std::views::drop(1)) {
      lacking_.emplace(extra, describe(node));
    }
  }

  /// Each output gets a copying stage of its own. That keeps the model's layout whatever comes
  /// before, and it fuses away where it changes nothing.
  void import_output(const std::string& name) {
    const Operand& value = operand(name);
    if (importer::element_count(value.shape) == 0) {
      throw InputError("it is empty, and tunefarm lacks empty tensors");
    }
    const std::vector<Axis> axes = importer::axes_for(value.shape);
    const Operand copy = builder_.add_stage({"copy", axes, value.at(variables_of(axes))});
    builder_.graph().program.outputs.push_back(copy.tensor);
    builder_.graph().output_names.push_back(name);
  }

  void drop_unused_weights() {
    Graph& graph = builder_.graph();
    graph.program = remove_unused(std::move(graph.program));
    const auto readers = readers_of(graph.program);
    std::erase_if(graph.program.inputs, [&](const Input& input) {
      return input.constant && !readers.contains(input.name);
    });
    std::erase_if(graph.weights,
                  [&](const auto& weight) { return !readers.contains(weight.first); });
  }

  const importer::Operators operators_ = all_operators();
  onnx::GraphProto& source_;
  std::int64_t opset_;
  const Dimensions& dimensions_;
  std::set<std::string> used_dimensions_;
  importer::GraphBuilder builder_;
  std::map<std::string, onnx::TensorProto*> unread_weights_;
  std::map<std::string, Operand> operands_;
  std::map<std::string, std::string> lacking_;  ///< Outputs that are not computed, and their node.
};

}  // namespace

Graph import_onnx(const Path& path, const Dimensions& dimensions) {
  std::string bytes = read_file(path, std::numeric_limits<int>::max());  // Protobuf's own limit.
  return about(path.string(), [&] {
    onnx::ModelProto model;
    if (bytes.empty()) {
      throw InputError("the file is empty");
    }
    if (bytes.starts_with("version https://git-lfs")) {
      throw InputError("this is a Git LFS pointer, not the model; fetch it with 'git lfs pull'");
    }
    if (!model.ParseFromString(std::exchange(bytes, {})) || !model.has_graph()) {
      throw InputError("this is not an ONNX model, or the file is cut off");
    }
    return Importer(model, path.parent_path(), dimensions).import();
  });
}

}  // namespace tunefarm
