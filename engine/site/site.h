#pragma once

#include <tunefarm/farm.h>

#include <mutex>

#include "client/client.h"
#include "engine/site/private_farm.h"

namespace tunefarm::engine {

/// One caller's line to a farm. It keeps a private farm running. Not thread-safe.
class Connection {
 public:
  /// Once `stop` is asked for, a call waits only `grace` more, if that.
  Connection(const Address& address, Client::Patience patience, std::shared_ptr<PrivateFarm> own,
             std::stop_token stop, std::optional<Seconds> grace);

  Client& client() { return client_; }
  bool is_lasting() const { return !own_; }

 private:
  void while_waiting();

  std::shared_ptr<PrivateFarm> own_;
  std::stop_token stop_;
  std::optional<Seconds> grace_;
  Client client_;
};

/// Where a Farm is: at an endpoint, or else on a state folder. Thread-safe.
class Site {
 public:
  /// Fills in from the environment what `settings` leaves out. Throws InputError.
  explicit Site(FarmSettings settings);

  const std::string& endpoint() const { return settings_.endpoint; }
  const Path& key() const { return settings_.key; }
  const Path& programs() const { return settings_.programs; }

  /// Throws InputError if there is none.
  Path state() const;

  /// Whether there is a running farm or a database to ask.
  bool has_records() const;

  /// Throws InputError unless there is.
  void require_records() const;

  /// To the endpoint, or to the farm that is up on the state folder, or else to a private one.
  std::unique_ptr<Connection> connect(const std::stop_token& stop = {});

  /// Never to a private one. Throws InputError if no farm is up.
  std::unique_ptr<Connection> connect_lasting(const std::stop_token& stop = {}) const;

  /// Without an endpoint, always to a private one, which is then sure to have `crew`.
  std::unique_ptr<Connection> connect_for_job(const Crew& crew, const std::stop_token& stop);

 private:
  std::optional<std::string> lasting_endpoint() const;
  std::shared_ptr<PrivateFarm> private_farm();
  std::unique_ptr<Connection> open(const std::string& endpoint, std::shared_ptr<PrivateFarm> own,
                                   const std::stop_token& stop, std::optional<Seconds> grace) const;

  FarmSettings settings_;
  std::mutex mutex_;
  std::shared_ptr<PrivateFarm> own_;
};

/// `given`, or else the default state folder. Throws InputError.
Path state_folder(const Path& given);

}  // namespace tunefarm::engine
