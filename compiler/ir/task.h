#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "compiler/ir/expr.h"
#include "compiler/ir/range.h"
#include "support/error.h"

namespace tunefarm {

inline constexpr std::size_t kMaxRank = 12;

/// Of a model's tensor at the usual sizes, and at any. Open sizes are narrowed until they just meet
/// the second.
inline constexpr std::int64_t kMaxElements = std::int64_t{1} << 34;
inline constexpr std::int64_t kMaxOpenElements = std::int64_t{1} << 46;

/// Of the padded and transformed copies that rules and schedules make. An int64 holds their bytes.
inline constexpr std::int64_t kMaxStoredElements = kMaxOpenElements << 10;

/// A symbolic size, known only at run time.
struct Size {
  std::string name;
  Range range;

  /// The part of the range that is planned for, timed and checked, if that is not all of it.
  std::optional<Range> usual = {};

  Range mostly() const { return usual.value_or(range); }

  /// Itself within `part` of its range.
  Size within(Range part) const;
};

/// Runs from 0 up to its extent: an expression of sizes that is always at least 1.
struct Axis {
  std::string name;
  Expr extent;
};

/// A dense row-major tensor.
struct Tensor {
  std::string name;
  Type type = Type::float32;
  std::vector<Expr> shape = {};
};

struct Input : Tensor {
  bool constant = false;  ///< Never changes between runs, so it may be packed ahead of them.
};

/// Defines a tensor: at each point of `axes`, the value of `body`, combined with `reducer` over
/// `reduction_axes` in any order.
struct Stage {
  std::string name;
  std::vector<Axis> axes;
  Expr body;
  std::vector<Axis> reduction_axes = {};
  Op reducer = Op::add;  ///< add, mul, min or max.
  /// Of a product in a model: a GPU rounds its factors to this, since the model has them so.
  Type precision = Type::float32;

  bool reduces() const { return !reduction_axes.empty(); }
  Tensor tensor() const;

  /// The parallel axes, then the reduction axes.
  std::vector<Axis> all_axes() const;

  /// The body with `indices` in place of the parallel axes.
  Expr at(const std::vector<Expr>& indices) const;
};

struct Intrinsic;
using Intrinsics = std::vector<std::shared_ptr<const Intrinsic>>;

/// A pure function from input tensors to output tensors. Stages read inputs and earlier stages.
struct Task {
  std::vector<Size> sizes;
  std::vector<Input> inputs;
  std::vector<Stage> stages;
  std::vector<std::string> outputs;  ///< Names of stages.
  /// The declared ones that its schedules may use, by name. They are part of its text and so of its
  /// key: only someone who has the same declarations can find a winner that uses them.
  Intrinsics intrinsics = {};
  std::string required = {};  ///< An intrinsic that the default and the search must use.
  bool forbids_winograd = false;
  Type precision = Type::float32;  ///< Of a model: what the factors of its products round to.
  bool allows_empty = false;  ///< Of a model: an extent may be 0 at some sizes, as no task's is.
  std::string stepping = {};  ///< Of a model: a size that is mostly 1, as a decoder's tokens are.
};

/// What is wrong with the definition of one size, input or stage.
class DefinitionError : public InputError {
 public:
  DefinitionError(std::string defined, const InputError& error)
      : InputError(error), name(std::move(defined)) {}

  std::string name;
};

/// Throws InputError unless names are unique and defined, and types, ranks and extents fit.
/// `most` limits a tensor's elements at the usual sizes.
void validate(const Task& task, std::int64_t most = kMaxElements);

std::vector<Expr> extents_of(const std::vector<Axis>& axes);
std::vector<Expr> variables_of(const std::vector<Axis>& axes);
bool uses_any(const Expr& expr, const std::vector<Axis>& axes);

/// The axes `i0`, `i1` and so on.
std::vector<Axis> numbered_axes(const std::vector<Expr>& shape);

/// The value that `reducer` leaves any other unchanged with.
Expr identity_of(Op reducer, Type type);

Ranges ranges_of(const std::vector<Size>& sizes);
Ranges usual_ranges(const std::vector<Size>& sizes);

/// The ranges of the sizes and of the stage's axes, wherever its body is evaluated.
Ranges ranges_of(const std::vector<Size>& sizes, const Stage& stage);

const Stage* find_stage(const Task& task, const std::string& name);
std::optional<Tensor> find_tensor(const Task& task, const std::string& name);

/// The tensors that `stage` reads, each once, from left to right.
std::vector<std::string> sources_of(const Stage& stage);

/// For each tensor that is read, the stages that read it, in order.
std::map<std::string, std::vector<std::string>> readers_of(const Task& task);

/// The constant inputs, and the stages that depend on nothing else, not even on a size.
std::set<std::string> constants_of(const Task& task);

/// The sizes that `expr` uses.
std::vector<Size> sizes_in(const Expr& expr, const std::vector<Size>& sizes);

/// Whether `stage` has the shape of `source` and reads it only at the point that it defines.
bool reads_pointwise(const Stage& stage, const Stage& source);

/// Whether the stage only copies or pads: it does no arithmetic on the values that it reads.
bool moves_data(const Stage& stage);

bool uses_type(const Task& task, Type type);

/// The number of elements in `shape`, or of points in `axes`, with every size at its largest.
std::int64_t most_elements(const std::vector<Expr>& shape, const Ranges& sizes);
std::int64_t most_points(const std::vector<Axis>& axes, const Ranges& sizes);
std::int64_t most_bytes(const Tensor& tensor, const Ranges& sizes);

/// Its bytes, as a formula of the sizes.
Expr bytes_of(const Tensor& tensor);

/// The floating-point operations in one run at the largest usual sizes. A multiply-add is two, and
/// that of a sum of integer products counts as well.
double flops_of(const Task& task);

}  // namespace tunefarm
