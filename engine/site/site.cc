#include "engine/site/site.h"

#include <dlfcn.h>

#include <cstdlib>

#include "engine/site/lasting_farm.h"
#include "support/advice.h"

namespace tunefarm::engine {
namespace {

std::string variable_named(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

Path find_programs() {
  std::vector<Path> folders = folders_on_path();
  if (const std::string given = variable_named("TUNEFARM_BIN"); !given.empty()) {
    folders = {given};
  } else if (Dl_info own{}; ::dladdr(reinterpret_cast<void*>(&find_programs), &own) != 0) {
    folders.insert(folders.begin(), Path(own.dli_fname).parent_path() / "../bin");
  }
  if (const std::optional<Path> found = find_program("tunefarm-measure", folders)) {
    return std::filesystem::canonical(*found).parent_path();
  }
  throw Error("tunefarm's programs are not installed; set TUNEFARM_BIN to their folder");
}

}  // namespace

Connection::Connection(const Address& address, Client::Patience patience,
                       std::shared_ptr<PrivateFarm> own, std::stop_token stop,
                       std::optional<Seconds> grace)
    : own_(std::move(own)),
      stop_(std::move(stop)),
      grace_(grace),
      client_(address, patience, [this] { while_waiting(); }) {}

void Connection::while_waiting() {
  constexpr Seconds kOneWait(0.01);
  if (own_) {
    own_->check();
  }
  if (!stop_.stop_requested()) {
    return;
  }
  if (!grace_) {
    throw StoppedError();
  }
  *grace_ -= kOneWait;
  if (*grace_ < Seconds(0)) {
    throw Error("interrupted while the farm was not answering; the trials that it stored are kept");
  }
}

Site::Site(FarmSettings settings) : settings_(std::move(settings)) {
  auto& [endpoint, key, state, programs] = settings_;
  if (!endpoint.empty() && !state.empty()) {
    throw InputError("give {} or {}, not both", advice::option("farm"), advice::option("state"));
  }
  endpoint = endpoint.empty() && state.empty() ? variable_named("TUNEFARM_FARM") : endpoint;
  key = key.empty() ? Path(variable_named("TUNEFARM_KEY")) : key;
  programs = programs.empty() ? find_programs() : std::filesystem::absolute(programs);
}

Path Site::state() const {
  return state_folder(settings_.state);
}

bool Site::has_records() const {
  return !endpoint().empty() || db::PrivateServer::exists(state());
}

void Site::require_records() const {
  if (!has_records()) {
    throw InputError("nothing is stored in {} yet\n  choose a farm with {} or {}", state().string(),
                     advice::option("state"), advice::option("farm"));
  }
}

std::optional<std::string> Site::lasting_endpoint() const {
  return endpoint().empty() ? LastingFarm::socket_if_up(state()) : endpoint();
}

std::shared_ptr<PrivateFarm> Site::private_farm() {
  const std::scoped_lock lock(mutex_);
  if (!own_ || own_->has_failed()) {
    own_ = std::make_shared<PrivateFarm>(state(), programs());
  }
  return own_;
}

std::unique_ptr<Connection> Site::open(const std::string& to, std::shared_ptr<PrivateFarm> own,
                                       const std::stop_token& stop,
                                       std::optional<Seconds> grace) const {
  // A private server may have to recover from a crash first, and a standby has to take over.
  const Seconds to_connect(endpoint().empty() ? 120 : (Address{to}.uses_tcp() ? 8 : 2));
  return std::make_unique<Connection>(Address{to, key()}, Client::Patience{to_connect},
                                      std::move(own), stop, grace);
}

std::unique_ptr<Connection> Site::connect(const std::stop_token& stop) {
  if (const std::optional<std::string> lasting = lasting_endpoint()) {
    return open(*lasting, nullptr, stop, std::nullopt);
  }
  const std::shared_ptr<PrivateFarm> own = private_farm();
  return open(own->endpoint(), own, stop, std::nullopt);
}

std::unique_ptr<Connection> Site::connect_lasting(const std::stop_token& stop) const {
  if (const std::optional<std::string> lasting = lasting_endpoint()) {
    return open(*lasting, nullptr, stop, std::nullopt);
  }
  throw InputError(
      "this needs a lasting farm, and none is up on {}\n  start one with 'tunefarm up', or name "
      "one "
      "with {}",
      state().string(), advice::option("farm"));
}

std::unique_ptr<Connection> Site::connect_for_job(const Crew& crew, const std::stop_token& stop) {
  constexpr Seconds kTimeToStore(5);
  if (!endpoint().empty()) {
    return open(endpoint(), nullptr, stop, kTimeToStore);
  }
  const std::shared_ptr<PrivateFarm> own = private_farm();
  own->hire(crew);
  return open(own->endpoint(), own, stop, kTimeToStore);
}

Path state_folder(const Path& given) {
  Path chosen = given.empty() ? Path(variable_named("TUNEFARM_STATE")) : given;
  if (std::error_code ignored; exists(chosen, ignored) && !is_directory(chosen, ignored)) {
    throw InputError("{} is not a folder", advice::option("state", chosen.string()));
  }
  if (!chosen.empty()) {
    return chosen;
  }
  if (const Path base = variable_named("XDG_STATE_HOME"); base.is_absolute()) {
    return base / "tunefarm";
  }
  if (const Path home = variable_named("HOME"); !home.empty()) {
    return home / ".local/state/tunefarm";
  }
  throw InputError("neither XDG_STATE_HOME nor HOME is set; choose a state folder with {}",
                   advice::option("state", "DIR"));
}

}  // namespace tunefarm::engine
