#include "engine/admin/backup.h"

#include <fcntl.h>

#include "db/host_claim.h"
#include "db/private_server.h"
#include "engine/output_path.h"
#include "support/error.h"
#include "support/hash.h"

namespace tunefarm::engine {

namespace {
namespace fs = std::filesystem;
}

void backup(const Path& state, const Path& programs, const Path& file) {
  if (!db::PrivateServer::exists(state)) {
    throw InputError(
        "nothing is stored in {} yet\n  run it where the farm is, with that farm's --state",
        state.string());
  }
  check_output(file, {});
  const Path output = fs::weakly_canonical(fs::absolute(file));  // A link stays a link.
  if (fs::is_other(output)) {
    throw InputError("-o {} is a device or a pipe, and a backup needs a file", file.string());
  }
  db::PrivateServer server(state, programs);
  server.await();
  const Path draft = fmt::format("{}.{:x}", output.string(), random_id());
  open_file(draft, O_WRONLY | O_CREAT | O_EXCL);  // As private as the database.
  try {
    server.run_client("pg_dump", {"--format=custom", "--schema=tunefarm", "--file", draft});
  } catch (const Error&) {
    fs::remove(draft);
    throw;
  }
  fs::rename(draft, output);
}

void restore(const Path& state, const Path& programs, const Path& file) {
  if (!fs::is_regular_file(file)) {
    throw InputError("{}: there is no such file", file.string());
  }
  if (db::PrivateServer::exists(state)) {
    throw InputError(
        "{} holds a database, which is never overwritten\n  give a new folder with --state",
        state.string());
  }
  try {
    db::PrivateServer server(state, programs);
    server.await();
    server.run_client("pg_restore", {"--single-transaction", "--no-owner", "--no-privileges",
                                     fs::absolute(file)});
  } catch (const Error& error) {
    if (!db::PrivateServer::is_running(state)) {
      fs::remove_all(state / "postgres/data");
    }
    throw Error("cannot restore {}: {}", file.string(), error.what());
  }
}

std::optional<std::string> release(const Path& state) {
  if (db::PrivateServer::is_running(state)) {
    throw Error("a tunefarm command is using {} now; stop that first", state.string());
  }
  return db::release_claim(state);
}

}  // namespace tunefarm::engine
