#pragma once

#include <nlohmann/json.hpp>

#include "cli/output.h"

namespace tunefarm::cli {

using Json = nlohmann::ordered_json;

inline void print_json(const Json& object) {
  print_line(object.dump(2, ' ', true, Json::error_handler_t::replace));
}

/// null for a time that was never measured.
inline Json json_time(double milliseconds) {
  return milliseconds > 0 ? Json(milliseconds) : Json();
}

}  // namespace tunefarm::cli
