#include "support/lines.h"

#include <algorithm>

#include "support/error.h"
#include "support/text.h"

namespace tunefarm {

std::string Line::word() const {
  return text.substr(0, text.find_first_of(" \t"));
}

std::string Line::rest() const {
  return trimmed(std::string_view(text).substr(word().size()));
}

std::vector<Line> lines_of(std::string_view text) {
  if (text.substr(0, 4).find('\0') != std::string_view::npos) {
    throw InputError("it is not plain text; if it is UTF-16, save it as UTF-8");
  }
  text.remove_prefix(text.starts_with("\xef\xbb\xbf") ? 3 : 0);
  std::vector<Line> lines;
  for (int number = 1; !text.empty(); ++number) {
    const std::size_t end = std::min(text.find_first_of("\r\n"), text.size());
    if (std::string line = trimmed(text.substr(0, end)); !line.empty() && line[0] != '#') {
      lines.push_back({number, std::move(line)});
    }
    text.remove_prefix(std::min(end + (text.substr(end, 2) == "\r\n" ? 2 : 1), text.size()));
  }
  return lines;
}

}  // namespace tunefarm
