#pragma once

#include <nlohmann/json.hpp>

#include "cli/printing/output.h"
#include "support/text.h"

namespace tunefarm::cli {

using Json = nlohmann::ordered_json;

inline void print_json(const Json& object) {
  print_line(object.dump(2, ' ', true, Json::error_handler_t::replace));
}

/// The one or the other, as --json says.
inline void print_result(bool as_json, const Json& object, const std::string& sentence) {
  as_json ? print_json(object) : print_line(sentence);
}

/// A value for a table, on one line.
inline std::string cell(const Json& value) {
  const std::string text =
      value.is_string() ? value.get<std::string>() : (value.is_null() ? "" : value.dump());
  return text.empty() ? "-" : join(split_text(text, " \t\n"), " ");
}

/// null for a time that was never measured.
inline Json json_time(Milliseconds time) {
  return time.count() > 0 ? Json(time.count()) : Json();
}

}  // namespace tunefarm::cli
