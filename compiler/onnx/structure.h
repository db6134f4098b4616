#pragma once

#include <onnx.pb.h>

#include <map>
#include <string>
#include <tuple>
#include <vector>

/// The skeleton of an ONNX model: which nodes run in which order, and what its functions stand for.
/// All of this throws InputError.
namespace tunefarm::importer {

using Nodes = google::protobuf::RepeatedPtrField<onnx::NodeProto>;

bool is_standard(const std::string& domain);

/// As `all_operators` has it.
std::string operator_name(const onnx::NodeProto& node);

/// "Conv 'stem'", or "the Conv that makes 'y'".
std::string describe(const onnx::NodeProto& node);

/// The nodes that `outputs` depend on, each after those that it reads, and otherwise as they are.
std::vector<onnx::NodeProto*> needed_nodes(Nodes& nodes, const std::vector<std::string>& outputs);

/// A model's local functions.
class Functions {
 public:
  /// `model` must outlive this.
  explicit Functions(const onnx::ModelProto& model);

  /// The function that `node` calls, if any.
  const onnx::FunctionProto* called_by(const onnx::NodeProto& node) const;

 private:
  std::map<std::tuple<std::string, std::string, std::string>, const onnx::FunctionProto*> by_name_;
};

/// The body of `function`, with the attributes that `call` gives it or else their defaults.
Nodes instantiate(const onnx::FunctionProto& function, const onnx::NodeProto& call);

/// Refuses a model that is over the limits on nodes and nesting, or has operators that tunefarm
/// lacks, all of which it lists. It expands nothing, so it is quick whatever the functions hold.
void survey(const std::vector<onnx::NodeProto*>& nodes, const Functions& functions);

}  // namespace tunefarm::importer
