#include "integrations/onnxruntime/plugin/parts.h"

#include <set>

#include "engine/model/imported.h"
#include "integrations/onnxruntime/plugin/refusals.h"
#include "support/basics.h"
#include "support/text.h"

namespace tunefarm::provider {
namespace {

/// Whether a library's port has it just as ONNX Runtime does.
bool can_cross(const onnx::ValueInfoProto& value) {
  using Tensor = onnx::TensorProto;
  constexpr std::array kTypes{Tensor::FLOAT, Tensor::DOUBLE, Tensor::FLOAT16, Tensor::BOOL,
                              Tensor::INT8,  Tensor::INT16,  Tensor::INT32,   Tensor::INT64,
                              Tensor::UINT8, Tensor::UINT16, Tensor::UINT32,  Tensor::UINT64};
  return contains(kTypes, static_cast<Tensor::DataType>(value.type().tensor_type().elem_type()));
}

class Splitter {
 public:
  Splitter(const Ort::ConstGraph& graph, const Options& options)
      : graph_(graph), settings_(options.model) {
    for (const Ort::ConstNode& node : graph.GetNodes()) {
      for (const Ort::ConstValueInfo& value : values_read(node)) {
        readers_.emplace(value.GetName(), entries_.size());
      }
      for (const Ort::ConstValueInfo& value : values_made(node)) {
        makers_.emplace(value.GetName(), entries_.size());
      }
      entries_.push_back({node, node.GetEpName().empty() ? refusal_of(node, options.replaced)
                                                         : "another provider has it"});
    }
  }

  /// A refusal changes the regions, so it starts again after each.
  std::vector<Part> split() {
    while (true) {
      std::vector<Part> parts;
      const std::map<int, Members> groups = grouped();
      const bool has_settled =
          std::ranges::all_of(groups,
                              [&](const auto& one) { return has_fit_border(one.second); }) &&
          std::ranges::all_of(groups, [&](const auto& one) { return add_part(one.second, parts); });
      if (has_settled) {
        return parts;
      }
    }
  }

  void report(const Log& log) const {
    std::size_t left = 0;
    for (const Entry& entry : entries_) {
      if (!entry.refusal.empty()) {
        log.inform(fmt::format("{} is left out: {}", label_of(entry.node), entry.refusal));
        ++left;
      }
    }
    log.inform(fmt::format("it takes {} of {}", entries_.size() - left,
                           counted(std::ssize(entries_), "node")));
    const auto has_graphs = [](const Entry& one) { return !one.node.GetSubgraphs().empty(); };
    if (left > 0 && left == entries_.size() && graph_.GetParentNode() == nullptr &&
        std::ranges::none_of(entries_, has_graphs)) {
      log.warn(fmt::format("nothing is compiled; of {}: {}", label_of(entries_[0].node),
                           entries_[0].refusal));
    }
  }

 private:
  struct Entry {
    Ort::ConstNode node;
    std::string refusal;  ///< Empty while it may be taken.
  };
  using Members = std::set<std::size_t>;

  /// By the most times that a path to a node comes back from the nodes that are left out.
  std::map<int, Members> grouped() const {
    std::vector<int> levels(entries_.size());
    std::map<int, Members> groups;
    for (std::size_t i = 0; i < entries_.size(); ++i) {
      const bool is_taken = entries_[i].refusal.empty();
      for (const Ort::ConstValueInfo& value : values_read(entries_[i].node)) {
        if (const auto maker = makers_.find(value.GetName()); maker != makers_.end()) {
          const bool comes_back = is_taken && !entries_[maker->second].refusal.empty();
          levels[i] = std::max(levels[i], levels[maker->second] + (comes_back ? 1 : 0));
        }
      }
      if (is_taken) {
        groups[levels[i]].insert(i);
      }
    }
    return groups;
  }

  bool enters(const Ort::ConstValueInfo& value, const Members& members) const {
    const auto maker = makers_.find(value.GetName());
    return maker == makers_.end() || !members.contains(maker->second);
  }

  bool leaves(const Ort::ConstValueInfo& value, const Members& members) const {
    const auto [first, end] = readers_.equal_range(value.GetName());
    return value.IsGraphOutput() ||
           std::any_of(first, end, [&](const auto& one) { return !members.contains(one.second); });
  }

  /// ONNX Runtime does not pass a part what only its nodes' inner graphs read.
  bool is_passed(const Ort::ConstValueInfo& value, const Members& members) const {
    const auto is_it = [&](const Ort::ConstValueInfo& input) {
      return input != nullptr && input.GetName() == value.GetName();
    };
    const auto [first, end] = readers_.equal_range(value.GetName());
    return std::any_of(first, end, [&](const auto& one) {
      return members.contains(one.second) &&
             std::ranges::any_of(entries_[one.second].node.GetInputs(), is_it);
    });
  }

  /// What keeps a value of `node` from crossing the border, if anything.
  std::string fault_at_border(const Ort::ConstNode& node, const Members& members) const {
    const auto fault = [](const Ort::ConstValueInfo& value, std::string_view what) {
      return fmt::format("'{}' {}", printable(value.GetName()), what);
    };
    for (const Ort::ConstValueInfo& value : values_read(node)) {
      if (!enters(value, members) || value.IsConstantInitializer()) {
        continue;
      }
      const onnx::ValueInfoProto input = declaration_of(value);
      if (!can_cross(input)) {
        return fault(value, "has a type that a library cannot take");
      }
      if (!input.type().tensor_type().has_shape()) {
        return fault(value, "has an unknown number of axes");
      }
      if (!is_passed(value, members)) {
        return fault(value, "is read only by inner graphs, so ONNX Runtime would not pass it");
      }
    }
    for (const Ort::ConstValueInfo& value : values_made(node)) {
      if (leaves(value, members) && !can_cross(declaration_of(value))) {
        return fault(value, "has a type that a library cannot give");
      }
    }
    return "";
  }

  /// Refuses the nodes whose values cannot cross it, and those that this puts in the same spot.
  bool has_fit_border(Members members) {
    const std::size_t count = members.size();
    for (const std::size_t i : Members(members)) {
      entries_[i].refusal = fault_at_border(entries_[i].node, members);
      if (!entries_[i].refusal.empty()) {
        members.erase(i);
      }
    }
    return members.size() == count;
  }

  Region region_of(const Members& members) const {
    Region region;
    std::set<std::string> seen;
    for (const std::size_t i : members) {
      region.nodes.push_back(entries_[i].node);
      for (const Ort::ConstValueInfo& value : values_read(entries_[i].node)) {
        if (enters(value, members) && seen.insert(value.GetName()).second) {
          (value.IsConstantInitializer() ? region.weights : region.inputs).push_back(value);
        }
      }
      for (const Ort::ConstValueInfo& value : values_made(entries_[i].node)) {
        if (leaves(value, members)) {
          region.outputs.push_back(value);
        }
      }
    }
    return region;
  }

  std::optional<Part> part_from_file(const Region& region) const {
    try {
      if (std::optional<Source> source = Source::from_file(graph_, region)) {
        const Model model = source->import(settings_);
        return Part{region.nodes, std::make_shared<const Source>(std::move(*source)), model};
      }
      return std::nullopt;
    } catch (const InputError&) {  // ONNX Runtime may have rewritten what is at fault.
      return std::nullopt;
    }
  }

  /// Or else refuses something, and returns false.
  bool add_part(const Members& members, std::vector<Part>& parts) {
    if (const auto known = accepted_.find(members); known != accepted_.end()) {
      parts.push_back(known->second);
      return true;
    }
    try {
      const Region region = region_of(members);
      std::optional<Part> part = part_from_file(region);
      if (!part) {
        const auto source = std::make_shared<const Source>(graph_, region);
        part = Part{region.nodes, source, source->import(settings_)};
      }
      if (!part->model.imported().module->warnings.empty()) {  // Of branches that would fail.
        throw InputError("{}", *part->model.imported().module->warnings.begin());
      }
      parts.push_back(accepted_.emplace(members, *part).first->second);
      return true;
    } catch (const InputError& error) {
      blame(members, error.what());
      return false;
    }
  }

  /// Refuses the node that the complaint is about. Each try costs an import, so after a few it
  /// refuses all of that operator, and at last the whole region.
  void blame(const Members& members, const std::string& complaint) {
    constexpr int kSingleTries = 8;
    constexpr int kMostTries = 64;
    const auto culprit = std::ranges::find_if(members, [&](std::size_t i) {
      const std::string label = label_of(entries_[i].node);
      return complaint.starts_with(label + ":") ||
             complaint.find(label + " will fail") != std::string::npos;
    });
    ++tries_;
    for (const std::size_t i : members) {
      if (culprit == members.end() || tries_ > kMostTries || i == *culprit ||
          (tries_ > kSingleTries &&
           entries_[i].node.GetOperatorType() == entries_[*culprit].node.GetOperatorType())) {
        entries_[i].refusal = complaint.substr(0, complaint.find('\n'));
      }
    }
  }

  const Ort::ConstGraph& graph_;
  const ModelSettings& settings_;
  std::vector<Entry> entries_;
  std::map<std::string, std::size_t> makers_;
  std::multimap<std::string, std::size_t> readers_;
  std::map<Members, Part> accepted_;
  int tries_ = 0;
};

}  // namespace

std::vector<Part> parts_of(const Ort::ConstGraph& graph, const Options& options, const Log& log) {
  // Inner graphs are offered first. One that is split could no longer go in with its node.
  if (const Ort::ConstNode parent = graph.GetParentNode();
      parent != nullptr && refusal_of(parent, options.replaced).empty()) {
    return {};
  }
  Splitter splitter(graph, options);
  std::vector<Part> parts = splitter.split();
  splitter.report(log);
  return parts;
}

}  // namespace tunefarm::provider
