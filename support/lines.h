#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "support/basics.h"

namespace tunefarm {

/// A line that says something, without the space around it.
struct Line {
  int number = 0;
  std::string text;

  /// Its first word, and what follows that.
  std::string word() const;
  std::string rest() const;
};

/// Without a byte-order mark.
std::string_view without_mark(std::string_view text);

/// Takes the first line off `text`, with any kind of line end.
std::string_view take_line(std::string_view& text);

/// The lines of a file that a person may have edited, but for blank ones and those that start with
/// '#'. It may have any line ends, and a byte-order mark. Throws InputError for UTF-16.
std::vector<Line> lines_of(std::string_view text);

/// Reads such lines in order, each a word and its value. Throws InputError, which names the line.
class FieldReader {
 public:
  explicit FieldReader(std::string_view text) : lines_(lines_of(text)) {}

  bool next_is(std::string_view word) const;

  /// "line 12", of the last one that was read.
  std::string here() const;

  /// The value of the next line, which must start with `word`.
  std::string field(std::string_view word);

  /// The same, for a value that must be positive.
  std::int64_t number(std::string_view word);
  Milliseconds time(std::string_view word);

  /// The text that `as_block` wrote. Something must follow it.
  std::string block();

  /// There must be no more lines.
  void finish() const;

 private:
  std::vector<Line> lines_;
  std::size_t next_ = 0;
};

/// `text` as a value of several lines, each after a bar.
std::string as_block(std::string_view text, std::string_view indent);

}  // namespace tunefarm
