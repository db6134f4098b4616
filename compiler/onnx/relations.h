#pragma once

#include "compiler/onnx/size_table.h"

namespace tunefarm::importer {

/// Thrown once Relations knows more. The import then starts again, so that all of the module is in
/// the terms that hold in the end.
struct Learned {};

/// What imports of a model find out about the open axes of its inputs: which follow from others,
/// and which values the rest can have.
class Relations {
 public:
  struct Axis {
    std::string name;
    Range range;  ///< It has both ends, and each `step`th value between.
    std::optional<Range> usual = {};
    bool is_guessed = false;  ///< Those are not the user's.
    std::int64_t step = 1;
    std::optional<Expr> tie = {};  ///< A formula of other axes' `value`s.
    bool needs_low = false;        ///< The model has raised its lower end.
  };

  static Expr value(std::size_t axis);

  /// Adds a size to `sizes` for each axis that needs one, and returns the extents of all.
  Shape declare(SizeTable& sizes);

  /// Each throws Learned if it can make that hold, by giving up only sizes that the model cannot
  /// take, and InputError if the user asked for those.
  void make_zero(const Expr& gap, const SizeTable& sizes);
  void make_natural(const Expr& gap, const SizeTable& sizes);

  /// The same, by tying only axes that have one name.
  void tie_namesakes(const Expr& gap, SizeTable& sizes);

  /// Throws Learned if `extent` is a size that can now be 0 too.
  void allow_empty(const Expr& extent);

  std::vector<Axis> axes;
  std::map<std::size_t, std::size_t> caches;  ///< The output that continues each past.

 private:
  using Test = bool (*)(Range gap);

  /// The sizes in `expr`, unless one is no axis's.
  std::vector<std::string> sizes_of(const Expr& expr) const;
  Expr in_values(const Expr& expr) const;
  void narrow(const std::string& size, const Expr& gap, Test may_hold, const SizeTable& sizes);
  void tie(std::size_t axis, const Expr& extent);

  std::map<std::string, std::size_t> owners_;  ///< The axis of each size, in the import at hand.
};

/// The values of `size`, within `range`, at which `gap` passes `may_hold`, if they are evenly
/// spaced.
struct Solutions {
  Range range;
  std::int64_t step = 1;
};
std::optional<Solutions> solve(const Expr& gap, const std::string& size, Range range,
                               bool (*may_hold)(Range gap));

inline bool may_be_zero(Range gap) {
  return gap.low <= 0 && gap.high >= 0;
}

inline bool may_be_natural(Range gap) {
  return gap.high >= 0;
}

}  // namespace tunefarm::importer
