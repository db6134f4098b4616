#pragma once

#include <cstdint>
#include <cstdlib>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "support/error.h"

struct pg_conn;
struct pg_result;

namespace tunefarm::db {

/// The server cannot be reached, or went away. Whether a commit took effect is then unknown.
class Unavailable : public Error {
 public:
  using Error::Error;
};

/// The server will not do that, now or later.
class Refused : public Error {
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

using Parameters = std::vector<Parameter>;

struct Statement {
  std::string_view sql;
  Parameters parameters;
};

/// One row of a result.
struct Row {
  std::vector<std::string> fields;  ///< NULL is an empty string.

  std::int64_t integer(std::size_t column) const { return std::stoll(fields.at(column)); }
  double real(std::size_t column) const { return std::atof(fields.at(column).c_str()); }
  std::optional<double> real_if_any(std::size_t column) const {
    return fields.at(column).empty() ? std::nullopt : std::optional(real(column));
  }
};

/// One libpq connection, to a server that takes writes. It leaves nothing on the server between
/// transactions, since a pooler may give each to another. Its functions throw Unavailable or
/// Refused.
class Connection {
 public:
  /// `url` is anything that libpq takes. A `name` goes before its application_name.
  explicit Connection(const std::string& url, const std::string& name = {});

  /// With no parameters, `sql` may hold several statements, and the rows are those of the last.
  std::vector<Row> run(std::string_view sql, const Parameters& parameters = {});

  /// The same with any `bytes` as one more parameter. Every column of its rows must be a bytea.
  std::vector<Row> run_on_bytes(std::string_view sql, const Parameters& parameters,
                                std::optional<std::string_view> bytes = {});

  /// Runs them in order and in one transaction, without waiting for each. The rows are those of the
  /// last. After a failure the connection is of no more use.
  std::vector<Row> run_all(const std::vector<Statement>& statements);

 private:
  using Result = std::unique_ptr<pg_result, void (*)(pg_result*)>;

  /// Takes ownership of `result`, and throws if it is a failure.
  Result checked(pg_result* result) const;

  std::unique_ptr<pg_conn, void (*)(pg_conn*)> connection_;
};

/// Throws InputError if `url` is malformed, or holds a password, which any user could read in `ps`.
void check_url(const std::string& url);

}  // namespace tunefarm::db
