#include "db/connection.h"

#include <libpq-fe.h>

#include <array>

#include "support/text.h"

namespace tunefarm::db {
namespace {

std::string one_line(const char* message) {
  return printable(join(split_text(message, " \t\n"), " "));
}

std::string array_element(const std::string& text) {
  std::string quoted = "\"";
  for (const char c : printable(text)) {
    quoted += c == '"' || c == '\\' ? "\\" : "";
    quoted += c;
  }
  return quoted + "\"";
}

PGconn* open(const std::string& url) {
  // The URL comes last, so that what it says wins. The rest notices a dead server within a minute.
  constexpr std::array<const char*, 6> kKeys{"connect_timeout",  "keepalives_idle",
                                             "tcp_user_timeout", "fallback_application_name",
                                             "dbname",           nullptr};
  const std::array<const char*, 6> values{"10", "20", "40000", "tunefarm", url.c_str(), nullptr};
  return PQconnectdbParams(kKeys.data(), values.data(), 1);
}

std::vector<Row> rows_of(const PGresult* result) {
  std::vector<Row> rows(PQntuples(result));
  for (int row = 0; row < PQntuples(result); ++row) {
    for (int column = 0; column < PQnfields(result); ++column) {
      rows[row].fields.emplace_back(PQgetvalue(result, row, column));
    }
  }
  return rows;
}

}  // namespace

Parameter::Parameter(const std::string& value) : text(printable(value)) {}
Parameter::Parameter(std::int64_t value) : text(std::to_string(value)) {}
Parameter::Parameter(bool value) : text(value ? "true" : "false") {}
Parameter::Parameter(double value) : text(fmt::format("{}", value)) {}
Parameter::Parameter(const std::vector<double>& values)
    : text("{" + join(values, ",", [](double value) { return fmt::format("{}", value); }) + "}") {}

Parameter::Parameter(const std::vector<std::string>& values)
    : text("{" + join(values, ",", array_element) + "}") {}

Connection::Connection(const std::string& url) : connection_(open(url), PQfinish) {
  if (PQstatus(connection_.get()) != CONNECTION_OK) {
    throw Unavailable("cannot reach the database: {}", one_line(PQerrorMessage(connection_.get())));
  }
}

std::vector<Row> Connection::run(std::string_view sql, const std::vector<Parameter>& parameters) {
  std::vector<const char*> values;
  values.reserve(parameters.size());
  for (const Parameter& parameter : parameters) {
    values.push_back(parameter.text ? parameter.text->c_str() : nullptr);
  }
  const std::string text(sql);
  const std::unique_ptr<PGresult, void (*)(PGresult*)> result(
      values.empty()
          ? PQexec(connection_.get(), text.c_str())
          : PQexecParams(connection_.get(), text.c_str(), static_cast<int>(values.size()), nullptr,
                         values.data(), nullptr, nullptr, 0),
      PQclear);
  const ExecStatusType status = PQresultStatus(result.get());
  if (status == PGRES_COMMAND_OK || status == PGRES_TUPLES_OK) {
    return rows_of(result.get());
  }
  const std::string reason = one_line(PQerrorMessage(connection_.get()));
  const char* code = PQresultErrorField(result.get(), PG_DIAG_SQLSTATE);
  // Class 57 is a server that is stopping, and class 40 a deadlock: both pass.
  const std::string_view kind = code == nullptr ? "" : std::string_view(code).substr(0, 2);
  if (PQstatus(connection_.get()) != CONNECTION_OK || kind.empty() || kind == "57" ||
      kind == "40") {
    throw Unavailable("lost the database: {}", reason);
  }
  throw Error("the database refused: {}", reason);
}

void check_url(const std::string& url) {
  const std::unique_ptr<PQconninfoOption, void (*)(PQconninfoOption*)> options(
      PQconninfoParse(url.c_str(), nullptr), PQconninfoFree);
  if (!options) {
    throw InputError("--db needs a URL such as postgresql://user@host/database");
  }
  for (const PQconninfoOption* option = options.get(); option->keyword != nullptr; ++option) {
    if (option->val != nullptr && std::string_view(option->keyword) == "password") {
      throw InputError(
          "--db holds a password, which other users can read in the list of processes\n"
          "  put it in ~/.pgpass, in the file that PGPASSFILE names, or in PGPASSWORD");
    }
  }
}

bool accepts_connections(const std::string& url) {
  return PQping(url.c_str()) == PQPING_OK;
}

}  // namespace tunefarm::db
