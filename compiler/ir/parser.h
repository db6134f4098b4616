#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "compiler/ir/task.h"
#include "compiler/ir/tokens.h"

namespace tunefarm {

/// Where things stand in a task's text, for complaints that come after it is read.
struct Places {
  std::map<std::string, Position> definitions;
  std::map<std::pair<std::string, Expr>, Position> reads;  ///< By stage.
  Position requirement;
};

/// Reads the definitions that tasks and intrinsics are made of, and knows the names that they gave.
class Parser {
 public:
  explicit Parser(Tokens& tokens) : tokens_(tokens) {}

  /// Dots are kept for the names of loops.
  std::string plain_name();

  /// What follows a tensor's name: `: float32[m, 64]`.
  Tensor tensor(std::string name);
  /// What follows a stage's name: `[i < m] = sum(k < 64) x[i, k]`.
  Stage stage(const std::string& name);
  /// `i < m`. It stays defined.
  Axis axis();
  /// Up to and including the `close` that ends their list.
  std::vector<Expr> expressions(std::string_view close);
  /// One without symbolic sizes comes as a number.
  Expr extent();

  void define(const std::string& variable) { variables_.insert(variable); }
  void define(const std::string& name, std::int64_t value);

  Places places;

 private:
  template <typename Item>
  void list(std::string_view close, Item item);
  template <typename Make>
  Expr checked(Position position, Make make);

  Expr expression(int least_precedence = 1);
  Expr operand();
  Expr named_operand();
  Expr number(std::string text);
  /// After `float64(`, a lone number keeps all its digits.
  std::optional<Expr> float64_literal();

  Tokens& tokens_;
  std::map<std::string, Tensor> tensors_;
  std::set<std::string> variables_;
  std::map<std::string, std::int64_t> numbers_;
  std::string stage_;
  bool used_number_ = false;
  int depth_ = 0;
};

/// These read one section. The task is valid, but has no intrinsics yet.
Task read_task(Tokens& tokens, Places& places);
std::shared_ptr<const Intrinsic> read_intrinsic(Tokens& tokens);

}  // namespace tunefarm
