#include "compiler/onnx/import.h"

#include <list>

#include "compiler/ir/text.h"
#include "compiler/onnx/inputs.h"
#include "compiler/onnx/operators.h"
#include "compiler/onnx/structure.h"
#include "compiler/onnx/tensors.h"
#include "support/advice.h"
#include "support/basics.h"
#include "support/hash.h"
#include "support/text.h"

namespace tunefarm {
namespace importer {
namespace {

template <typename Imports>
std::optional<std::int64_t> opset_in(const Imports& imports) {
  for (const auto& opset : imports) {
    if (!is_standard(opset.domain())) {
      continue;
    }
    if (opset.version() < 1 || opset.version() > kNewestOpset) {
      throw InputError("it uses opset {0}, and tunefarm reads up to {1}\n  export it for opset {1}",
                       opset.version(), kNewestOpset);
    }
    return opset.version();
  }
  return std::nullopt;
}

std::vector<std::string> output_names(const onnx::GraphProto& graph) {
  std::vector<std::string> names;
  for (const onnx::ValueInfoProto& output : graph.output()) {
    names.push_back(output.name());
  }
  return names;
}

bool has_graph(const onnx::NodeProto& node) {
  return std::ranges::any_of(node.attribute(), &onnx::AttributeProto::has_g);
}

/// Whether `name` stands in `text` by itself, and not as part of a word or of a tensor's name.
bool mentions(const std::string& text, const std::string& name) {
  const std::string padded = " " + text + " ";
  for (std::size_t at = padded.find(name, 1); at != std::string::npos;
       at = padded.find(name, at + 1)) {
    if (contains(std::string_view(" [("), padded[at - 1]) &&
        contains(std::string_view(" ]),"), padded[at + name.size()])) {
      return true;
    }
  }
  return false;
}

/// The names of the model's graph, of one call of a function, or of a graph within a node.
struct Scope {
  std::int64_t opset = 0;
  int depth = 0;
  std::string place = {};    ///< " in Block 'layer1'", for messages.
  Scope* outside = nullptr;  ///< A graph within a node sees the names around it.
  std::map<std::string, std::optional<Operand>> operands = {};  ///< Nothing if left out of a call.
  std::map<std::string, onnx::TensorProto*> unread_weights = {};

  /// The results of nodes that compute sizes. Exporters repeat such nodes, and shapes that are
  /// known to be equal need no check.
  std::map<std::string, Outputs> sized = {};

  void add_weights(onnx::GraphProto& graph) {
    if (graph.sparse_initializer_size() > 0) {
      throw InputError("it has sparse weights, which tunefarm lacks\n  store them dense");
    }
    for (onnx::TensorProto& weight : *graph.mutable_initializer()) {
      unread_weights[weight.name()] = &weight;
    }
  }

  void define(const std::string& name, std::optional<Operand> operand) {
    if (unread_weights.contains(name) || !operands.emplace(name, std::move(operand)).second) {
      throw InputError("'{}' is defined twice", printable(name));
    }
  }
};

std::map<std::size_t, std::string> axis_names_of(const onnx::ValueInfoProto& declared,
                                                 const Tensor& actual) {
  const auto& axes = declared.type().tensor_type().shape().dim();
  std::map<std::size_t, std::string> names;
  for (int axis = 0; axis < axes.size() && axes.size() == std::ssize(actual.shape); ++axis) {
    if (!axes[axis].dim_param().empty()) {
      names.emplace(axis, axes[axis].dim_param());
    }
  }
  return names;
}

class Importer {
 public:
  Importer(onnx::ModelProto& model, const Path& folder, Relations& relations)
      : model_(model), folder_(folder), functions_(model), builder_(relations) {}

  Module import(const Dimensions& dimensions) {
    const auto opset = opset_in(model_.opset_import());
    onnx::GraphProto& graph = *model_.mutable_graph();
    if (graph.output().empty()) {
      throw InputError("the model has no outputs");
    }
    const auto nodes = needed_nodes(*graph.mutable_node(), output_names(graph));
    survey(nodes, functions_);
    if (!opset) {
      throw InputError("it names no ONNX opset; the file may be cut off");
    }
    Scope scope{*opset};
    scope.add_weights(graph);
    define_inputs(graph, dimensions, scope);
    for (onnx::NodeProto* node : nodes) {
      import_node(*node, scope);
    }
    for (const std::string& name : output_names(graph)) {
      about(fmt::format("output '{}'", printable(name)),
            [&] { builder_.add_output(name, result(name, scope)); });
    }
    Module imported = builder_.finish();
    for (int i = 0; i < graph.output_size(); ++i) {
      imported.outputs[i].axis_names = axis_names_of(graph.output(i), imported.outputs[i].tensor);
    }
    return imported;
  }

 private:
  void define_inputs(const onnx::GraphProto& graph, const Dimensions& dimensions, Scope& scope) {
    std::vector<const onnx::ValueInfoProto*> inputs;
    for (const onnx::ValueInfoProto& input : graph.input()) {
      if (!scope.unread_weights.contains(input.name())) {
        inputs.push_back(&input);
      }
    }
    auto input = inputs.begin();
    for (Operand& operand : import_inputs(inputs, dimensions, builder_)) {
      operand.origin = "is an input of the model";
      scope.define((*input++)->name(), std::move(operand));
    }
  }

  /// A weight is decoded when it is first needed, so a stray one of any type does no harm.
  std::optional<Operand> find(const std::string& name, Scope& scope) {
    if (const auto weight = scope.unread_weights.extract(name)) {
      Operand operand = about(fmt::format("weight '{}'", printable(name)),
                              [&] { return take_weight(*weight.mapped(), folder_, builder_); });
      operand.origin = "is a weight";
      scope.define(name, std::move(operand));
    }
    if (const auto found = scope.operands.find(name); found != scope.operands.end()) {
      return found->second;
    }
    if (scope.outside == nullptr) {
      throw InputError("'{}' is no input, no weight and no node's output", printable(name));
    }
    return find(name, *scope.outside);
  }

  Operand result(const std::string& name, Scope& scope) {
    const std::optional<Operand> found = find(name, scope);
    if (!found) {
      throw InputError("'{}' is an optional input that the call leaves out", printable(name));
    }
    return *found;
  }

  void import_node(onnx::NodeProto& proto, Scope& scope) {
    const std::string label = describe(proto) + scope.place;
    Inputs inputs;
    about(label, [&] {
      if (std::max(proto.input_size(), proto.output_size()) > kMaxNodeOperands ||
          scope.depth > kMaxNesting || ++nodes_ > kMaxNodes) {
        throw InputError("it is over the limit of {} inputs or outputs, {} levels or {} nodes",
                         kMaxNodeOperands, kMaxNesting, kMaxNodes);
      }
      for (const std::string& name : proto.input()) {
        inputs.push_back(name.empty() ? std::nullopt : find(name, scope));
      }
    });
    const Node::Setting setting{
        builder_, folder_, scope.opset, label, [&](onnx::GraphProto& graph, const Outputs& given) {
          return import_graph(graph, given, {scope.opset, scope.depth + 1, "", &scope});
        }};
    const onnx::FunctionProto* function = functions_.called_by(proto);
    Outputs outputs = function != nullptr ? call(*function, proto, inputs, scope)
                                          : operate_once(proto, inputs, setting, scope);
    for (int i = 0; i < proto.output_size(); ++i) {
      if (proto.output(i).empty()) {
        continue;
      }
      if (i >= std::ssize(outputs)) {
        throw InputError("{}: it has {}, but gives only {}", label,
                         counted(proto.output_size(), "output"), outputs.size());
      }
      outputs[i].origin = "comes from " + label;
      about(label, [&] { scope.define(proto.output(i), std::move(outputs[i])); });
    }
  }

  Outputs operate_once(onnx::NodeProto& proto, const Inputs& inputs, const Node::Setting& setting,
                       Scope& scope) {
    std::string key = proto.op_type();
    if (!contains(std::array{"NonZero", "Range"}, key)) {
      return operate(proto, inputs, setting);
    }
    for (const std::optional<Operand>& input : inputs) {
      key += " " + (!input ? ""
                           : (input->only_value ? to_text(*input->only_value) : input->tensor) +
                                 builder_.text(input->shape));
    }
    const std::size_t sizes = builder_.table().count();
    Outputs outputs =
        scope.sized.contains(key) ? scope.sized.at(key) : operate(proto, inputs, setting);
    if (builder_.table().count() > sizes) {
      scope.sized.emplace(key, outputs);
    }
    return outputs;
  }

  Outputs operate(onnx::NodeProto& proto, const Inputs& inputs, const Node::Setting& setting) try {
    const auto kind = all_operators().find(operator_name(proto));
    if (kind == all_operators().end()) {
      throw InputError("tunefarm lacks this operator");
    }
    Node node(proto, inputs, setting);
    return import_operator(kind->second, node);
  } catch (const InputError& error) {
    throw InputError("{}: {}", setting.label, explain(error.what(), proto, inputs));
  }

  /// Puts the node's inputs between a complaint's first line and its advice.
  std::string explain(const std::string& complaint, const onnx::NodeProto& proto,
                      const Inputs& inputs) const {
    constexpr std::size_t kMostShown = 8;
    std::vector<std::string> lines = split_text(complaint, "\n");
    std::vector<std::string> facts;
    std::optional<std::string> dimension;
    for (std::size_t i = 0; i < std::min(inputs.size(), kMostShown); ++i) {
      if (const std::optional<Operand>& input = inputs[i];
          input && !input->sequence && !has_graph(proto)) {
        facts.push_back(fmt::format("'{}' {}, and is {}{}",
                                    printable(proto.input(static_cast<int>(i))), input->origin,
                                    name_of(input->declared_type()), builder_.text(input->shape)));
      }
    }
    lines.insert(lines.begin() + 1, facts.begin(), facts.end());
    for (const auto& [size, range] : builder_.sizes()) {
      const std::string name = builder_.text(variable(size));
      if (!dimension && lines[0].ends_with("symbolic") && mentions(lines[0], name)) {
        dimension = name;
      }
    }
    if (dimension) {
      lines.push_back("fix it with " + advice::entry("dim", *dimension, "N"));
    }
    return join(lines, "\n  ");
  }

  Outputs import_body(Nodes& nodes, const std::vector<std::string>& names, Scope& scope) {
    for (onnx::NodeProto* node : needed_nodes(nodes, names)) {
      import_node(*node, scope);
    }
    Outputs outputs;
    for (const std::string& name : names) {
      outputs.push_back(about("a result" + scope.place, [&] { return result(name, scope); }));
    }
    return outputs;
  }

  Outputs call(const onnx::FunctionProto& function, const onnx::NodeProto& proto, Inputs inputs,
               const Scope& caller) {
    Scope scope{caller.opset, caller.depth + 1, " in " + describe(proto) + caller.place};
    Nodes& body = bodies_.emplace_back(about(describe(proto) + caller.place, [&] {
      if (std::ssize(inputs) > function.input_size()) {
        throw InputError("it has {}, but its function takes {}",
                         counted(std::ssize(inputs), "input"), function.input_size());
      }
      scope.opset = opset_in(function.opset_import()).value_or(caller.opset);
      inputs.resize(function.input_size());
      for (int i = 0; i < function.input_size(); ++i) {
        scope.define(function.input(i), inputs[i]);
      }
      return instantiate(function, proto);
    }));
    return import_body(body, {function.output().begin(), function.output().end()}, scope);
  }

  Outputs import_graph(onnx::GraphProto& graph, const Outputs& inputs, Scope scope) {
    if (graph.input_size() != std::ssize(inputs)) {
      throw InputError("its graph takes {}, but must take {}", counted(graph.input_size(), "input"),
                       inputs.size());
    }
    for (int i = 0; i < graph.input_size(); ++i) {
      Operand input = inputs[i];
      input.origin = "is an input of the graph";
      scope.define(graph.input(i).name(), std::move(input));
    }
    scope.add_weights(graph);
    return import_body(*graph.mutable_node(), output_names(graph), scope);
  }

  onnx::ModelProto& model_;
  const Path& folder_;
  Functions functions_;
  std::list<Nodes> bodies_;  ///< Of the calls, whose constants the builder has borrowed.
  ModuleBuilder builder_;
  std::int64_t nodes_ = 0;
};

onnx::ModelProto parse_model(const std::string& bytes) {
  if (bytes.empty()) {
    throw InputError("the file is empty");
  }
  if (bytes.starts_with("version https://git-lfs")) {
    throw InputError("this is a Git LFS pointer, not the model; fetch it with 'git lfs pull'");
  }
  onnx::ModelProto model;
  if (!model.ParseFromString(bytes) || !model.has_graph()) {
    throw InputError("this is not an ONNX model, or the file is cut off");
  }
  return model;
}

std::string fingerprint_of(const onnx::GraphProto& graph) {
  std::string outline;
  for (const onnx::ValueInfoProto& input : graph.input()) {
    outline += input.name() + input.type().SerializeAsString();
  }
  for (const onnx::TensorProto& weight : graph.initializer()) {
    outline += bracketed({weight.dims().begin(), weight.dims().end()});
  }
  for (const onnx::NodeProto& node : graph.node()) {
    outline +=
        fmt::format("{}({}){}", node.op_type(), join(node.input(), ","), join(node.output(), ","));
  }
  return content_hash(outline);
}

}  // namespace
}  // namespace importer

Module parse_onnx(std::string bytes, const Path& folder, const Dimensions& dimensions) {
  onnx::ModelProto model = importer::parse_model(bytes);
  std::string().swap(bytes);
  std::string fingerprint = importer::fingerprint_of(model.graph());
  importer::Relations relations;
  for (int attempt = 0; attempt < importer::kMaxAttempts; ++attempt) {
    try {
      Module imported = importer::Importer(model, folder, relations).import(dimensions);
      imported.fingerprint = std::move(fingerprint);
      return imported;
    } catch (const importer::Learned&) {
      continue;  // The next attempt knows it.
    }
  }
  throw InputError(
      "it is over the limit of {} relations between its dimensions\n  fix some with {}",
      importer::kMaxAttempts, advice::option("dim"));
}

std::string onnx_fingerprint(const std::string& bytes) {
  return importer::fingerprint_of(importer::parse_model(bytes).graph());
}

}  // namespace tunefarm
