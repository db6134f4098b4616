#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace tunefarm {

/// Reads the line-based text formats one token at a time. Blank lines, `#` comments, a byte-order
/// mark and any kind of line end are skipped. Failures throw InputError with the line and column.
class Tokens {
 public:
  enum class Kind { name, number, symbol, line_end, text_end };

  /// `text` must outlive this object and start with the line `<format> <version>`.
  Tokens(std::string_view text, std::string_view format, std::int64_t newest_version);

  Kind kind() const { return kind_; }
  std::string_view peek() const { return token_; }
  std::string take();

  /// Takes the next token if it is `token`.
  bool accept(std::string_view token);
  void expect(std::string_view token);

  /// A name may hold dots, as in `conv.oc.inner`.
  std::string name();
  std::int64_t integer();

  /// Checks that the line ends here, and moves to the next one that says something.
  void end_line();

  [[noreturn]] void fail(std::string_view message) const;
  [[noreturn]] void expected(std::string_view what) const;

 private:
  void advance();
  std::size_t token_length();

  std::string_view format_;
  std::string_view rest_;
  std::string_view token_;
  Kind kind_ = Kind::line_end;
  std::int64_t line_ = 0;
  const char* line_start_ = nullptr;
};

}  // namespace tunefarm
