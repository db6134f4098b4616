#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <variant>
#include <vector>

/// Kernels that others wrote, and the spaces of their parameters.
namespace tunefarm::foreign {

/// A value, which behaves as it does in Python. Its functions throw InputError if it is of the
/// wrong kind. It is cheap to copy.
class Datum {
 public:
  using List = std::vector<Datum>;

  // NOLINTBEGIN(google-explicit-constructor): each of these is a value.
  Datum(bool value = false) : value_(value) {}
  Datum(std::int64_t value) : value_(value) {}
  Datum(double value) : value_(value) {}
  Datum(std::string value) : value_(std::make_shared<const std::string>(std::move(value))) {}
  Datum(List value);
  // NOLINTEND(google-explicit-constructor)
  Datum(const char*) = delete;

  /// True and False are whole numbers too.
  bool is_whole() const { return value_.index() <= 1; }
  bool is_number() const { return value_.index() <= 2; }
  bool is_string() const { return value_.index() == 3; }
  bool is_list() const { return value_.index() == 4; }

  bool truth() const;
  std::int64_t whole() const;
  double number() const;
  const std::string& string() const;
  const List& list() const;

  /// The work of looking at all of it.
  std::int64_t bulk() const;

  /// As Python's `repr` and `str` give it.
  std::string literal() const;
  std::string text() const { return is_string() ? string() : literal(); }

  bool operator==(const Datum& other) const;
  bool operator<(const Datum& other) const;

 private:
  struct Items {
    List list;
    std::int64_t bulk = 1;
  };

  std::variant<bool, std::int64_t, double, std::shared_ptr<const std::string>,
               std::shared_ptr<const Items>>
      value_;
};

}  // namespace tunefarm::foreign
