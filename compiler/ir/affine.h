#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "compiler/ir/expr.h"
#include "compiler/ir/range.h"

namespace tunefarm {

/// The normal form of an index: a constant plus multiples of atoms. An atom is a variable, or a
/// quotient, remainder, product, minimum or maximum that cannot be taken further apart.
///
/// In this form a fuse and a split cancel, whichever comes first:
///
///   (64 * o + i) / 128 * 128 + (64 * o + i) % 128   ->   64 * o + i
///   (16 * o + i) / 16, where i < 16                 ->   o
///
/// Index arithmetic is assumed not to wrap.
struct Affine {
  std::int64_t constant = 0;
  std::map<Expr, std::int64_t> terms = {};  ///< Atom to its coefficient, which is never 0.
};

/// `index` must be a scalar int64 expression.
Affine affine_form(const Expr& index, const Ranges& ranges);

Expr to_expr(const Affine& form);

/// `dividend / divisor` as polynomials, if that leaves no remainder.
///
///   (768 * batch * seq) / (12 * seq)   ->   64 * batch
std::optional<Expr> exact_quotient(const Expr& dividend, const Expr& divisor, const Ranges& ranges);

/// How far `form` moves for each step of the variable `name`, if that is a constant.
std::optional<std::int64_t> stride_in(const Affine& form, const std::string& name);

/// The largest power of two, up to `most`, that is known to divide `index`.
std::int64_t alignment_of(const Expr& index, std::int64_t most);

/// `condition` for the first of the `lanes` steps of `name`, if it is an edge that never falls
/// among them, as in a join of tensors whose widths are multiples of the lanes.
std::optional<Expr> for_whole_vector(const Expr& condition, const std::string& name,
                                     std::int64_t lanes);

/// `expr` with its indices in normal form, and with the comparisons and selects resolved that
/// `ranges` decide. Floating-point arithmetic is left exactly as written.
Expr simplify(const Expr& expr, const Ranges& ranges);

}  // namespace tunefarm
