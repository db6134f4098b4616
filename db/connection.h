#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "support/error.h"

struct pg_conn;

namespace tunefarm::db {

/// The server cannot be reached, or went away. Whether a commit took effect is then unknown.
class Unavailable : public Error {
 public:
  using Error::Error;
};

/// A statement's parameter, in PostgreSQL's text form. It never becomes part of the SQL.
struct Parameter {
  // NOLINTBEGIN(google-explicit-constructor): callers write a plain list of values.
  Parameter(const std::string& value);
  Parameter(std::int64_t value);
  Parameter(bool value);
  Parameter(double value);
  template <typename Value>
  Parameter(const std::optional<Value>& value)
      : text(value ? Parameter(*value).text : std::nullopt) {}
  Parameter(const std::vector<double>& values);
  Parameter(const std::vector<std::string>& values);
  // NOLINTEND(google-explicit-constructor)

  std::optional<std::string> text;
};

/// One row of a result.
struct Row {
  std::vector<std::string> fields;  ///< NULL is an empty string.

  std::int64_t integer(std::size_t column) const { return std::stoll(fields.at(column)); }
  double real(std::size_t column) const { return std::stod(fields.at(column)); }
};

/// One libpq connection. Its functions throw Unavailable, or Error if the server refuses.
class Connection {
 public:
  /// `url` is anything that libpq takes.
  explicit Connection(const std::string& url);

  /// With no parameters, `sql` may hold several statements, and the rows are those of the last.
  std::vector<Row> run(std::string_view sql, const std::vector<Parameter>& parameters = {});

 private:
  std::unique_ptr<pg_conn, void (*)(pg_conn*)> connection_;
};

/// Throws InputError if `url` is malformed, or holds a password, which any user could read in `ps`.
void check_url(const std::string& url);

bool accepts_connections(const std::string& url);

}  // namespace tunefarm::db
