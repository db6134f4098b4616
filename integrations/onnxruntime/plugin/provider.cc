#include "integrations/onnxruntime/plugin/provider.h"

#include "integrations/onnxruntime/plugin/context.h"

namespace tunefarm::provider {
namespace {

void fuse(const std::vector<Ort::ConstNode>& nodes, bool has_weights,
          OrtEpGraphSupportInfo* support) {
  const std::vector<const OrtNode*> handles(nodes.begin(), nodes.end());
  const OrtNodeFusionOptions options{.ort_version_supported = kApiVersion,
                                     .drop_constant_initializers = has_weights};
  Ort::ThrowOnError(Ort::GetEpApi().EpGraphSupportInfo_AddNodesToFuse(support, handles.data(),
                                                                      handles.size(), &options));
}

template <typename Items, typename Name>
std::vector<std::string> names_in(const Items& items, Name name) {
  std::vector<std::string> names(items.size());
  std::ranges::transform(items, names.begin(), name);
  return names;
}

}  // namespace

Provider::Provider(Options options, Log log) : OrtEp{}, options_(std::move(options)), log_(log) {
  ort_version_supported = kApiVersion;
  GetName = [](const OrtEp*) noexcept { return kProviderName; };
  GetCapability = [](OrtEp* self, const OrtGraph* graph, OrtEpGraphSupportInfo* support) noexcept {
    return status_of([&] { static_cast<Provider*>(self)->offer(Ort::ConstGraph(graph), support); });
  };
  Compile = [](OrtEp* self, const OrtGraph** graphs, const OrtNode** nodes, std::size_t count,
               OrtNodeComputeInfo** kernels, OrtNode** contexts) noexcept {
    return status_of([&] {
      std::vector<Fused> all(count);
      for (std::size_t i = 0; i < count; ++i) {
        all[i] = {Ort::ConstGraph(graphs[i]), Ort::ConstNode(nodes[i])};
      }
      static_cast<Provider*>(self)->compile(all, kernels, contexts);
    });
  };
  ReleaseNodeComputeInfos = [](OrtEp*, OrtNodeComputeInfo** kernels, std::size_t count) noexcept {
    for (std::size_t i = 0; i < count; ++i) {
      delete static_cast<Kernel*>(kernels[i]);
    }
  };
}

void Provider::offer(const Ort::ConstGraph& graph, OrtEpGraphSupportInfo* support) {
  offered_.clear();
  bool is_compiled = false;
  for (const Ort::ConstNode& node : graph.GetNodes()) {
    if (is_context(node)) {
      fuse({node}, false, support);
      is_compiled = true;
    }
  }
  if (is_compiled) {  // Its other nodes were left out when it was written.
    return;
  }
  for (const Part& part : parts_of(graph, options_, log_)) {
    fuse(part.nodes, true, support);
    offered_.emplace(std::ranges::min(part.nodes, {}, &Ort::ConstNode::GetId).GetId(), part);
  }
}

void Provider::compile(const std::vector<Fused>& all, OrtNodeComputeInfo** kernels,
                       OrtNode** contexts) {
  std::optional<Compiler> compiler;  // An EPContext model needs neither a farm nor its programs.
  if (!offered_.empty()) {
    compiler.emplace(options_, log_);
  }
  std::vector<std::unique_ptr<Kernel>> made(all.size());
  std::vector<Ort::Node> written(all.size());
  for (std::size_t i = 0; i < all.size(); ++i) {
    made[i] = compiler ? compile_part(all[i], *compiler, written[i]) : load_context(all[i]);
  }
  offered_.clear();
  for (std::size_t i = 0; i < all.size(); ++i) {
    kernels[i] = made[i].release();
    if (options_.context.is_written) {
      contexts[i] = written[i].release();
    }
  }
}

std::unique_ptr<Kernel> Provider::load_context(const Fused& fused) const {
  if (options_.context.is_written) {
    throw InputError("this is an EPContext model already, so leave ep.context_enable off");
  }
  const Ort::ConstNode node = fused.graph.GetNodes().at(0);
  const Kernel::Names names{names_in(values_read(node), &Ort::ConstValueInfo::GetName),
                            names_in(values_made(node), &Ort::ConstValueInfo::GetName)};
  return std::make_unique<Kernel>(read_context(node, fused.graph, options_), names, fused.node,
                                  nullptr);
}

std::unique_ptr<Kernel> Provider::compile_part(const Fused& fused, const Compiler& compiler,
                                               Ort::Node& context) {
  const Part& part =
      offered_.at(std::ranges::min(fused.graph.GetNodes(), {}, &Ort::ConstNode::GetId).GetId());
  const Library library = compiler.compile(*part.source, part.model);
  if (options_.context.is_written) {
    context = write_context(library, fused.graph, fused.node, options_.context);
  }
  const Kernel::Names names{names_in(library.executable.inputs(), &TensorInfo::name),
                            names_in(library.executable.outputs(), &TensorInfo::name)};
  return std::make_unique<Kernel>(
      library.executable, names, fused.node, [this, source = part.source](const Pins& pins) {
        const Model model = source->import(options_.model, pins);
        return Compiler(options_, log_).compile(*source, model, pins).executable;
      });
}

}  // namespace tunefarm::provider
