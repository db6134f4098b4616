#include "engine/wording.h"

#include <charconv>
#include <cmath>
#include <map>

#include "support/advice.h"
#include "support/error.h"
#include "support/text.h"

namespace tunefarm::engine {

std::string time_text(Milliseconds time) {
  if (time.count() <= 0) {
    return "-";
  }
  const int decimals = std::clamp(2 - static_cast<int>(std::floor(std::log10(time.count()))), 1, 6);
  return fmt::format("{:.{}f}", time.count(), decimals);
}

std::string gain_text(Milliseconds before, Milliseconds after) {
  return fmt::format("{} ms -> {} ms ({:.2f}x)", time_text(before), time_text(after),
                     before / after);
}

std::string short_key(const std::string& key) {
  return key.substr(0, 8);
}

Seconds parse_duration(std::string_view flag, const std::string& text) {
  const std::map<std::string, double> units{{"", 1},     {"ms", 1e-3}, {"s", 1},    {"m", 60},
                                            {"min", 60}, {"h", 3600},  {"d", 86400}};
  double amount = 0;
  const char* end = text.data() + text.size();
  const auto unit = units.find({std::from_chars(text.data(), end, amount).ptr, end});
  if (unit == units.end() || !(amount > 0) || amount > 1e9) {
    throw InputError("{}: '{}' is not a positive time such as 30s, 5m, 1h or 7d",
                     advice::option(flag), printable(text));
  }
  return Seconds(amount * unit->second);
}

}  // namespace tunefarm::engine
