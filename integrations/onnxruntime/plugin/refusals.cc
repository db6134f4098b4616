#include "integrations/onnxruntime/plugin/refusals.h"

#include "compiler/onnx/operators.h"
#include "compiler/onnx/structure.h"
#include "integrations/onnxruntime/plugin/graph_proto.h"
#include "support/text.h"

namespace tunefarm::provider {
namespace {

/// Inner graphs are offered before it is known whether their node can be taken. So a long one is
/// compiled by itself, where a call costs nothing next to its work.
constexpr std::size_t kMostInnerNodes = 32;

bool has_operator(const Ort::ConstNode& node) {
  onnx::NodeProto proto;
  proto.set_domain(node.GetDomain());
  proto.set_op_type(node.GetOperatorType());
  return importer::all_operators().contains(importer::operator_name(proto));
}

}  // namespace

std::string refusal_of(const Ort::ConstNode& node, const ReplacedWeights& replaced) {
  if (!has_operator(node)) {
    return "tunefarm lacks its operator";
  }
  for (const Ort::ConstValueInfo& value : values_read(node)) {
    if (value.IsConstantInitializer() && replaced.contains(value.GetName())) {
      return fmt::format("the session has its own '{}', which a provider cannot read",
                         printable(value.GetName()));
    }
  }
  const auto is_refused = [&](const Ort::ConstNode& one) {
    return !refusal_of(one, replaced).empty();
  };
  for (const Ort::AttrNameSubgraph& inner : node.GetSubgraphs()) {
    const std::vector<Ort::ConstNode> nodes = inner.sub_graph.GetNodes();
    if (nodes.size() > kMostInnerNodes || std::ranges::any_of(nodes, is_refused)) {
      return "its graphs are split in turn";
    }
  }
  return "";
}

}  // namespace tunefarm::provider
