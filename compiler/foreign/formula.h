#pragma once

#include "compiler/foreign/operations.h"

namespace tunefarm::foreign {

/// A bit for each name that a formula may use.
using Names = std::uint64_t;
inline constexpr std::size_t kMostNames = 64;

/// An expression in a small part of Python, which docs/kernels.md lists. It can compute, within a
/// bound on its work, and nothing else. Thread-safe, and cheap to copy.
class Formula {
 public:
  struct Node {
    enum class Kind {
      literal,
      variable,  ///< One of the names, or beyond those, of a comprehension.
      operation,
      conjunction,    ///< `and`.
      disjunction,    ///< `or`.
      conditional,    ///< The condition, and both values.
      table,          ///< `{key: value, ...}[subject]`: the subject, and then keys and values.
      comprehension,  ///< The list that `slot` goes through, and a list to add for each item.
    };

    Kind kind = Kind::literal;
    std::vector<std::shared_ptr<const Node>> operands = {};
    Datum literal = {};
    std::size_t slot = 0;
    const Operation* operation = nullptr;
    Names reads = 0;
    int depth = 0;
  };

  Formula() : Formula("0", {}) {}

  /// Throws InputError, which quotes it.
  Formula(std::string text, const std::vector<std::string>& names);

  const std::string& text() const { return *text_; }
  Names reads() const { return root_->reads; }

  /// `values` has one for each name. Throws InputError, which quotes it.
  Datum evaluate(std::span<const Datum> values) const;

  /// False only if it is false, or divides by zero, wherever the names that are not `known` lie in
  /// their `spans`. It adds the work that it took to `steps`.
  bool may_hold(std::span<const Datum> values, Names known, std::span<const Span> spans,
                std::int64_t& steps) const;

  /// Its start, in quotes.
  std::string quoted() const;

 private:
  std::shared_ptr<const std::string> text_;
  std::shared_ptr<const Node> root_;
};

/// Throws InputError.
std::shared_ptr<const Formula::Node> parse_formula(std::string_view text,
                                                   const std::vector<std::string>& names);

/// Whether it could name a variable, in Python and in C.
bool is_identifier(std::string_view text);

}  // namespace tunefarm::foreign
