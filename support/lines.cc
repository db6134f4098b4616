#include "support/lines.h"

#include <algorithm>
#include <charconv>

#include "support/error.h"
#include "support/text.h"

namespace tunefarm {

std::string Line::word() const {
  return text.substr(0, text.find_first_of(" \t"));
}

std::string Line::rest() const {
  return trimmed(std::string_view(text).substr(word().size()));
}

std::string_view without_mark(std::string_view text) {
  return text.substr(text.starts_with("\xef\xbb\xbf") ? 3 : 0);
}

std::string_view take_line(std::string_view& text) {
  const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
  text.remove_prefix(line.size());
  text.remove_prefix(std::min<std::size_t>(text.starts_with("\r\n") ? 2 : 1, text.size()));
  return line;
}

std::vector<Line> lines_of(std::string_view text) {
  if (contains(text.substr(0, 4), '\0')) {
    throw InputError("it is not plain text; if it is UTF-16, save it as UTF-8");
  }
  text = without_mark(text);
  std::vector<Line> lines;
  for (int number = 1; !text.empty(); ++number) {
    if (std::string line = trimmed(take_line(text)); !line.empty() && line[0] != '#') {
      lines.push_back({number, std::move(line)});
    }
  }
  return lines;
}

bool FieldReader::next_is(std::string_view word) const {
  return next_ < lines_.size() && lines_[next_].word() == word;
}

std::string FieldReader::here() const {
  return fmt::format("line {}", next_ == 0 ? 0 : lines_[next_ - 1].number);
}

std::string FieldReader::field(std::string_view word) {
  if (next_ == lines_.size()) {
    throw InputError("it is cut short: '{}' should follow {}", word, here());
  }
  if (!next_is(word)) {
    throw InputError("line {}: expected '{}', not '{}'", lines_[next_].number, word,
                     printable(lines_[next_].word().substr(0, 40)));
  }
  return lines_[next_++].rest();
}

std::int64_t FieldReader::number(std::string_view word) {
  const std::int64_t value = parse_integer(field(word)).value_or(0);
  if (value < 1) {
    throw InputError("{}: '{}' needs a positive whole number", here(), word);
  }
  return value;
}

Milliseconds FieldReader::time(std::string_view word) {
  const std::string text = field(word);
  const char* end = text.data() + text.size();
  double value = 0;
  if (std::from_chars(text.data(), end, value).ptr != end || !(value > 1e-9 && value < 1e9)) {
    throw InputError("{}: '{}' needs a positive number, such as 0.25", here(), word);
  }
  return Milliseconds(value);
}

std::string FieldReader::block() {
  std::string text = field("|") + "\n";
  while (next_is("|")) {
    text += field("|") + "\n";
  }
  if (next_ == lines_.size()) {
    throw InputError("it is cut short after {}", here());
  }
  return text;
}

void FieldReader::finish() const {
  if (next_ < lines_.size()) {
    throw InputError("line {}: nothing may follow the end", lines_[next_].number);
  }
}

std::string as_block(std::string_view text, std::string_view indent) {
  return join(split_text(text, "\n"), "",
              [&](const std::string& line) { return fmt::format("{}| {}\n", indent, line); });
}

}  // namespace tunefarm
