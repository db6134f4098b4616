#include <algorithm>

#include "compiler/graph/rewrites.h"
#include "compiler/ir/contraction.h"
#include "support/basics.h"

namespace tunefarm {
namespace {

class ScaleFolder {
 public:
  explicit ScaleFolder(const Task& program)
      : program_(program), constants_(constants_of(program)), readers_(readers_of(program)) {
    for (const Input& input : program.inputs) {
      shapes_.emplace(input.name, input.shape);
    }
    for (const Stage& stage : program.stages) {
      stages_.emplace(stage.name, &stage);
      shapes_.emplace(stage.name, stage.tensor().shape);
    }
  }

  /// The stages that take the place of `stage`, which is the last of them. The product is copied,
  /// because its new weights may depend on stages that came after it.
  std::vector<Stage> fold(const Stage& stage) const {
    const std::optional<Match> found = match(stage);
    if (!found) {
      return {stage};
    }
    const auto& [product, weights, bias, axis] = *found;
    const std::string serial = stage.name.substr(stage.name.rfind('_') + 1);
    const Axis& channel = stage.axes[axis];
    const Expr scale = stage.body[0][1];
    const Expr shift = stage.body[1];

    const Expr weight = product->body[weights];
    Stage scaled{"scaled_" + serial + "w", {}, {}};
    for (std::size_t i = 0; i < weight.operands().size(); ++i) {
      scaled.axes.push_back({"i" + std::to_string(i), shapes_.at(weight.name())[i]});
    }
    const auto along = std::ranges::find(weight.operands(), variable(product->axes[axis].name));
    const Expr its_channel = variable(scaled.axes[along - weight.operands().begin()].name);
    scaled.body =
        weight.with(variables_of(scaled.axes)) * substitute(scale, {{channel.name, its_channel}});

    Stage folded = *product;
    folded.name += "f";
    folded.body = product->body[1 - weights] * read(scaled.name, weight.type(), weight.operands());

    const Stage offset{"shifted_" + serial + "b", {channel}, bias ? *bias * scale + shift : shift};
    Stage result{stage.name, stage.axes,
                 read(folded.name, weight.type(), variables_of(stage.axes)) +
                     read(offset.name, weight.type(), {variable(channel.name)})};
    return {scaled, offset, folded, result};
  }

 private:
  struct Match {
    const Stage* product;
    std::size_t weights;  ///< Which operand of the product.
    std::optional<Expr> bias;
    std::size_t axis;
  };

  /// The stage behind `access`, if `reader` alone reads it, and point by point.
  const Stage* private_source(const Stage& reader, const Expr& access) const {
    const auto found = access.op() == Op::read ? stages_.find(access.name()) : stages_.end();
    const bool is_private = found != stages_.end() && readers_.at(access.name()).size() == 1 &&
                            !contains(program_.outputs, access.name()) &&
                            reads_pointwise(reader, *found->second);
    return is_private ? found->second : nullptr;
  }

  bool is_constant_vector(const Expr& expr, const Expr& index) const {
    return expr.op() == Op::read && constants_.contains(expr.name()) &&
           expr.operands() == std::vector{index};
  }

  std::optional<Match> match(const Stage& stage) const {
    const Expr& body = stage.body;
    if (body.op() != Op::add || body[0].op() != Op::mul || body[1].operands().size() != 1) {
      return std::nullopt;
    }
    const std::vector<Expr> point = variables_of(stage.axes);
    const Expr channel = body[1][0];
    const Stage* source = private_source(stage, body[0][0]);
    if (source == nullptr || !contains(point, channel) || !is_constant_vector(body[1], channel) ||
        !is_constant_vector(body[0][1], channel)) {
      return std::nullopt;
    }
    Match found{
        source, 0, {}, static_cast<std::size_t>(std::ranges::find(point, channel) - point.begin())};
    if (!source->reduces() && source->body.op() == Op::add) {
      found.product = private_source(*source, source->body[0]);
      found.bias = source->at(point)[1];
      if (found.product == nullptr || !is_constant_vector(*found.bias, channel)) {
        return std::nullopt;
      }
    }
    const Stage& product = *found.product;
    if (!sums_products(product)) {
      return std::nullopt;
    }
    for (found.weights = 0; found.weights < 2; ++found.weights) {
      const Expr& operand = product.body[found.weights];
      if (operand.op() == Op::read && constants_.contains(operand.name()) &&
          contains(operand.operands(), variable(product.axes[found.axis].name))) {
        return found;
      }
    }
    return std::nullopt;
  }

  const Task& program_;
  std::set<std::string> constants_;
  std::map<std::string, std::vector<std::string>> readers_;
  std::map<std::string, const Stage*> stages_;
  std::map<std::string, std::vector<Expr>> shapes_;
};

}  // namespace

Task fold_scales(Task program) {
  const ScaleFolder folder(program);
  std::vector<Stage> stages;
  for (const Stage& stage : program.stages) {
    std::ranges::move(folder.fold(stage), std::back_inserter(stages));
  }
  program.stages = std::move(stages);
  return remove_unused(std::move(program));
}

}  // namespace tunefarm
