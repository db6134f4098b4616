#include "integrations/onnxruntime/plugin/source.h"

#include <fcntl.h>
#include <unistd.h>

#include <set>

#include "compiler/onnx/structure.h"
#include "support/error.h"
#include "support/hash.h"

namespace tunefarm::provider {
namespace {

std::string name_of_model(const Ort::ConstGraph& graph) {
  const Path path = graph.GetModelPath();
  return path.empty() ? "model.onnx" : path.stem().string() + ".onnx";
}

bool has_external_data(const onnx::GraphProto& graph) {
  const auto is_outside = [](const onnx::TensorProto& tensor) {
    return tensor.data_location() == onnx::TensorProto::EXTERNAL;
  };
  const auto refers_outside = [&](const onnx::AttributeProto& attribute) {
    return is_outside(attribute.t()) || (attribute.has_g() && has_external_data(attribute.g()));
  };
  return std::ranges::any_of(graph.initializer(), is_outside) ||
         std::ranges::any_of(graph.node(), [&](const onnx::NodeProto& node) {
           return std::ranges::any_of(node.attribute(), refers_outside);
         });
}

/// Its name and its fixed extents, which a session's options may have added to.
std::string outline_of(const onnx::ValueInfoProto& input) {
  std::string outline = input.name();
  for (const auto& axis : input.type().tensor_type().shape().dim()) {
    outline += fmt::format(" {}", axis.has_dim_value() ? axis.dim_value() : -1);
  }
  return outline;
}

bool has_same_ports(const onnx::GraphProto& file, const Region& region) {
  std::set<std::string> weights;
  std::set<std::pair<bool, std::string>> theirs;
  std::set<std::pair<bool, std::string>> ours;
  for (const onnx::TensorProto& weight : file.initializer()) {
    weights.insert(weight.name());
  }
  for (const onnx::ValueInfoProto& input : file.input()) {
    if (!weights.contains(input.name())) {
      theirs.emplace(true, outline_of(input));
    }
  }
  for (const onnx::ValueInfoProto& output : file.output()) {
    theirs.emplace(false, output.name());
  }
  for (const Ort::ConstValueInfo& input : region.inputs) {
    ours.emplace(true, outline_of(declaration_of(input)));
  }
  for (const Ort::ConstValueInfo& output : region.outputs) {
    ours.emplace(false, output.GetName());
  }
  return ours == theirs;
}

/// Fixes the pinned axes, and returns the names that `dims` may give to the others.
std::set<std::string> pin_axes(onnx::GraphProto& graph, const Pins& pins) {
  std::set<std::string> open;
  for (onnx::ValueInfoProto& input : *graph.mutable_input()) {
    for (int i = 0; i < input.type().tensor_type().shape().dim_size(); ++i) {
      auto& axis = *input.mutable_type()->mutable_tensor_type()->mutable_shape()->mutable_dim(i);
      if (const auto pin = pins.find({input.name(), i}); pin != pins.end()) {
        pin->second == kOpenAxis ? axis.clear_dim_value() : axis.set_dim_value(pin->second);
      } else if (!axis.has_dim_value()) {
        open.insert(axis.has_dim_param() ? axis.dim_param()
                                         : fmt::format("{}:{}", input.name(), i));
      }
    }
  }
  return open;
}

/// A folder that gives open files names for as long as it lives.
class Links {
 public:
  Links() {
    std::string name = (std::filesystem::temp_directory_path() / "tunefarm-XXXXXX").string();
    if (::mkdtemp(name.data()) == nullptr) {
      throw Error("cannot create {}: {}", name, errno_text(errno));
    }
    folder_ = name;
  }
  Links(const Links&) = delete;
  Links& operator=(const Links&) = delete;
  ~Links() {
    std::error_code ignored;
    remove_all(folder_, ignored);
  }

  Path add(const std::string& name, const Descriptor& file) const {
    create_symlink(Path(file.path()), folder_ / name);
    return folder_ / name;
  }

 private:
  Path folder_;
};

std::string contents_of(const Descriptor& file) {
  return read_all(open_file(file.path(), O_RDONLY));
}

}  // namespace

Source::Source(const Ort::ConstGraph& graph, const Region& region)
    : name_(name_of_model(graph)), weights_(std::in_place) {
  onnx::ModelProto model;
  for (const auto& [domain, version] : graph.GetOperatorSets()) {
    if (importer::is_standard(domain)) {
      model.add_opset_import()->set_version(version);
    }
  }
  onnx::GraphProto& proto = *model.mutable_graph();
  for (const Ort::ConstValueInfo& input : region.inputs) {
    *proto.add_input() = declaration_of(input);
  }
  for (const Ort::ConstValueInfo& output : region.outputs) {
    *proto.add_output() = declaration_of(output);
  }
  for (const Ort::ConstValueInfo& weight : region.weights) {
    *proto.add_initializer() = weight_proto(weight, *weights_);
  }
  for (const Ort::ConstNode& node : region.nodes) {
    *proto.add_node() = about(label_of(node), [&] { return node_proto(node, *weights_); });
  }
  file_ = memory_file(model.SerializeAsString());
  written_ = std::filesystem::last_write_time(file_.path());
}

std::optional<Source> Source::from_file(const Ort::ConstGraph& graph, const Region& region) {
  const Path path = graph.GetModelPath();
  if (std::error_code ignored; graph.GetParentNode() != nullptr ||
                               region.nodes.size() != graph.GetNodes().size() ||
                               !is_regular_file(path, ignored)) {
    return std::nullopt;
  }
  Source source;
  source.name_ = name_of_model(graph);
  source.file_ = open_file(path, O_RDONLY);
  source.written_ = std::filesystem::last_write_time(source.file_.path());
  // A session may have been given other values for external data.
  if (onnx::ModelProto model; !model.ParseFromFileDescriptor(source.file_.get()) ||
                              has_external_data(model.graph()) ||
                              !has_same_ports(model.graph(), region)) {
    return std::nullopt;
  }
  return source;
}

Model Source::import(ModelSettings settings, const Pins& pins) const {
  if (std::filesystem::last_write_time(file_.path()) != written_) {
    throw Error("{} has been written over since the session was made", name_);
  }
  Descriptor pinned;
  if (!pins.empty() || !settings.dims.empty()) {
    onnx::ModelProto model;
    model.ParseFromString(contents_of(file_));
    const std::set<std::string> open = pin_axes(*model.mutable_graph(), pins);
    std::erase_if(settings.dims, [&](const auto& dim) { return !open.contains(dim.first); });
    pinned = pins.empty() ? Descriptor() : memory_file(model.SerializeAsString());
  }
  const Links links;
  if (weights_) {
    links.add(WeightFile::kLocation, weights_->file());
  }
  const Path path = links.add(name_, pinned ? pinned : file_);
  try {
    return Model(path, settings);
  } catch (const InputError& error) {
    const std::string subject = path.string() + ": ";
    const std::string_view complaint = error.what();
    throw InputError("{}", complaint.substr(complaint.starts_with(subject) ? subject.size() : 0));
  }
}

std::string Source::digest() const {
  return content_hash(contents_of(file_)) + (weights_ ? weights_->digest() : "");
}

}  // namespace tunefarm::provider
