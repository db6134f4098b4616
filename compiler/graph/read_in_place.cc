#include <algorithm>

#include "compiler/graph/rewrites.h"
#include "compiler/ir/affine.h"
#include "compiler/ir/contraction.h"

namespace tunefarm {
namespace {

/// A factor of a product, as a read of one of the program's inputs.
struct Origin {
  Expr access;
  std::vector<Expr> scales = {};
};

bool is_shared_index(const Expr& index) {
  return index.op() == Op::div && index[0].op() == Op::variable && index[1].constant();
}

class Tracer {
 public:
  explicit Tracer(const Task& program) : program_(program), readers_(readers_of(program)) {
    for (const Stage& stage : program.stages) {
      stages_.emplace(stage.name, &stage);
    }
  }

  /// Nothing unless that spares a pass over the input which folding views would not.
  std::optional<Origin> trace(const Stage& product, const Expr& factor) const {
    Origin origin{factor};
    while (origin.access.op() == Op::read && stages_.contains(origin.access.name())) {
      const Stage& source = *stages_.at(origin.access.name());
      if (source.reduces() || readers_.at(source.name).size() > 1) {
        return std::nullopt;
      }
      const bool scales = source.body.op() == Op::mul && is_float(source.body.type()) &&
                          !uses_any(source.body[1], source.axes);
      origin.access =
          simplify(source.at(origin.access.operands()), ranges_of(program_.sizes, product));
      if (scales) {
        origin.scales.push_back(origin.access[1]);
        origin.access = Expr(origin.access[0]);
      }
    }
    const std::vector<Expr>& indices = origin.access.operands();
    const auto input = std::ranges::find(program_.inputs, origin.access.name(), &Input::name);
    if (origin.access.op() != Op::read || input->constant ||
        !std::ranges::all_of(indices, [](const Expr& index) {
          return index.operands().empty() || is_shared_index(index);
        })) {
      return std::nullopt;
    }
    return !origin.scales.empty() || std::ranges::any_of(indices, is_shared_index)
               ? std::optional(origin)
               : std::nullopt;
  }

 private:
  const Task& program_;
  std::map<std::string, std::vector<std::string>> readers_;
  std::map<std::string, const Stage*> stages_;
};

}  // namespace

Task read_in_place(Task program) {
  const Tracer tracer(program);
  std::vector<Stage> stages;
  for (const Stage& stage : program.stages) {
    const std::optional<Origin> origin =
        sums_products(stage) ? tracer.trace(stage, stage.body[1]) : std::nullopt;
    Stage& product = stages.emplace_back(stage);
    if (!origin) {
      continue;
    }
    product.body = stage.body[0] * origin->access;
    if (!origin->scales.empty()) {
      product.name += "_unscaled";
      Stage scaled{stage.name, stage.axes,
                   read(product.name, product.body.type(), variables_of(stage.axes))};
      for (const Expr& scale : origin->scales) {
        scaled.body = scaled.body * scale;
      }
      stages.push_back(std::move(scaled));
    }
  }
  program.stages = std::move(stages);
  return remove_unused(std::move(program));
}

}  // namespace tunefarm
