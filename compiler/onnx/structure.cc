#include "compiler/onnx/structure.h"

#include <ranges>

#include "compiler/onnx/operators.h"
#include "support/text.h"

namespace tunefarm::importer {
namespace {

/// A node's inputs, and whatever its graphs read from around them.
void collect_reads(const onnx::NodeProto& node, std::vector<const std::string*>& names) {
  for (const std::string& name : node.input()) {
    names.push_back(&name);
  }
  for (const onnx::AttributeProto& attribute : node.attribute()) {
    const onnx::GraphProto& graph = attribute.g();
    std::set<std::string_view> own;
    std::vector<const std::string*> read;
    for (const onnx::NodeProto& inner : graph.node()) {
      collect_reads(inner, read);
      own.insert(inner.output().begin(), inner.output().end());
    }
    for (const onnx::ValueInfoProto& input : graph.input()) {
      own.insert(input.name());
    }
    for (const onnx::ValueInfoProto& output : graph.output()) {
      read.push_back(&output.name());
    }
    std::ranges::copy_if(read, std::back_inserter(names),
                         [&](const std::string* name) { return !own.contains(*name); });
  }
}

class NodeSorter {
 public:
  explicit NodeSorter(Nodes& nodes) : nodes_(nodes) {
    for (int number = 0; number < nodes.size(); ++number) {
      for (const std::string& name : nodes[number].output()) {
        if (!name.empty() && !producers_.emplace(name, number).second) {
          throw InputError("{}: '{}' is defined twice, first by {}", describe(nodes[number]),
                           printable(name), describe(nodes[producers_.at(name)]));
        }
      }
    }
  }

  std::vector<onnx::NodeProto*> sort(const std::vector<std::string>& outputs) {
    std::vector<int> last;
    for (const std::string& name : outputs) {
      add_producer(name, last);
    }
    std::vector<int> needed = with_ancestors(last);
    std::ranges::sort(needed);
    std::vector<onnx::NodeProto*> sorted;
    for (const int number : with_ancestors(needed)) {
      sorted.push_back(&nodes_[number]);
    }
    return sorted;
  }

 private:
  void add_producer(const std::string& name, std::vector<int>& numbers) const {
    if (const auto found = producers_.find(name); found != producers_.end()) {
      numbers.push_back(found->second);
    }
  }

  /// Depth first, with a stack of its own, since a graph may be very deep.
  std::vector<int> with_ancestors(const std::vector<int>& roots) const {
    enum class State : std::uint8_t { unseen, open, done };
    std::vector<State> states(nodes_.size());
    std::vector<int> order;
    std::vector<int> stack(roots.rbegin(), roots.rend());
    while (!stack.empty()) {
      const int number = stack.back();
      if (states[number] != State::unseen) {
        if (std::exchange(states[number], State::done) == State::open) {
          order.push_back(number);
        }
        stack.pop_back();
        continue;
      }
      states[number] = State::open;
      std::vector<const std::string*> reads;
      collect_reads(nodes_[number], reads);
      for (const std::string* name : reads) {
        const std::size_t before = stack.size();
        add_producer(*name, stack);
        if (stack.size() > before && states[stack.back()] == State::open) {
          throw InputError("{}: its input '{}' depends on its own output, so the graph has a cycle",
                           describe(nodes_[number]), printable(*name));
        }
      }
    }
    return order;
  }

  Nodes& nodes_;
  std::map<std::string_view, int> producers_;
};

using Attributes = std::map<std::string, onnx::AttributeProto>;

void bind_attributes(Nodes& nodes, const Attributes& given) {
  for (onnx::NodeProto& node : nodes) {
    for (onnx::AttributeProto attribute : std::exchange(*node.mutable_attribute(), {})) {
      if (attribute.has_g()) {
        bind_attributes(*attribute.mutable_g()->mutable_node(), given);
      }
      if (attribute.ref_attr_name().empty()) {
        *node.add_attribute() = std::move(attribute);
      } else if (const auto found = given.find(attribute.ref_attr_name()); found != given.end()) {
        (*node.add_attribute() = found->second).set_name(attribute.name());
      }
    }
  }
}

class Surveyor {
 public:
  explicit Surveyor(const Functions& functions) : functions_(functions) {}

  struct Bulk {
    std::int64_t nodes = 0;
    std::int64_t bytes = 0;
  };

  void add(const onnx::NodeProto& node, int depth, Bulk& total) {
    if (depth > kMaxNesting) {
      throw InputError(
          "{}: functions and branches are nested over the limit of {} deep, or a "
          "function calls itself",
          describe(node), kMaxNesting);
    }
    total.nodes += 1;
    if (const onnx::FunctionProto* function = functions_.called_by(node)) {
      const Bulk body = bulk_of(*function, depth);
      total = {total.nodes + body.nodes, total.bytes + body.bytes};
    } else if (!all_operators().contains(operator_name(node))) {
      missing_[operator_name(node)].push_back(&node);
    }
    for (const onnx::AttributeProto& attribute : node.attribute()) {
      for (const onnx::NodeProto& inner : attribute.g().node()) {
        add(inner, depth + 1, total);
      }
    }
    if (total.nodes > kMaxNodes || total.bytes > kMaxNodeBytes) {
      throw InputError("with its functions written out, it is over the limit of {} nodes or {} GiB",
                       kMaxNodes, kMaxNodeBytes >> 30);
    }
  }

  void check_operators() const {
    if (missing_.empty()) {
      return;
    }
    const auto line = [](const auto& entry) {
      return fmt::format("\n  {}: {}, first {}", printable(entry.first),
                         counted(std::ssize(entry.second), "node"), describe(*entry.second[0]));
    };
    throw InputError(
        "tunefarm lacks {} that the model uses:{}\n  'tunefarm operators' lists those that it has",
        counted(std::ssize(missing_), "operator"), join(missing_, "", line));
  }

 private:
  Bulk bulk_of(const onnx::FunctionProto& function, int depth) {
    if (!known_.contains(&function)) {
      Bulk body{0, static_cast<std::int64_t>(function.ByteSizeLong())};
      for (const onnx::NodeProto& inner : function.node()) {
        add(inner, depth + 1, body);
      }
      known_.emplace(&function, body);
    }
    return known_.at(&function);
  }

  const Functions& functions_;
  std::map<const onnx::FunctionProto*, Bulk> known_;
  std::map<std::string, std::vector<const onnx::NodeProto*>> missing_;
};

}  // namespace

bool is_standard(const std::string& domain) {
  return domain.empty() || domain == "ai.onnx";
}

std::string operator_name(const onnx::NodeProto& node) {
  return is_standard(node.domain()) ? node.op_type() : node.domain() + "." + node.op_type();
}

std::string describe(const onnx::NodeProto& node) {
  if (node.name().empty() && node.output_size() > 0) {
    return printable(fmt::format("the {} that makes '{}'", node.op_type(), node.output(0)));
  }
  return printable(fmt::format("{} '{}'", node.op_type(), node.name()));
}

std::vector<onnx::NodeProto*> needed_nodes(Nodes& nodes, const std::vector<std::string>& outputs) {
  if (nodes.size() > kMaxNodes) {
    throw InputError("it has {} nodes, which is over the limit of {}", nodes.size(), kMaxNodes);
  }
  return NodeSorter(nodes).sort(outputs);
}

Functions::Functions(const onnx::ModelProto& model) {
  for (const onnx::FunctionProto& function : model.functions()) {
    by_name_.emplace(std::tuple(function.domain(), function.name(), function.overload()),
                     &function);
  }
}

const onnx::FunctionProto* Functions::called_by(const onnx::NodeProto& node) const {
  const auto found = by_name_.find({node.domain(), node.op_type(), node.overload()});
  return found == by_name_.end() ? nullptr : found->second;
}

Nodes instantiate(const onnx::FunctionProto& function, const onnx::NodeProto& call) {
  Attributes given;
  for (const onnx::AttributeProto& attribute : call.attribute()) {
    given.emplace(attribute.name(), attribute);
  }
  for (const onnx::AttributeProto& fallback : function.attribute_proto()) {
    given.emplace(fallback.name(), fallback);
  }
  Nodes body = function.node();
  bind_attributes(body, given);
  return body;
}

void survey(const std::vector<onnx::NodeProto*>& nodes, const Functions& functions) {
  Surveyor surveyor(functions);
  Surveyor::Bulk total;
  for (const onnx::NodeProto* node : nodes) {
    surveyor.add(*node, 0, total);
  }
  surveyor.check_operators();
}

}  // namespace tunefarm::importer
