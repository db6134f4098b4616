#include "compiler/foreign/datum.h"

#include <algorithm>
#include <functional>

#include "support/error.h"
#include "support/text.h"

namespace tunefarm::foreign {
namespace {

[[noreturn]] void refuse_kind(const Datum& datum, const char* wanted) {
  throw InputError("{} is not {}", printable(datum.literal().substr(0, 60)), wanted);
}

}  // namespace

Datum::Datum(List value) {
  Items items{std::move(value)};
  for (const Datum& item : items.list) {
    items.bulk += item.bulk();
  }
  value_ = std::make_shared<const Items>(std::move(items));
}

bool Datum::truth() const {
  return is_number() ? number() != 0 : !(is_string() ? string().empty() : list().empty());
}

std::int64_t Datum::whole() const {
  if (!is_whole()) {
    refuse_kind(*this, "a whole number");
  }
  return value_.index() == 0 ? static_cast<std::int64_t>(std::get<0>(value_)) : std::get<1>(value_);
}

double Datum::number() const {
  if (!is_number()) {
    refuse_kind(*this, "a number");
  }
  return is_whole() ? static_cast<double>(whole()) : std::get<double>(value_);
}

const std::string& Datum::string() const {
  if (!is_string()) {
    refuse_kind(*this, "a string");
  }
  return *std::get<3>(value_);
}

const Datum::List& Datum::list() const {
  if (!is_list()) {
    refuse_kind(*this, "a list");
  }
  return std::get<4>(value_)->list;
}

std::int64_t Datum::bulk() const {
  return is_number() ? 1 : (is_string() ? 1 + std::ssize(string()) / 8 : std::get<4>(value_)->bulk);
}

std::string Datum::literal() const {
  if (value_.index() == 0) {
    return truth() ? "True" : "False";
  }
  if (is_whole()) {
    return std::to_string(whole());
  }
  if (is_number()) {
    const std::string digits = fmt::format("{}", number());
    return digits.find_first_of(".en") == std::string::npos ? digits + ".0" : digits;
  }
  if (is_list()) {
    return "[" + join(list(), ", ", std::mem_fn(&Datum::literal)) + "]";
  }
  std::string quoted = "'";
  for (const char letter : string()) {
    if (static_cast<unsigned char>(letter) < ' ' || letter == '\x7f') {
      quoted += fmt::format("\\x{:02x}", static_cast<int>(letter));
    } else {
      quoted.append(letter == '\'' || letter == '\\' ? "\\" : "").push_back(letter);
    }
  }
  return quoted + "'";
}

bool Datum::operator==(const Datum& other) const {
  if (is_number() && other.is_number()) {
    return is_whole() && other.is_whole() ? whole() == other.whole() : number() == other.number();
  }
  return value_.index() == other.value_.index() &&
         (is_string() ? string() == other.string() : list() == other.list());
}

bool Datum::operator<(const Datum& other) const {
  if (is_number()) {
    return is_whole() && other.is_whole() ? whole() < other.whole() : number() < other.number();
  }
  return is_string() ? string() < other.string()
                     : std::lexicographical_compare(list().begin(), list().end(),
                                                    other.list().begin(), other.list().end());
}

}  // namespace tunefarm::foreign
