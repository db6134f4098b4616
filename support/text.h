#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tunefarm {

/// The texts that `show` makes of `items`, with `separator` between them.
template <typename Items, typename Show>
std::string join(const Items& items, std::string_view separator, Show show) {
  std::string text;
  std::string_view between;
  for (const auto& item : items) {
    text += between;
    text += show(item);
    between = separator;
  }
  return text;
}

template <typename Items>
std::string join(const Items& items, std::string_view separator) {
  return join(items, separator, [](const auto& item) { return item; });
}

/// "[1, 3, 224]".
std::string bracketed(const std::vector<std::int64_t>& numbers);

/// The non-empty pieces of `text` between any of `separators`.
std::vector<std::string> split_text(std::string_view text, std::string_view separators);

/// Without spaces, tabs and line ends at either end.
std::string trimmed(std::string_view text);

/// The whole of `text` as a decimal integer, if it is one.
std::optional<std::int64_t> parse_integer(std::string_view text);

/// "1 task", "2 tasks".
std::string counted(std::int64_t count, std::string_view noun);

/// `text` as valid UTF-8 that terminals, protobuf and PostgreSQL all accept. Stray bytes and
/// control characters other than newline and tab become `\xNN`.
std::string printable(std::string_view text);

}  // namespace tunefarm
