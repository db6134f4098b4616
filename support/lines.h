#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace tunefarm {

/// A line that says something, without the space around it.
struct Line {
  int number = 0;
  std::string text;

  /// Its first word, and what follows that.
  std::string word() const;
  std::string rest() const;
};

/// The lines of a file that a person may have edited, but for blank ones and those that start with
/// '#'. It may have any line ends, and a byte-order mark. Throws InputError for UTF-16.
std::vector<Line> lines_of(std::string_view text);

}  // namespace tunefarm
