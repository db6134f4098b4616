#pragma once

#include <stop_token>

#include "engine/site/services.h"

namespace tunefarm::engine {

struct LastingSettings {
  Path state = {};
  std::string listen = {};
  std::string http = {};  ///< These three may be empty, for their defaults.
  std::string http_token_file = {};
  std::string metrics = {};
  Crew crew = {};
};

/// A farm on this machine for others to join. Use it from one thread.
class LastingFarm {
 public:
  /// The Unix socket of the one that is up on `state`, if any.
  static std::optional<std::string> socket_if_up(const Path& state);

  /// Makes its keys if it has none, and returns once it is up. Its services get what `told` says.
  LastingFarm(LastingSettings settings, const Path& programs, const Configuration& told,
              const std::stop_token& stop);

  /// These are as others would say them. The dashboard's link is empty if it is off, and carries
  /// the token unless that is the user's own.
  std::string endpoint() const;
  std::string socket() const;
  const std::string& dashboard() const { return dashboard_; }
  Path keys() const { return settings_.state / "keys"; }

  /// Whether the farm takes the key that `keys` has for that role.
  bool takes_key_of(const std::string& role) const;

  Services& services() { return services_; }

 private:
  LastingSettings settings_;
  Services services_;
  Descriptor lock_;
  std::string dashboard_;
};

}  // namespace tunefarm::engine
