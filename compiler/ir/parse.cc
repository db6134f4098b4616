#include <charconv>

#include "compiler/ir/syntax.h"
#include "compiler/ir/text.h"
#include "compiler/ir/tokens.h"
#include "support/error.h"
#include "support/text.h"

namespace tunefarm {
namespace {

class TaskParser {
 public:
  explicit TaskParser(std::string_view text) : tokens_(text, "task", kTaskFormatVersion) {}

  Task parse() {
    while (tokens_.kind() != Tokens::Kind::text_end) {
      line();
      tokens_.end_line();
    }
    validate(task_);
    return std::move(task_);
  }

 private:
  void line() {
    const std::string word = plain_name();
    if (tokens_.accept("[")) {
      stage(word);
    } else if (word == "size") {
      size();
    } else if (word == "input" || word == "constant") {
      input(word == "constant");
    } else if (word == "output") {
      do {
        task_.outputs.push_back(plain_name());
      } while (tokens_.accept(","));
    } else {
      tokens_.expected("'[' after the name of a stage");
    }
  }

  /// Dots are kept for the names of loops.
  std::string plain_name() {
    if (tokens_.peek().find('.') != std::string_view::npos) {
      tokens_.expected("a name without dots");
    }
    return tokens_.name();
  }

  void size() {
    Size size{plain_name(), {}};
    tokens_.expect("=");
    size.range.low = tokens_.integer();
    tokens_.expect("..");
    size.range.high = tokens_.integer();
    task_.sizes.push_back(std::move(size));
  }

  void input(bool constant) {
    std::string name = plain_name();
    tokens_.expect(":");
    const auto type = type_named(tokens_.peek());
    if (!type) {
      tokens_.expected("a type such as float32");
    }
    tokens_.take();
    tokens_.expect("[");
    types_.emplace(name, *type);
    task_.inputs.push_back({{std::move(name), *type, expressions("]")}, constant});
  }

  void stage(const std::string& name) {
    Stage stage{name, axes("]"), {}};
    tokens_.expect("=");
    // A tensor may be called `sum` too, so look one token further.
    Tokens ahead = tokens_;
    const syntax::Spelling* reducer = syntax::find(syntax::kReducers, ahead.take());
    if (reducer != nullptr && ahead.accept("(")) {
      tokens_ = ahead;
      stage.reducer = reducer->op;
      stage.reduction_axes = axes(")");
    }
    stage.body = expression();
    types_.emplace(name, stage.body.type());
    task_.stages.push_back(std::move(stage));
  }

  template <typename Item>
  void list(std::string_view close, Item item) {
    if (tokens_.accept(close)) {
      return;
    }
    do {
      item();
    } while (tokens_.accept(","));
    tokens_.expect(close);
  }

  std::vector<Axis> axes(std::string_view close) {
    std::vector<Axis> axes;
    list(close, [&] {
      std::string name = plain_name();
      tokens_.expect("<");
      axes.push_back({std::move(name), expression()});
    });
    return axes;
  }

  std::vector<Expr> expressions(std::string_view close) {
    std::vector<Expr> exprs;
    list(close, [&] { exprs.push_back(expression()); });
    return exprs;
  }

  /// Adds the position to a complaint about types.
  template <typename Make>
  Expr checked(Make make) {
    try {
      return make();
    } catch (const InputError& error) {
      tokens_.fail(error.what());
    }
  }

  Expr expression(int least_precedence = 1) {
    if (++depth_ > 2 * Expr::kMaxDepth) {
      tokens_.fail("the expression is nested too deeply");
    }
    Expr left = operand();
    while (true) {
      const syntax::Spelling* infix = syntax::find(syntax::kInfix, tokens_.peek());
      if (infix == nullptr || infix->precedence < least_precedence) {
        --depth_;
        return left;
      }
      tokens_.take();
      const Expr right = expression(infix->precedence + 1);
      left = checked([&] { return binary(infix->op, left, right); });
    }
  }

  Expr operand() {
    if (tokens_.accept("(")) {
      Expr inner = expression();
      tokens_.expect(")");
      return inner;
    }
    const std::string_view next = tokens_.peek();
    if (next == "-" || next == "inf" || next == "nan" || tokens_.kind() == Tokens::Kind::number) {
      return number();
    }
    if (next == "true" || next == "false") {
      return integer_literal(Type::boolean, tokens_.take() == "true" ? 1 : 0);
    }
    const std::string name = plain_name();
    if (tokens_.accept("(")) {
      const std::vector<Expr> arguments = expressions(")");
      return checked([&] { return call(name, arguments); });
    }
    if (!tokens_.accept("[")) {
      return variable(name);
    }
    if (!types_.contains(name)) {
      tokens_.fail(fmt::format("'{}' is not defined before this line", name));
    }
    const std::vector<Expr> indices = expressions("]");
    return checked([&] { return read(name, types_.at(name), indices); });
  }

  Expr number() {
    std::string text = tokens_.accept("-") ? "-" : "";
    text += tokens_.peek();
    const auto integer = parse_integer(text);
    float real = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), real);
    const bool is_real = error == std::errc() && end == text.data() + text.size() &&
                         text.find_first_of(".en") != std::string::npos;
    if (!integer && !is_real) {
      tokens_.expected("a number that int64 or float32 can hold");
    }
    tokens_.take();
    return integer ? Expr(*integer) : literal(Type::float32, real);
  }

  static Expr call(const std::string& name, const std::vector<Expr>& arguments) {
    const auto require = [&](std::int64_t count) {
      if (std::ssize(arguments) != count) {
        throw InputError("{} takes {}", name, counted(count, "argument"));
      }
    };
    if (const auto type = type_named(name)) {
      require(1);
      const bool is_literal = arguments[0].constant() && !is_float(*type);
      return is_literal ? integer_literal(*type, arguments[0].integer())
                        : cast(*type, arguments[0]);
    }
    const syntax::Spelling* function = syntax::find(syntax::kFunctions, name);
    if (function == nullptr) {
      throw InputError("there is no function '{}'", name);
    }
    if (function->op == Op::select) {
      require(3);
      return select(arguments[0], arguments[1], arguments[2]);
    }
    if (function->op == Op::min || function->op == Op::max || function->op == Op::pow) {
      require(2);
      return binary(function->op, arguments[0], arguments[1]);
    }
    require(1);
    return unary(function->op, arguments[0]);
  }

  Tokens tokens_;
  Task task_;
  std::map<std::string, Type> types_;
  int depth_ = 0;
};

}  // namespace

Task parse_task(std::string_view text) {
  return TaskParser(text).parse();
}

}  // namespace tunefarm
