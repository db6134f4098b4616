#include <algorithm>
#include <array>
#include <charconv>

#include "compiler/foreign/formula.h"
#include "support/basics.h"
#include "support/text.h"

namespace tunefarm::foreign {
namespace {

using Term = std::shared_ptr<const Formula::Node>;
using TermKind = Formula::Node::Kind;

constexpr int kDeepest = 200;

bool is_digit(char letter) {
  return letter >= '0' && letter <= '9';
}

bool is_name_part(char letter) {
  return is_digit(letter) || letter == '_' || ((letter | 32) >= 'a' && (letter | 32) <= 'z');
}

std::size_t token_length(std::string_view text) {
  constexpr std::array kPairs{"**", "//", "<<", ">>", "<=", ">=", "==", "!="};
  std::size_t end = 1;
  if (text[0] == '"' || text[0] == '\'') {
    for (; end < text.size() && text[end] != text[0]; end += text[end] == '\\' ? 2 : 1) {
    }
    return end < text.size() ? end + 1 : throw InputError("a string has no end");
  }
  if (!is_name_part(text[0]) && text[0] != '.') {
    return contains(kPairs, text.substr(0, 2)) ? 2 : 1;
  }
  const bool is_decimal = (is_digit(text[0]) || text[0] == '.') && !text.starts_with("0x");
  while (end < text.size() &&
         (is_name_part(text[end]) || text[end] == '.' ||
          (is_decimal && (text[end - 1] | 32) == 'e' && (text[end] == '-' || text[end] == '+')))) {
    ++end;
  }
  return end;
}

Datum number_in(std::string token) {
  std::erase(token, '_');
  const bool is_hexadecimal = token.starts_with("0x");
  const char* end = token.data() + token.size();
  const auto is_all = [&](std::from_chars_result read) {
    return read.ec == std::errc() && read.ptr == end;
  };
  if (std::int64_t whole = 0; is_all(
          std::from_chars(&token[is_hexadecimal ? 2 : 0], end, whole, is_hexadecimal ? 16 : 10))) {
    return whole;
  }
  if (double number = 0; token.find_first_of(".eE") != std::string::npos &&
                         is_all(std::from_chars(token.data(), end, number))) {
    return number;
  }
  throw InputError("{} is not a number that fits in 64 bits", token);
}

Datum string_in(std::string_view token) {
  std::string text;
  for (std::size_t at = 1; at + 1 < token.size(); ++at) {
    unsigned char letter = token[at];
    at += letter == '\\' ? 1 : 0;
    if (letter == '\\' && token[at] == 'x' && at + 3 < token.size()) {
      std::from_chars(&token[at + 1], &token[at + 3], letter, 16);
      at += 2;
    } else if (letter == '\\') {
      const std::size_t named = std::string_view("nrt").find(token[at]);
      letter = named == std::string::npos ? token[at] : "\n\r\t"[named];
    }
    text += static_cast<char>(letter);
  }
  return text;
}

Term term_of(Formula::Node node) {
  for (const Term& operand : node.operands) {
    node.reads |= operand->reads;
    node.depth = std::max(node.depth, operand->depth + 1);
  }
  if (node.depth > kDeepest) {
    throw InputError("it is nested over {} deep", kDeepest);
  }
  return std::make_shared<const Formula::Node>(std::move(node));
}

Term call_of(std::string_view name, std::vector<Term> operands) {
  const Operation* operation = operation_named(name);
  if (operation == nullptr) {
    throw InputError("there is no function {}", name);
  }
  if (operands.size() < operation->fewest || operands.size() > operation->most) {
    throw InputError("{} does not take {}", name, counted(std::ssize(operands), "argument"));
  }
  return term_of(
      {.kind = TermKind::operation, .operands = std::move(operands), .operation = operation});
}

class FormulaParser {
 public:
  FormulaParser(std::string_view text, const std::vector<std::string>& names) : names_(names) {
    for (std::size_t at = 0; (at = text.find_first_not_of(" \t\r\n", at)) != std::string::npos;) {
      at += tokens_.emplace_back(text.substr(at, token_length(text.substr(at)))).size();
    }
  }

  Term parse() {
    std::vector<Term> items{expression()};
    const bool is_tuple = peek() == ",";
    while (accept(",") && !peek().empty()) {
      items.push_back(expression());
    }
    expect("");
    return is_tuple ? call_of("[,]", std::move(items)) : items[0];
  }

 private:
  std::string_view peek(std::size_t ahead = 0) const {
    return next_ + ahead < tokens_.size() ? tokens_[next_ + ahead] : "";
  }

  bool accept(std::string_view token) { return peek() == token && ++next_ > 0; }

  [[noreturn]] void refuse(std::string_view wanted) const {
    throw InputError("expected {}, and found {}", wanted,
                     peek().empty() ? "the end" : "'" + printable(peek().substr(0, 40)) + "'");
  }

  void expect(std::string_view token) {
    if (!accept(token)) {
      refuse(token.empty() ? "the end" : fmt::format("'{}'", token));
    }
  }

  /// Counts how deep the parser's own calls go.
  Term nested(const std::function<Term()>& parse_part) {
    if (++depth_ > kDeepest) {
      throw InputError("it is nested over {} deep", kDeepest);
    }
    Term term = parse_part();
    --depth_;
    return term;
  }

  Term expression() {
    return nested([this] {
      Term value = either();
      if (!accept("if")) {
        return value;
      }
      Term test = either();
      expect("else");
      return term_of({TermKind::conditional, {test, value, expression()}});
    });
  }

  Term either() {
    Term term = both();
    while (accept("or")) {
      term = term_of({TermKind::disjunction, {term, both()}});
    }
    return term;
  }

  Term both() {
    Term term = negation();
    while (accept("and")) {
      term = term_of({TermKind::conjunction, {term, negation()}});
    }
    return term;
  }

  Term negation() {
    constexpr std::array kTests{"==", "!=", "<", ">", "<=", ">=", "in"};
    if (accept("not")) {
      return call_of("unary not", {nested([this] { return negation(); })});
    }
    Term left = binary(0);
    Term chain;
    while (contains(kTests, peek()) || (peek() == "not" && peek(1) == "in")) {
      const std::string_view name = accept("not") ? "not in" : peek();
      ++next_;
      Term right = binary(0);
      const Term test = call_of(name, {left, right});
      chain = chain ? term_of({TermKind::conjunction, {chain, test}}) : test;
      left = std::move(right);
    }
    return chain ? chain : left;
  }

  Term binary(std::size_t level) {
    static const std::vector<std::vector<std::string_view>> kLoosestFirst{
        {"|"}, {"^"}, {"&"}, {"<<", ">>"}, {"+", "-"}, {"*", "/", "//", "%"}};
    if (level == kLoosestFirst.size()) {
      return signed_power();
    }
    Term term = binary(level + 1);
    while (contains(kLoosestFirst[level], peek())) {
      const std::string_view name = tokens_[next_++];
      term = call_of(name, {term, binary(level + 1)});
    }
    return term;
  }

  Term signed_power() {
    const auto rest = [this] { return nested([this] { return signed_power(); }); };
    if (const std::string sign(peek()); accept("-") || accept("+") || accept("~")) {
      return call_of("unary " + sign, {rest()});
    }
    Term term = atom();
    while (peek() == "[") {
      term = call_of("[]", {term, subscript()});
    }
    return accept("**") ? call_of("**", {term, rest()}) : term;
  }

  Term subscript() {
    expect("[");
    Term index = expression();
    expect("]");
    return index;
  }

  Term atom() {
    const std::string_view token = peek();
    if (accept("(")) {
      const std::vector<Term> items = items_up_to(")");
      return items.size() == 1 && tokens_[next_ - 2] != "," ? items[0] : call_of("[,]", items);
    }
    if (accept("[")) {
      const bool gathers = clauses_ahead().has_value();
      const std::vector<Term> items = items_up_to("]");
      return gathers ? items[0] : call_of("[,]", items);
    }
    if (accept("{")) {
      return table();
    }
    if (token.empty() ||
        !(is_name_part(token[0]) || contains(std::string_view(".'\""), token[0]))) {
      refuse("a value");
    }
    ++next_;
    if (token[0] == '"' || token[0] == '\'') {
      return term_of({.literal = string_in(token)});
    }
    if (is_digit(token[0]) || token[0] == '.') {
      return term_of({.literal = number_in(std::string(token))});
    }
    if (token == "True" || token == "False") {
      return term_of({.literal = token == "True"});
    }
    const std::size_t dot = token.find('.');
    const bool has_module = contains(std::array{"math", "np", "numpy"}, token.substr(0, dot));
    return accept("(") ? call_of(token.substr(has_module ? dot + 1 : 0), items_up_to(")"))
                       : variable(token);
  }

  Term variable(std::string_view name) const {
    if (const auto local = std::find(locals_.rbegin(), locals_.rend(), name);
        local != locals_.rend()) {
      return term_of(
          {.kind = TermKind::variable, .slot = kMostNames + (locals_.rend() - local - 1)});
    }
    const std::size_t slot = std::ranges::find(names_, name) - names_.begin();
    if (slot == names_.size()) {
      throw InputError("there is no parameter {}{}", name,
                       names_.empty() ? "" : "; there are " + join(names_, ", "));
    }
    return term_of({.kind = TermKind::variable, .slot = slot, .reads = Names{1} << slot});
  }

  /// A dictionary and its subscript, or else a set, which serves as a list.
  Term table() {
    std::vector<Term> operands;
    bool has_values = false;
    for (; !accept("}"); peek() == "}" ? void() : expect(",")) {
      operands.push_back(expression());
      has_values = operands.size() == 1 ? peek() == ":" : has_values;
      if (has_values) {
        expect(":");
        operands.push_back(expression());
      }
    }
    if (!has_values) {
      return call_of("[,]", std::move(operands));
    }
    operands.insert(operands.begin(), subscript());
    return term_of({TermKind::table, std::move(operands)});
  }

  /// Where the first `for` is, if a comprehension starts here.
  std::optional<std::size_t> clauses_ahead() const {
    int open = 0;
    for (std::size_t at = next_; at < tokens_.size() && open >= 0; ++at) {
      const std::string_view token = tokens_[at];
      if (open == 0 && (token == "for" || token == ",")) {
        return token == "for" ? std::optional(at) : std::nullopt;
      }
      open += static_cast<int>(token == "(" || token == "[" || token == "{") -
              static_cast<int>(token == ")" || token == "]" || token == "}");
    }
    return std::nullopt;
  }

  /// A comprehension counts as one.
  std::vector<Term> items_up_to(std::string_view end) {
    std::vector<Term> items;
    if (const std::optional<std::size_t> first = clauses_ahead()) {
      items.push_back(clauses(std::exchange(next_, *first)));
      expect(end);
      return items;
    }
    for (; !accept(end); peek() == end ? void() : expect(",")) {
      items.push_back(expression());
    }
    return items;
  }

  /// The item, at `start`, comes before the clauses that name its variables, so it is read last.
  Term clauses(std::size_t start) {
    const auto rest = [&] { return nested([&] { return clauses(start); }); };
    if (accept("if")) {
      return term_of({TermKind::conditional, {either(), rest(), call_of("[,]", {})}});
    }
    if (!accept("for")) {
      const std::size_t end = std::exchange(next_, start);
      Term item = expression();
      expect("for");
      next_ = end;
      return call_of("[,]", {item});
    }
    const std::string_view name = peek();
    is_identifier(name) ? expect(name) : refuse("a name");
    expect("in");
    Term items = either();
    locals_.push_back(name);
    Term more = rest();
    locals_.pop_back();
    return term_of({.kind = TermKind::comprehension,
                    .operands = {items, more},
                    .slot = kMostNames + locals_.size()});
  }

  const std::vector<std::string>& names_;
  std::vector<std::string_view> tokens_;
  std::vector<std::string_view> locals_;
  std::size_t next_ = 0;
  int depth_ = 0;
};

}  // namespace

Term parse_formula(std::string_view text, const std::vector<std::string>& names) {
  if (names.size() > kMostNames) {
    throw InputError("there may be up to {} parameters", kMostNames);
  }
  return FormulaParser(text, names).parse();
}

bool is_identifier(std::string_view text) {
  return !text.empty() && !is_digit(text[0]) && std::ranges::all_of(text, is_name_part);
}

}  // namespace tunefarm::foreign
