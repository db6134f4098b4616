#pragma once

#include <map>
#include <string>
#include <vector>

#include "compiler/ir/range.h"

namespace tunefarm::importer {

/// Gives formulas that are equal at every size the same form, where algebra alone would not:
///
///   ((n + 1) / 2 + 1) / 2      ->   (n + 3) / 4
///   min(n, (n + 1) / 2 * 2)    ->   n
///   n + (7 - n % 7) % 7        ->   (n + 6) / 7 * 7
///
/// A range is finite, so it tries every value. It does that for formulas of one size.
class Extents {
 public:
  /// `sizes` must outlive this.
  explicit Extents(const Ranges& sizes) : sizes_(sizes) {}

  Expr canonical(const Expr& extent);

 private:
  Expr identify(const Expr& formula, const std::string& size);

  const Ranges& sizes_;
  std::map<Expr, Expr> known_;
  std::map<std::string, Expr> by_values_;      ///< Under a hash of the size's name and the values.
  std::int64_t fund_ = std::int64_t{1} << 28;  ///< Operations left, so that no model takes long.
};

}  // namespace tunefarm::importer
