#include "db/connection.h"

#include <libpq-fe.h>

#include <algorithm>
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
  // The URL comes last, so that what it says wins. The rest notices a dead host in 10 s.
  constexpr std::array<const char*, 7> kKeys{"connect_timeout",
                                             "keepalives_idle",
                                             "keepalives_interval",
                                             "tcp_user_timeout",
                                             "fallback_application_name",
                                             "dbname",
                                             nullptr};
  const std::array<const char*, 7> values{"5", "4", "2", "10000", "tunefarm", url.c_str(), nullptr};
  return PQconnectdbParams(kKeys.data(), values.data(), 1);
}

std::vector<const char*> values_of(const Parameters& parameters) {
  std::vector<const char*> values;
  values.reserve(parameters.size());
  for (const Parameter& parameter : parameters) {
    values.push_back(parameter.text ? parameter.text->c_str() : nullptr);
  }
  return values;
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

Connection::Result Connection::checked(PGresult* result) const {
  Result owned(result, PQclear);
  const ExecStatusType status = PQresultStatus(result);
  if (status == PGRES_COMMAND_OK || status == PGRES_TUPLES_OK || status == PGRES_PIPELINE_SYNC) {
    return owned;
  }
  const std::string reason = one_line(PQerrorMessage(connection_.get()));
  const char* field = PQresultErrorField(result, PG_DIAG_SQLSTATE);
  const std::string_view code = field == nullptr ? "" : field;
  // These pass: a broken connection, a read-only replica, a deadlock, a full disk, a server that is
  // stopping, and a failure of its files.
  constexpr std::array kPassing{"08", "25006", "40", "53", "57", "58"};
  if (PQstatus(connection_.get()) != CONNECTION_OK || code.empty() ||
      std::ranges::any_of(kPassing, [&](const char* kind) { return code.starts_with(kind); })) {
    throw Unavailable("lost the database: {}", reason);
  }
  throw Refused("the database refused: {}", reason);
}

std::vector<Row> Connection::run(std::string_view sql, const Parameters& parameters) {
  const std::vector<const char*> values = values_of(parameters);
  const std::string text(sql);
  PGconn* connection = connection_.get();
  return rows_of(checked(values.empty() ? PQexec(connection, text.c_str())
                                        : PQexecParams(connection, text.c_str(),
                                                       static_cast<int>(values.size()), nullptr,
                                                       values.data(), nullptr, nullptr, 0))
                     .get());
}

const std::string& Connection::prepared(std::string_view sql) {
  if (!prepared_.contains(sql)) {
    const std::string name = std::to_string(prepared_.size());
    checked(PQprepare(connection_.get(), name.c_str(), std::string(sql).c_str(), 0, nullptr));
    prepared_.emplace(sql, name);
  }
  return prepared_.at(sql);
}

void Connection::run_all(const std::vector<Statement>& statements) {
  std::vector<const char*> names;
  for (const Statement& statement : statements) {
    names.push_back(prepared(statement.sql).c_str());
  }
  // A failure to send shows in the results.
  PGconn* connection = connection_.get();
  PQenterPipelineMode(connection);
  for (std::size_t i = 0; i < statements.size(); ++i) {
    const std::vector<const char*> values = values_of(statements[i].parameters);
    PQsendQueryPrepared(connection, names[i], static_cast<int>(values.size()), values.data(),
                        nullptr, nullptr, 0);
  }
  PQpipelineSync(connection);
  for (std::size_t i = 0; i < statements.size(); ++i) {
    checked(PQgetResult(connection));
    PQclear(PQgetResult(connection));  // The null that ends each statement's results.
  }
  checked(PQgetResult(connection));
  PQexitPipelineMode(connection);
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
