#pragma once

#include <map>
#include <string>
#include <vector>

#include "compiler/ir/range.h"

namespace tunefarm::importer {

/// Whether it takes only the arithmetic on sizes that a library's runtime has.
bool is_formula(const Expr& expr);

/// The values of a formula of one size, at these values of that.
std::vector<std::int64_t> values_at(const Expr& formula, const std::vector<std::int64_t>& points);

/// Gives formulas that are equal at every size the same form, where algebra alone would not:
///
///   ((n + 1) / 2 + 1) / 2      ->   (n + 3) / 4
///   min(n, (n + 1) / 2 * 2)    ->   n
///   n + (7 - n % 7) % 7        ->   (n + 6) / 7 * 7
///
/// It tries the values of formulas that have one size. Of a range that is too long for that, it
/// tries the start and some stretches, and leaves a formula for each run to check.
class Extents {
 public:
  /// Both must outlive this. `zeros` gets the formulas to check, by their size.
  Extents(const Ranges& sizes, std::multimap<std::string, Expr>& zeros)
      : sizes_(sizes), zeros_(zeros) {}

  Expr canonical(const Expr& extent);

 private:
  Expr identify(const Expr& formula, const std::string& size);

  const Ranges& sizes_;
  std::multimap<std::string, Expr>& zeros_;
  std::map<Expr, Expr> known_;
  std::map<std::string, Expr> by_values_;      ///< Under a hash of the size's name and the values.
  std::int64_t fund_ = std::int64_t{1} << 28;  ///< Operations left, so that no model takes long.
};

}  // namespace tunefarm::importer
