#include "compiler/graph/onnx/dimensions.h"

#include "compiler/ir/task.h"
#include "support/error.h"
#include "support/text.h"

namespace tunefarm {
namespace {

constexpr const char* kForms = "as in --dim batch=8 or --dim seq=1..512";

Range parse_range(const std::string& text) {
  const std::size_t dots = text.find("..");
  const auto low = parse_integer(text.substr(0, dots));
  const auto high = dots == std::string::npos ? low : parse_integer(text.substr(dots + 2));
  if (!low || !high || *low < 0) {
    throw InputError("give one size, or a range with both its ends, {}", kForms);
  }
  if (*low > *high) {
    throw InputError("the lower end comes first, as in {}..{}", *high, *low);
  }
  if (*low == 0 && *high > 0) {
    throw InputError("a range starts at 1 or more; an empty dimension needs a library of its own");
  }
  if (*high > kMaxElements) {
    throw InputError("a size may be at most {}", kMaxElements);
  }
  return {*low, *high};
}

}  // namespace

Dimensions parse_dimensions(const std::vector<std::string>& flags) {
  Dimensions dimensions;
  std::map<std::string, std::string> texts;
  for (const std::string& flag : flags) {
    const std::size_t equals = flag.rfind('=');
    if (equals == std::string::npos || equals == 0) {
      throw InputError("--dim {}: give a dimension's name and its size, {}", printable(flag),
                       kForms);
    }
    if (!texts.emplace(flag.substr(0, equals), flag.substr(equals + 1)).second) {
      throw InputError("--dim gives '{}' twice", printable(flag.substr(0, equals)));
    }
  }
  for (const auto& [name, text] : texts) {
    try {
      const auto other = parse_integer(text) ? texts.end() : texts.find(text);
      if (other == texts.end()) {
        dimensions.emplace(name, parse_range(text));
      } else {
        parse_range(other->second);
        dimensions.emplace(name, text);
      }
    } catch (const InputError& error) {
      throw InputError("--dim {}={}: {}", printable(name), printable(text), error.what());
    }
  }
  return dimensions;
}

}  // namespace tunefarm
