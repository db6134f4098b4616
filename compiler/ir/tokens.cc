#include "compiler/ir/tokens.h"

#include <algorithm>
#include <array>
#include <bit>

#include "support/basics.h"
#include "support/error.h"
#include "support/lines.h"
#include "support/text.h"

namespace tunefarm {
namespace {

bool is_digit(char c) {
  return c >= '0' && c <= '9';
}
bool is_letter(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_';
}

std::size_t word_length(std::string_view text) {
  std::size_t length = 1;
  for (; length < text.size(); ++length) {
    const char c = text[length];
    const bool lone_dot = c == '.' && !text.substr(length).starts_with("..");
    const bool exponent_sign =
        is_digit(text[0]) && text[length - 1] == 'e' && (c == '-' || c == '+');
    if (!is_letter(c) && !is_digit(c) && !lone_dot && !exponent_sign) {
      break;
    }
  }
  return length;
}

}  // namespace

InputError TextError::in_file(std::string_view file, std::string_view text) const {
  constexpr std::size_t kLongestQuote = 200;
  text = without_mark(text);
  std::string line;
  for (std::int64_t number = 0; number < position.line; ++number) {
    line = take_line(text);
  }
  std::ranges::replace(line, '\t', ' ');
  const std::string quote =
      trimmed(line).empty() || line.size() > kLongestQuote
          ? ""
          : fmt::format("\n  | {}\n  | {:>{}}", printable(line), '^', position.column);
  const std::size_t end = std::min(reason.find('\n'), reason.size());
  return InputError("{}:{}:{}: {}{}{}", file, position.line, position.column, reason.substr(0, end),
                    quote, reason.substr(end));
}

Tokens::Tokens(std::string_view text, std::string_view format)
    : format_(format), rest_(without_mark(text)) {
  if (contains(text.substr(0, 4), '\0')) {
    fail_at({1, 1}, "this is not plain text; if it is UTF-16, save it as UTF-8");
  }
  end_line();
}

void Tokens::begin_section(std::string_view format, std::int64_t newest_version) {
  format_ = format;
  if (!accept(format)) {
    expected(fmt::format("the line '{} {}'", format, newest_version));
  }
  const Position start = position();
  if (const std::int64_t version = integer(); version < 1 || version > newest_version) {
    fail_at(start, fmt::format("this is version {}, but this tunefarm reads up to {}", version,
                               newest_version));
  }
  end_line();
}

bool Tokens::section_ends() const {
  if (token_ != "task" && token_ != "schedule" && token_ != "intrinsic") {
    return kind_ == Kind::text_end;
  }
  Tokens ahead = *this;  // A tensor may have such a name too.
  ahead.advance();
  return ahead.kind_ == Kind::number;
}

std::string Tokens::take() {
  std::string token(token_);
  advance();
  return token;
}

bool Tokens::accept(std::string_view token) {
  const bool found = token_ == token;
  if (found) {
    advance();
  }
  return found;
}

void Tokens::expect(std::string_view token) {
  if (!accept(token)) {
    expected(fmt::format("'{}'", token));
  }
}

std::string Tokens::name() {
  if (kind_ != Kind::name) {
    expected("a name");
  }
  return take();
}

std::int64_t Tokens::integer() {
  const auto value = parse_integer(token_);
  if (!value) {
    expected("a whole number");
  }
  advance();
  return *value;
}

void Tokens::end_line() {
  if (!line_ends()) {
    expected("the end of the line");
  }
  continue_line();
}

void Tokens::continue_line() {
  while (kind_ == Kind::line_end) {
    advance();
  }
}

std::string_view Tokens::verbatim_until(std::string_view last) {
  if (!line_ends()) {
    expected("the end of the line");
  }
  const Position start{line_, 1};
  const std::string_view all = rest_;
  while (!rest_.empty()) {
    const std::string_view line = take_line(rest_);
    ++line_;
    if (const std::string text = trimmed(line.substr(0, line.find('#'))); text == last) {
      return all.substr(0, line.data() - all.data());
    }
  }
  fail_at(start, fmt::format("no line '{}' closes this", last));
}

void Tokens::fail_at(Position position, std::string_view message) const {
  throw TextError(format_, position, message);
}

void Tokens::expected(std::string_view what) const {
  constexpr std::size_t kLongestQuote = 60;
  const std::string found = fmt::format("found '{}'", printable(token_.substr(0, kLongestQuote)));
  fail(fmt::format("expected {}, but {}", what, line_ends() ? "the line ends" : found));
}

void Tokens::advance() {
  open_brackets_ += token_ == "(" || token_ == "[" ? 1 : (token_ == ")" || token_ == "]" ? -1 : 0);
  do {
    read_token();
  } while (kind_ == Kind::line_end && open_brackets_ > 0);
}

void Tokens::read_token() {
  if (kind_ == Kind::line_end) {
    ++line_;
    line_start_ = rest_.data();
  }
  rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t"), rest_.size()));
  if (rest_.starts_with('#')) {
    rest_.remove_prefix(std::min(rest_.find_first_of("\r\n"), rest_.size()));
  }
  token_ = rest_.substr(0, token_length());
  rest_.remove_prefix(token_.size());
}

std::size_t Tokens::token_length() {
  if (rest_.empty()) {
    kind_ = Kind::text_end;
    return 0;
  }
  const char first = rest_[0];
  if (is_letter(first) || is_digit(first)) {
    kind_ = is_digit(first) ? Kind::number : Kind::name;
    return word_length(rest_);
  }
  kind_ = first == '\r' || first == '\n' ? Kind::line_end : Kind::symbol;
  if (const int bytes = std::countl_one(static_cast<unsigned char>(first)); bytes > 1) {
    return bytes;  // A whole character of UTF-8, so that a message can show it.
  }
  constexpr std::array<std::string_view, 8> kPairs{
      "\r\n", "<=", ">=", "==", "!=", "&&", "||", ".."};
  return contains(kPairs, rest_.substr(0, 2)) ? 2 : 1;
}

}  // namespace tunefarm
