#include "db/private_server.h"

#include <embedded/preloads.h>
#include <fcntl.h>
#include <pwd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <thread>

#include "db/host_claim.h"
#include "support/advice.h"
#include "support/error.h"
#include "support/text.h"

namespace tunefarm::db {
namespace {

namespace fs = std::filesystem;

Path lock_path(const Path& state) {
  return state / "postgres.lock";
}
Path version_file(const Path& state) {
  return state / "postgres/data/PG_VERSION";
}

std::optional<Account> server_account(const Path& state) {
  if (::geteuid() != 0) {
    return std::nullopt;
  }
  for (const Path& folder : {state / "postgres", state}) {  // Under sudo they may be a user's.
    if (struct stat status{}; ::stat(folder.c_str(), &status) == 0 && status.st_uid != 0) {
      return Account{status.st_uid, status.st_gid};
    }
  }
  constexpr Account kNobody{65534, 65534};
  const passwd* postgres = ::getpwnam("postgres");
  return postgres == nullptr ? kNobody : Account{postgres->pw_uid, postgres->pw_gid};
}

std::string disk_hint(const Path& state) {
  std::error_code error;
  const std::uintmax_t mebibytes = fs::space(state, error).available >> 20;
  return mebibytes < 64 ? fmt::format(
                              "\n  no space: the disk of {} has only {} MiB free; free some, or "
                              "choose another folder with {}",
                              state.string(), mebibytes, advice::option("state"))
                        : "";
}

/// The wheel's server has no time zones, and would refuse data whose settings name one. This file
/// overrides those. Times are stored in UTC whatever it says.
void use_no_time_zone(const Path& data) {
  constexpr std::string_view kSettings = "timezone = 'GMT'\nlog_timezone = 'GMT'\n";
  const Descriptor file = open_file(data / "postgresql.auto.conf", O_RDWR | O_APPEND | O_NOFOLLOW);
  if (read_all(file).find(kSettings) == std::string::npos) {
    write_all(file, kSettings);
  }
}

}  // namespace

std::vector<std::string> environment_without_postgres() {
  std::vector<std::string> variables = own_environment();
  std::erase_if(variables, [](const std::string& variable) { return variable.starts_with("PG"); });
  return variables;
}

Path find_server_programs(const Path& state, const Path& programs) {
  const std::string wanted = join(split_text(read_if_present(version_file(state)), "\n"), "");
  std::vector<Path> folders;
  // A wheel's own server comes before any of the system's, which Debian keeps off PATH.
  for (const Path& prefix : {programs.empty() ? "/usr" : programs.parent_path(), Path("/usr")}) {
    for (int major = 30; major >= 12; --major) {
      if (wanted.empty() || wanted == std::to_string(major)) {
        folders.push_back(prefix / fmt::format("lib/postgresql/{}/bin", major));
      }
    }
  }
  std::ranges::move(folders_on_path(), std::back_inserter(folders));
  if (const std::optional<Path> initdb = find_program("initdb", folders)) {
    return initdb->parent_path();
  }
  throw Error(
      "PostgreSQL's server is not installed\n  on Debian, run: sudo apt-get install postgresql{}",
      wanted.empty() ? "" : "-" + printable(wanted));
}

bool PrivateServer::exists(const Path& state) {
  // A folder that we may not look into counts, so that the caller learns why it cannot be used.
  return ::access(version_file(state).c_str(), F_OK) == 0 || errno == EACCES;
}

bool PrivateServer::is_running(const Path& state) {
  const Descriptor lock(::open(lock_path(state).c_str(), O_RDONLY | O_CLOEXEC));
  return lock && !try_lock(lock);
}

PrivateServer::PrivateServer(const Path& state, Path programs)
    : state_(state), programs_(std::move(programs)) {
  check_claim(state);
  make_private_folder(state);
  account_ = server_account(state);
  make_private_folder(state / "postgres");
  // The server reaches its folder through this descriptor. That needs no permission on the folders
  // above, such as root's home, and keeps the socket's path short.
  folder_ = open_file(state / "postgres", O_RDONLY | O_DIRECTORY);
  if (account_ && ::fchown(folder_.get(), account_->user, account_->group) != 0) {
    throw Error("cannot give {} to the user that runs PostgreSQL: {}",
                (state / "postgres").string(), errno_text(errno));
  }
}

PrivateServer::~PrivateServer() {
  if (server_) {
    server_->stop(SIGINT, Seconds(20));  // PostgreSQL's fast shutdown.
  }
  if (lock_) {
    try {
      check_claim(state_);
      release_claim(state_);
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a stale claim harms no data.
    }
  }
}

std::string PrivateServer::url() const {
  return fmt::format("host=/proc/{}/fd/{} port=5432 user=tunefarm dbname=postgres", ::getpid(),
                     folder_.get());
}

std::optional<std::string> PrivateServer::tend() {
  std::optional<std::string> death;
  if (server_ && server_->ended()) {
    death = "PostgreSQL " + server_->describe_end();
    if (!restarts_.allow()) {
      throw Error("{}:\n{}{}", *death, last_lines(log_), disk_hint(state_));
    }
    server_.reset();
    lock_ = Descriptor();
  }
  if (server_) {
    return std::nullopt;
  }
  // Each of the server's processes inherits the lock, so it is free only when all are gone.
  if (Descriptor lock = open_file(lock_path(state_), O_RDONLY | O_CREAT, 0644); try_lock(lock)) {
    claim(state_);
    lock_ = std::move(lock);
    if (!exists(state_)) {
      create_database();
    }
    start();
  }
  return death;
}

/// The server says so in its lock file, which outlasts one that was killed. Its socket does not.
bool PrivateServer::is_ready() const {
  const Descriptor probe(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  sockaddr_un address{AF_UNIX, {}};
  (folder_.path() + "/.s.PGSQL.5432").copy(address.sun_path, sizeof address.sun_path - 1);
  return trimmed(read_if_present(folder_.path() + "/data/postmaster.pid")).ends_with("ready") &&
         ::connect(probe.get(), reinterpret_cast<sockaddr*>(&address), sizeof address) == 0;
}

void PrivateServer::await() {
  for (tend(); !is_ready(); tend()) {
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
}

void PrivateServer::run_client(const std::string& program,
                               std::vector<std::string> arguments) const {
  arguments.insert(arguments.begin(), {"--dbname", url()});
  const Descriptor output = memory_file("");
  Process client({.program = find_server_programs(state_, programs_) / program,
                  .arguments = std::move(arguments),
                  .output = output.get(),
                  .environment = environment_without_postgres()});
  while (!client.ended(Seconds(1))) {
  }
  if (!client.succeeded()) {
    throw Error("{} {}:\n{}", program, client.describe_end(), last_lines(output));
  }
}

Command PrivateServer::command(const std::string& program, std::vector<std::string> arguments,
                               int output) {
  if (!server_programs_) {
    server_programs_.emplace(find_server_programs(state_, programs_), account_);
  }
  return {.program = server_programs_->folder() / program,
          .arguments = std::move(arguments),
          .output = output,
          .inherited = {folder_.get(), lock_.get()},
          .account = account_,
          .orphan_signal = SIGQUIT,  // Its immediate shutdown, which takes its children along.
          .environment = environment_without_postgres()};
}

void PrivateServer::create_database() {
  const Path draft = folder_.path() + "/data.new";
  fs::remove_all(draft);
  const Descriptor output = memory_file("");
  const Descriptor any_user = memory_file(embedded::preloads::any_user);
  Command creation = command("initdb",
                             {"--pgdata", draft, "--username=tunefarm", "--auth=trust",
                              "--encoding=UTF8", "--locale=C", "--wal-segsize=1"},
                             output.get());
  creation.inherited.push_back(any_user.get());
  creation.environment.push_back("LD_PRELOAD=" + any_user.path());
  Process initdb(creation);
  if (!initdb.ended(Seconds(300)) || !initdb.succeeded()) {
    throw Error("cannot create a database in {}:\n{}{}", state_.string(), last_lines(output),
                disk_hint(state_));
  }
  fs::rename(draft, folder_.path() + "/data");
  ::fsync(folder_.get());
}

void PrivateServer::start() {
  // Our lock proves that no server runs, whichever process has since got the id that these hold.
  fs::remove(folder_.path() + "/data/postmaster.pid");
  fs::remove(folder_.path() + "/.s.PGSQL.5432.lock");
  use_no_time_zone(folder_.path() + "/data");
  log_ = open_log(state_ / "logs/postgres.log");
  server_.emplace(
      command("postgres",
              {"-D", folder_.path() + "/data", "--unix_socket_directories=" + folder_.path(),
               "--listen_addresses=", "--port=5432", "--shared_buffers=16MB",
               "--dynamic_shared_memory_type=mmap", "--max_wal_size=64MB", "--min_wal_size=4MB",
               "--jit=off"},
              log_.get()));
}

}  // namespace tunefarm::db
