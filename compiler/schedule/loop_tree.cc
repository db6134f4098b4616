#include "compiler/schedule/loop_tree.h"

#include <algorithm>

#include "compiler/ir/affine.h"

namespace tunefarm {

LoopTree::LoopTree(const Nest& nest, Bindings extents, Ranges ranges)
    : nest_(&nest), extents_(std::move(extents)), ranges_(std::move(ranges)) {}

const Split* LoopTree::split_of(const std::string& node) const {
  const auto found = std::ranges::find(nest_->splits, node, &Split::loop);
  return found == nest_->splits.end() ? nullptr : &*found;
}

const Fuse* LoopTree::fuse_of(const std::string& node) const {
  const auto found = std::ranges::find_if(
      nest_->fuses, [&](const Fuse& fuse) { return fuse.outer == node || fuse.inner == node; });
  return found == nest_->fuses.end() ? nullptr : &*found;
}

Expr LoopTree::value(const std::string& node) const {
  if (const auto pinned = values_.find(node); pinned != values_.end()) {
    return pinned->second;
  }
  if (const auto start = starts_.find(node); start != starts_.end()) {
    return start->second + value(inner_of(node));
  }
  if (const Split* split = split_of(node)) {
    return value(outer_of(node)) * split->factor + value(inner_of(node));
  }
  const Fuse* fuse = fuse_of(node);
  ensure(fuse != nullptr, "a loop is opened before its value is used");
  if (extent(fuse->outer) == 1) {  // A remainder would hide that the steps follow each other.
    return fuse->outer == node ? 0 : value(fuse->name);
  }
  return binary(fuse->outer == node ? Op::div : Op::mod, value(fuse->name), extent(fuse->inner));
}

Expr LoopTree::extent(const std::string& node) const {
  const auto pinned = extents_.find(node);
  return simplify(pinned != extents_.end() ? pinned->second : derive_extent(node), ranges_);
}

Expr LoopTree::derive_extent(const std::string& node) const {
  if (const auto fuse = std::ranges::find(nest_->fuses, node, &Fuse::name);
      fuse != nest_->fuses.end()) {
    return extent(fuse->outer) * extent(fuse->inner);
  }
  const Split* split = split_of(node.substr(0, node.rfind('.')));
  ensure(split != nullptr, "a node is an axis, or comes from a split or a fuse");
  Expr whole = extent(split->loop);
  if (node == outer_of(split->loop)) {
    return (whole + (split->factor - 1)) / split->factor;
  }
  if (split->tail != Tail::pad && range_of(whole, ranges_).high <= split->factor) {
    return whole;
  }
  if (has_tail(*split) && in_order(*split)) {
    return minimum(split->factor, whole - value(outer_of(split->loop)) * split->factor);
  }
  return split->factor;
}

std::int64_t LoopTree::most(const std::string& node) const {
  if (const auto pinned = extents_.find(node); pinned != extents_.end()) {
    return range_of(extent(node), ranges_).high;
  }
  if (const auto fuse = std::ranges::find(nest_->fuses, node, &Fuse::name);
      fuse != nest_->fuses.end()) {
    return (Range{1, most(fuse->outer)} * Range{1, most(fuse->inner)}).high;
  }
  const Split& split = *split_of(node.substr(0, node.rfind('.')));
  const std::int64_t whole = most(split.loop);
  if (node == outer_of(split.loop)) {
    return (whole - 1) / split.factor + 1;
  }
  return split.tail == Tail::pad ? split.factor : std::min(whole, split.factor);
}

std::size_t LoopTree::first_loop(const std::string& node) const {
  if (split_of(node) != nullptr) {
    return std::min(first_loop(outer_of(node)), first_loop(inner_of(node)));
  }
  const Fuse* fuse = fuse_of(node);
  return fuse != nullptr ? first_loop(fuse->name) : nest_->position(node);
}

std::size_t LoopTree::last_loop(const std::string& node) const {
  if (split_of(node) != nullptr) {
    return std::max(last_loop(outer_of(node)), last_loop(inner_of(node)));
  }
  const Fuse* fuse = fuse_of(node);
  return fuse != nullptr ? last_loop(fuse->name) : nest_->position(node);
}

bool LoopTree::has_tail(const Split& split) const {
  const Expr whole = extent(split.loop);
  return split.tail != Tail::pad && range_of(whole, ranges_).high > split.factor &&
         simplify(whole % split.factor, ranges_).constant() != 0;
}

bool LoopTree::in_order(const Split& split) const {
  return last_loop(outer_of(split.loop)) < first_loop(inner_of(split.loop));
}

void LoopTree::open(const std::string& node, const Expr& extent) {
  values_[node] = variable(node);
  ranges_[node] = {0, std::max<std::int64_t>(range_of(extent, ranges_).high, 1) - 1};
}

}  // namespace tunefarm
