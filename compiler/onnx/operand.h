#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "compiler/ir/task.h"

namespace tunefarm::importer {

/// Extents in normal form, so that equal ones compare equal. None is ever negative.
using Shape = std::vector<Expr>;
using Point = std::vector<Expr>;
using Integers = std::vector<std::int64_t>;

struct Narrow;
struct Sequence;

/// One of the model's tensors, as the program knows it.
struct Operand {
  std::string tensor;  ///< Its name in the program. One that is always empty has none.
  Type type = Type::float32;
  Shape shape = {};

  /// The first of the model's inputs whose values it depends on. Without one, it follows from
  /// weights and shapes alone.
  std::optional<std::string> varies_with = {};

  /// If it has one element, which is known already and is so plain that a farm may see it.
  std::optional<Expr> only_value = {};

  std::string origin = {};  ///< "comes from MatMul 'v_proj'", for messages.

  /// The model says that it is of this half, but it is float32, which keeps what the half would
  /// round or overflow.
  std::optional<Type> stands_for = {};

  /// The model says that it is of this type, whose values it holds in a wider one.
  const Narrow* narrow = nullptr;

  std::shared_ptr<const Sequence> sequence = {};  ///< If it is no tensor, but that.

  Type declared_type() const { return stands_for.value_or(type); }
  std::int64_t rank() const { return std::ssize(shape); }
  bool is_empty() const { return tensor.empty(); }

  /// The element at `indices`.
  Expr at(Point indices) const;

  /// Likewise, for a point of a larger tensor that this one is broadcast to.
  Expr broadcast_at(const Point& point) const;
};

struct Outputs : std::vector<Operand> {
  using vector::vector;
  Outputs(Operand only) { push_back(std::move(only)); }  // NOLINT(google-explicit-constructor)
};

/// A list of tensors, which only the import knows as one.
struct Sequence {
  bool continues = false;  ///< It starts with what the earlier rounds of a loop have left.
  Outputs items = {};

  /// Any number more, one for each step along the first axis. If they are `joined`, that axis is
  /// their own, and nothing tells where each ends.
  std::optional<Operand> pile = {};
  bool is_joined = false;
};

/// Axes for `shape`, named by its rank alone so that equal stages get equal texts.
std::vector<Axis> axes_for(const Shape& shape);

/// The shape that both broadcast to, if there is one for every value of the sizes.
std::optional<Shape> broadcast_shapes(const Shape& a, const Shape& b);

/// The axes of `items` from `first` up to `last`.
std::vector<Expr> part(const std::vector<Expr>& items, std::int64_t first, std::int64_t last);

/// `items` with the one at `axis` replaced.
std::vector<Expr> with_axis(std::vector<Expr> items, std::size_t axis, Expr item);

std::vector<Expr> joined(std::vector<Expr> front, const std::vector<Expr>& back);

/// `first`, `first + 1` and so on, up to `last`.
Integers axes_between(std::int64_t first, std::int64_t last);

}  // namespace tunefarm::importer
