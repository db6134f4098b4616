#include "compiler/ir/tokens.h"

#include <algorithm>
#include <array>

#include "support/basics.h"
#include "support/error.h"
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

Tokens::Tokens(std::string_view text, std::string_view format, std::int64_t newest_version)
    : format_(format), rest_(text.substr(text.starts_with("\xef\xbb\xbf") ? 3 : 0)) {
  end_line();
  expect(format);
  if (const std::int64_t version = integer(); version < 1 || version > newest_version) {
    fail(fmt::format("this is version {}, but this tunefarm reads up to {}", version,
                     newest_version));
  }
  end_line();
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
  if (kind_ != Kind::line_end && kind_ != Kind::text_end) {
    expected("the end of the line");
  }
  while (kind_ == Kind::line_end) {
    advance();
  }
}

void Tokens::fail(std::string_view message) const {
  throw InputError("{} line {}, column {}: {}", format_, line_, token_.data() - line_start_ + 1,
                   message);
}

void Tokens::expected(std::string_view what) const {
  const bool at_end = kind_ == Kind::line_end || kind_ == Kind::text_end;
  fail(fmt::format("expected {}, but {}", what,
                   at_end ? "the line ends" : fmt::format("found '{}'", printable(token_))));
}

void Tokens::advance() {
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
  constexpr std::array<std::string_view, 6> kPairs{"\r\n", "<=", "==", "&&", "||", ".."};
  return contains(kPairs, rest_.substr(0, 2)) ? 2 : 1;
}

}  // namespace tunefarm
