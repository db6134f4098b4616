#include "db/connection.h"

#include <fmt/format.h>
#include <libpq-fe.h>

#include <algorithm>
#include <array>
#include <iomanip>
#include <sstream>

#include "support/log.h"
#include "support/text.h"

namespace tunefarm::db {
namespace {

std::string one_line(const char* message) {
  return printable(join(split_text(message, " \t\n"), " "));
}

std::string array_element(const std::string& text) {
  return (std::ostringstream() << std::quoted(printable(text))).str();
}

PGconn* open(const std::string& url, const std::string& name) {
  // Later ones win, so the URL may change those before it. Empty ones do not count.
  const std::vector<std::pair<const char*, const char*>> settings{
      {"connect_timeout", "5"},
      {"keepalives_idle", "4"},  // These three notice a dead host in 10 s.
      {"keepalives_interval", "2"},
      {"tcp_user_timeout", "10000"},
      {"target_session_attrs", "read-write"},  // Or the first of several hosts may be a standby.
      {"fallback_application_name", "tunefarm"},
      {"dbname", url.c_str()},
      {"application_name", name.c_str()},
      {"client_encoding", "UTF8"},
      {nullptr, nullptr}};
  std::vector<const char*> keys;
  std::vector<const char*> values;
  for (const auto& [key, value] : settings) {
    keys.push_back(key);
    values.push_back(value);
  }
  return PQconnectdbParams(keys.data(), values.data(), 1);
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
      rows[row].fields.emplace_back(PQgetvalue(result, row, column),
                                    PQgetlength(result, row, column));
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
    : text(fmt::format("{{{}}}", fmt::join(values, ","))) {}

Parameter::Parameter(const std::vector<std::string>& values)
    : text("{" + join(values, ",", array_element) + "}") {}

Connection::Connection(const std::string& url, const std::string& name)
    : connection_(open(url, name), PQfinish) {
  if (PQstatus(connection_.get()) != CONNECTION_OK) {
    throw Unavailable("cannot reach the database: {}", one_line(PQerrorMessage(connection_.get())));
  }
  // Left alone, libpq prints the server's notices among the log's lines.
  PQsetNoticeProcessor(
      connection_.get(),
      [](void*, const char* notice) { log::info("the database says: {}", one_line(notice)); },
      nullptr);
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

std::vector<Row> Connection::run_on_bytes(std::string_view sql, const Parameters& parameters,
                                          std::optional<std::string_view> bytes) {
  constexpr int kBinary = 1;
  std::vector<const char*> values = values_of(parameters);
  std::vector<int> lengths(values.size());
  std::vector<int> formats(values.size());
  if (bytes) {
    values.push_back(bytes->data());
    lengths.push_back(static_cast<int>(bytes->size()));
    formats.push_back(kBinary);
  }
  return rows_of(checked(PQexecParams(connection_.get(), std::string(sql).c_str(),
                                      static_cast<int>(values.size()), nullptr, values.data(),
                                      lengths.data(), formats.data(), kBinary))
                     .get());
}

std::vector<Row> Connection::run_all(const std::vector<Statement>& statements) {
  // A failure to send shows in the results.
  PGconn* connection = connection_.get();
  PQenterPipelineMode(connection);
  std::size_t sent = 0;
  std::string prepared;  // The nameless statement, which lasts until the next.
  for (const auto& [sql, parameters] : statements) {
    if (sql != prepared) {
      prepared = sql;
      PQsendPrepare(connection, "", prepared.c_str(), 0, nullptr);
      ++sent;
    }
    const std::vector<const char*> values = values_of(parameters);
    PQsendQueryPrepared(connection, "", static_cast<int>(values.size()), values.data(), nullptr,
                        nullptr, 0);
    ++sent;
  }
  PQpipelineSync(connection);
  Result last(nullptr, PQclear);
  for (; sent > 0; --sent) {
    last = checked(PQgetResult(connection));
    PQclear(PQgetResult(connection));  // The null that ends each command's results.
  }
  checked(PQgetResult(connection));
  PQexitPipelineMode(connection);
  return rows_of(last.get());
}

void check_url(const std::string& url) {
  const std::unique_ptr<PQconninfoOption, void (*)(PQconninfoOption*)> options(
      PQconninfoParse(url.c_str(), nullptr), PQconninfoFree);
  if (!options) {
    throw InputError("--db needs a URL such as postgresql://user@host/database");
  }
  for (const PQconninfoOption* option = options.get(); option->keyword != nullptr; ++option) {
    if (option->val != nullptr && std::string_view(option->keyword).ends_with("password")) {
      throw InputError(
          "--db holds a password, which other users can read in the list of processes\n"
          "  put it in ~/.pgpass, in the file that PGPASSFILE names, or in PGPASSWORD");
    }
  }
}

}  // namespace tunefarm::db
