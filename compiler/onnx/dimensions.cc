#include "compiler/onnx/dimensions.h"

#include "compiler/ir/task.h"
#include "support/advice.h"
#include "support/error.h"
#include "support/text.h"

namespace tunefarm {
namespace {

Range parse_range(const std::string& text) {
  const std::size_t dots = text.find("..");
  const auto low = parse_integer(text.substr(0, dots));
  const auto high = dots == std::string::npos ? low : parse_integer(text.substr(dots + 2));
  if (!low || !high || *low < 0) {
    throw InputError("give one size, or a range with both its ends, as in {} or {}",
                     advice::entry("dim", "batch", "8"), advice::entry("dim", "seq", "1..512"));
  }
  if (*low > *high) {
    throw InputError("the lower end comes first, as in {}..{}", *high, *low);
  }
  if (*high > kMaxElements) {
    throw InputError("a size may be at most {}", kMaxElements);
  }
  return {*low, *high};
}

/// Nothing unless `text` names another dimension.
std::optional<Tie> parse_tie(const std::string& text,
                             const std::map<std::string, std::string>& all) {
  Tie tie;
  const bool is_one_name = all.contains(text);
  for (std::string term : is_one_name ? std::vector{text} : split_text(text, "+")) {
    term.erase(0, term.find_first_not_of(' '));
    term.erase(term.find_last_not_of(' ') + 1);
    const auto other = all.find(term);
    if (const std::int64_t number = parse_integer(term).value_or(-1);
        number >= 0 && number <= kMaxElements) {
      tie.constant += number;
    } else if (other != all.end() &&
               other->second.find_first_not_of("0123456789.") == std::string::npos) {
      tie.names.push_back(term);
    } else if (term == text && term.find_first_not_of("0123456789.-") == std::string::npos) {
      return std::nullopt;
    } else {
      throw InputError("'{}' is no size, and no dimension that is given a size or a range",
                       printable(term));
    }
  }
  return tie.names.empty() ? std::nullopt : std::optional(tie);
}

}  // namespace

Dimensions parse_dimensions(const std::map<std::string, std::string>& texts) {
  Dimensions dimensions;
  for (const auto& [name, text] : texts) {
    try {
      if (constexpr std::string_view kMostly = "mostly:"; text.starts_with(kMostly)) {
        dimensions.emplace(name, Mostly{parse_range(text.substr(kMostly.size()))});
      } else if (const std::optional<Tie> tie = parse_tie(text, texts)) {
        dimensions.emplace(name, *tie);
      } else {
        dimensions.emplace(name, parse_range(text));
      }
    } catch (const InputError& error) {
      throw InputError("{}: {}", advice::entry("dim", name, text), error.what());
    }
  }
  return dimensions;
}

}  // namespace tunefarm
