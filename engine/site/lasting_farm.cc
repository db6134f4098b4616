#include "engine/site/lasting_farm.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <sys/file.h>

#include <nlohmann/json.hpp>
#include <thread>

#include "client/client.h"
#include "protocol/keys.h"
#include "protocol/listener.h"
#include "support/error.h"
#include "support/host.h"
#include "support/http.h"
#include "support/secret.h"

namespace tunefarm::engine {
namespace {

namespace fs = std::filesystem;

std::string socket_in(const Path& state) {
  return "ipc://" + fs::absolute(state / "farm.sock").string();
}

/// `usual`, or else any port that is free on loopback.
int free_port(std::uint16_t usual) {
  const Descriptor probe(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const int yes = 1;
  ::setsockopt(probe.get(), SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
  sockaddr_in address{AF_INET, htons(usual), {htonl(INADDR_LOOPBACK)}, {}};
  socklen_t size = sizeof address;
  if (::bind(probe.get(), reinterpret_cast<sockaddr*>(&address), size) != 0 && usual != 0) {
    return free_port(0);
  }
  ::getsockname(probe.get(), reinterpret_cast<sockaddr*>(&address), &size);
  return ntohs(address.sin_port);
}

/// `address` as others would say it.
std::string for_others(std::string address) {
  for (const std::string_view anywhere : {"*:", "0.0.0.0:", "[::]:"}) {
    if (const std::size_t at = address.find("//" + std::string(anywhere));
        at != std::string::npos) {
      address.replace(at + 2, anywhere.size() - 1, host::name());
    }
  }
  return address;
}

Descriptor claim(const Path& state) {
  Descriptor lock = open_file(state / "up.lock", O_RDONLY | O_CREAT, 0644);
  for (int tries = 0; !try_lock(lock); ++tries) {  // A command that looks holds it for a moment.
    if (tries == 20) {
      throw Error("a farm is already up on {}", state.string());
    }
    std::this_thread::sleep_for(Seconds(0.01));
  }
  return lock;
}

void make_keys(const Path& folder) {
  if (!fs::exists(folder)) {
    const Path draft = folder.string() + ".new";
    fs::remove_all(draft);
    write_farm_keys(draft);
    fs::rename(draft, folder);
  }
}

/// Returns the dashboard's link.
std::string guard_dashboard(LastingSettings& settings, const Path& keys) {
  if (settings.http == "off") {
    return "";
  }
  if (settings.http.empty()) {
    settings.http = fmt::format("127.0.0.1:{}", free_port(7480));
  }
  std::string page = for_others("http://" + settings.http + "/");
  if (!settings.http_token_file.empty()) {
    return page;
  }
  settings.http_token_file = keys / "http.token";
  if (!fs::exists(settings.http_token_file)) {
    write_secret(settings.http_token_file, new_token() + "\n");
    give_to_folder_owner(settings.http_token_file);
  }
  return page + "?token=" + http::encoded(read_token(settings.http_token_file));
}

/// Empty for a file that no worker could use.
std::string public_key_in(const Path& file) try {
  return read_key(file).holder.key;
} catch (const InputError&) {
  return "";
}

LastingSettings checked(LastingSettings settings) {
  Listener::check(settings.listen, true);
  settings.state = fs::absolute(settings.state);
  return settings;
}

}  // namespace

LastingFarm::LastingFarm(LastingSettings settings, const Path& programs, const Configuration& told,
                         const std::stop_token& stop)
    : settings_(checked(std::move(settings))),
      services_(settings_.state, programs, std::nullopt, told),
      lock_(claim(settings_.state)) {
  make_keys(keys());
  dashboard_ = guard_dashboard(settings_, keys());
  services_.add_coordinator({"--listen", settings_.listen + "," + socket(), "--farm-key",
                             keys() / "coordinator.key", "--http", settings_.http,
                             "--http-token-file", settings_.http_token_file, "--metrics",
                             settings_.metrics});
  const auto tend = [&] {
    if (stop.stop_requested()) {
      throw Error("stopped before the farm was up");
    }
    services_.tend();
  };
  Client({socket()}, {.to_connect = Seconds(600)}, tend).devices();
  services_.add_workers(settings_.crew, socket());
  services_.spare_workers();
  services_.tend();
}

std::string LastingFarm::endpoint() const {
  return for_others(settings_.listen);
}

std::string LastingFarm::socket() const {
  return socket_in(settings_.state);
}

bool LastingFarm::takes_key_of(const std::string& role) const {
  const std::string ours = public_key_in(keys() / (role + ".key"));
  const auto view = nlohmann::json::parse(Client({socket()}, {}).view(wire::View::KEYS));
  return std::ranges::any_of(view.at("keys"), [&](const nlohmann::json& key) {
    return key.at("public_key") == ours && key.at("revoked_at").is_null();
  });
}

std::optional<std::string> LastingFarm::socket_if_up(const Path& state) {
  const Descriptor lock(::open((state / "up.lock").c_str(), O_RDONLY | O_CLOEXEC));
  const bool is_held = lock && ::flock(lock.get(), LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
  return is_held ? std::optional(socket_in(state)) : std::nullopt;
}

}  // namespace tunefarm::engine
