#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "support/error.h"

namespace tunefarm {

/// Both count from 1.
struct Position {
  std::int64_t line = 0;
  std::int64_t column = 0;
};

/// A mistake at a known place in a text.
class TextError : public InputError {
 public:
  TextError(std::string_view format, Position where, std::string_view why)
      : InputError("{} line {}, column {}: {}", format, where.line, where.column, why),
        position(where),
        reason(why) {}

  /// The same complaint about `text`, the contents of `file`, with the line at fault quoted.
  InputError in_file(std::string_view file, std::string_view text) const;

  Position position;
  std::string reason;
};

/// Reads the line-based text formats one token at a time. Blank lines, `#` comments, a byte-order
/// mark and any kind of line end are skipped, and a line goes on while a bracket is open. Failures
/// throw TextError.
///
/// A text is a row of sections, each of which starts with the line `<format> <version>`.
class Tokens {
 public:
  enum class Kind { name, number, symbol, line_end, text_end };

  /// `text` must outlive this object. `format` is for messages, until a section begins.
  Tokens(std::string_view text, std::string_view format);

  void begin_section(std::string_view format, std::int64_t newest_version);
  /// At the start of a line: whether the text ends here, or another section starts.
  bool section_ends() const;

  Kind kind() const { return kind_; }
  std::string_view peek() const { return token_; }
  Position position() const { return {line_, token_.data() - line_start_ + 1}; }
  std::string take();

  /// Takes the next token if it is `token`.
  bool accept(std::string_view token);
  void expect(std::string_view token);

  /// A name may hold dots, as in `conv.oc.inner`.
  std::string name();
  std::int64_t integer();

  bool line_ends() const { return kind_ == Kind::line_end || kind_ == Kind::text_end; }
  /// Checks that the line ends here, and moves to the next one that says something.
  void end_line();
  /// Moves on to the next line if this one ends, as it may after an operator.
  void continue_line();
  /// At the end of a line: takes the following ones as they are, up to one that is `last`.
  std::string_view verbatim_until(std::string_view last);

  [[noreturn]] void fail(std::string_view message) const { fail_at(position(), message); }
  [[noreturn]] void fail_at(Position position, std::string_view message) const;
  [[noreturn]] void expected(std::string_view what) const;

 private:
  void advance();
  void read_token();
  std::size_t token_length();

  std::string_view format_;
  std::string_view rest_;
  std::string_view token_;
  Kind kind_ = Kind::line_end;
  std::int64_t line_ = 0;
  const char* line_start_ = nullptr;
  std::int64_t open_brackets_ = 0;
};

}  // namespace tunefarm
