// Einstein summation, as a chain of products of two tensors each.

#include <algorithm>
#include <cctype>
#include <ranges>

#include "compiler/onnx/operators.h"
#include "support/basics.h"
#include "support/text.h"

namespace tunefarm::importer {
namespace {

/// A letter, or a negative number for an axis of the ellipsis, counted from its end.
using Labels = std::vector<int>;

struct Term {
  Operand operand;
  Labels labels;
};

/// `hidden` is how many axes an ellipsis stands for.
Labels parse_labels(std::string_view text, std::int64_t hidden) {
  Labels labels;
  for (bool dotted = false; !text.empty();) {
    if (text.starts_with("...") && !std::exchange(dotted, true)) {
      for (auto label = static_cast<int>(-hidden); label < 0; ++label) {
        labels.push_back(label);
      }
      text.remove_prefix(3);
    } else if (std::isalpha(static_cast<unsigned char>(text[0])) != 0) {
      labels.push_back(text[0]);
      text.remove_prefix(1);
    } else {
      throw InputError("its equation has a stray '{}'", printable(text.substr(0, 1)));
    }
  }
  return labels;
}

class Einsum {
 public:
  explicit Einsum(const Node& node) : node_(node), equation_(node.text("equation")) {
    std::erase(equation_, ' ');
    const std::size_t arrow = equation_.find("->");
    const std::string inputs = equation_.substr(0, arrow) + ",";
    if (std::cmp_not_equal(std::ranges::count(inputs, ','), node.input_count())) {
      throw InputError("its equation '{}' does not have one term for each of its {} inputs",
                       printable(equation_), node.input_count());
    }
    for (std::size_t at = 0; at < inputs.size(); at = inputs.find(',', at) + 1) {
      add_term(inputs.substr(at, inputs.find(',', at) - at));
    }
    if (arrow != std::string::npos) {
      const std::int64_t hidden = extents_.empty() ? 0 : -extents_.begin()->first;
      result_ = parse_labels(equation_.substr(arrow + 2), std::max<std::int64_t>(hidden, 0));
    }
    for (const auto& [label, count] : uses_) {
      if (arrow == std::string::npos && (label < 0 || count == 1)) {
        result_.push_back(label);
      }
    }
    for (const int label : result_) {
      if (!extents_.contains(label) || std::ranges::count(result_, label) > 1) {
        throw InputError(
            "the result of '{}' must have each letter once, and only those of its inputs",
            printable(equation_));
      }
    }
  }

  Operand contract() const {
    Term total = terms_[0];
    for (std::size_t next = 1; next + 1 < terms_.size(); ++next) {
      const std::vector<Term> pair{total, terms_[next]};
      Labels kept = labels_of(pair);
      const Labels later = labels_of({terms_.begin() + static_cast<int>(next) + 1, terms_.end()});
      std::erase_if(
          kept, [&](int label) { return !contains(result_, label) && !contains(later, label); });
      total = {product(pair, kept), kept};
    }
    return product(terms_.size() == 1 ? std::vector{total} : std::vector{total, terms_.back()},
                   result_);
  }

 private:
  void add_term(const std::string& text) {
    const std::size_t index = terms_.size();
    const Operand& x = node_.input_like(index);
    const std::int64_t hidden = x.rank() - std::ssize(parse_labels(text, 0));
    const Labels labels = parse_labels(text, std::max<std::int64_t>(hidden, 0));
    if (labels.size() != x.shape.size()) {
      throw InputError("the term '{}' needs a letter for each axis, but {}", printable(text),
                       node_.describe(index));
    }
    for (std::size_t axis = 0; axis < labels.size(); ++axis) {
      Expr& extent = extents_.try_emplace(labels[axis], 1).first->second;
      extent = extent == 1 ? x.shape[axis] : extent;
      if (x.shape[axis] != 1 && !node_.fit_axis(index, axis, extent)) {
        throw InputError("in '{}', axis {} of {} must have the size {}, but {}",
                         printable(equation_), axis, node_.name(index),
                         node_.builder().text(extent), node_.describe(index));
      }
      ++uses_[labels[axis]];
    }
    terms_.push_back({x, labels});
  }

  static Labels labels_of(const std::vector<Term>& terms) {
    Labels all;
    for (const Term& term : terms) {
      std::ranges::copy_if(term.labels, std::back_inserter(all),
                           [&](int label) { return !contains(all, label); });
    }
    return all;
  }

  Operand product(const std::vector<Term>& factors, const Labels& kept) const {
    Shape shape;
    for (const int label : kept) {
      shape.push_back(extents_.at(label));
    }
    Stage stage{"einsum", axes_for(shape), {}};
    std::map<int, Expr> indices;
    for (std::size_t axis = 0; axis < kept.size(); ++axis) {
      indices.emplace(kept[axis], variable(stage.axes[axis].name));
    }
    for (const int label : labels_of(factors)) {
      const std::string name = fmt::format("k{}", stage.reduction_axes.size());
      if (indices.emplace(label, variable(name)).second) {
        stage.reduction_axes.push_back({name, extents_.at(label)});
      }
    }
    for (const Term& factor : factors) {
      Point point;
      for (const int label : factor.labels) {
        point.push_back(indices.at(label));
      }
      const Expr value = factor.operand.broadcast_at(point);
      stage.body = &factor == factors.data() ? value : stage.body * value;
    }
    return node_.define(stage);
  }

  const Node& node_;
  std::string equation_;
  std::vector<Term> terms_;
  std::map<int, Expr> extents_;
  std::map<int, int> uses_;
  Labels result_;
};

Outputs einsum(const Node& node) {
  return Einsum(node).contract();
}

}  // namespace

Operators einsum_operators() {
  constexpr std::size_t kMostInputs = 64;
  return {{"Einsum", {einsum, 12, kMostInputs, Takes::numbers, "equation"}}};
}

}  // namespace tunefarm::importer
