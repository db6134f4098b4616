#include <map>

#include "compiler/schedule/lower.h"

namespace tunefarm {
namespace {

struct Layout {
  std::vector<Expr> shape;
  std::vector<Expr> origin;
};

using Layouts = std::map<std::string, Layout>;

Expr flat_index(const Layout& layout, std::vector<Expr> indices) {
  for (std::size_t axis = 0; axis < layout.origin.size(); ++axis) {
    indices[axis] = indices[axis] - layout.origin[axis];
  }
  return row_major(indices, layout.shape);
}

void flatten_block(Block& block, Layouts& layouts) {
  const auto flatten_read = [&](const Expr& access) {
    return access.with({flat_index(layouts.at(access.name()), access.operands())});
  };
  for (Statement& statement : block) {
    change_exprs(statement, [&](const Expr& expr) { return replace_reads(expr, flatten_read); });
    if (auto* store = std::get_if<Store>(&statement)) {
      store->indices = {flat_index(layouts.at(store->buffer), store->indices)};
    } else if (auto* allocation = std::get_if<Allocate>(&statement)) {
      layouts[allocation->buffer.name] = {allocation->buffer.shape,
                                          std::exchange(allocation->origin, {})};
    }
    for (Block* inner : blocks_in(statement)) {
      flatten_block(*inner, layouts);
    }
  }
}

}  // namespace

void flatten(Kernel& kernel) {
  Layouts layouts;
  for (const Tensor& buffer : kernel.buffers) {
    layouts[buffer.name] = {buffer.shape, {}};
  }
  flatten_block(kernel.prepare, layouts);
  flatten_block(kernel.run, layouts);
}

}  // namespace tunefarm
