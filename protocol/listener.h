#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "protocol/keys.h"
#include "protocol/message.h"

namespace tunefarm {

/// The coordinator's end of all connections. It never blocks on sending. Not thread-safe.
///
/// A Unix socket has mode 0600, and whoever can open it needs no key. TCP always needs CURVE.
class Listener {
 public:
  struct Curve {
    KeyFile own;
    std::function<bool(const std::string& key)> admits;
  };

  /// Throws InputError unless `endpoints` are well formed, and those for TCP come with a key.
  static void check(const std::string& endpoints, bool has_key);

  /// Throws as `check` does, also for an address that it cannot have, or Error if another
  /// coordinator has the path.
  explicit Listener(const std::string& endpoints, std::optional<Curve> curve = {});
  ~Listener();

  /// Returns false, and sends nothing, if the peer is not connected or not reading.
  bool send(const Peer& peer, wire::Envelope envelope);

  /// The messages that have come, up to a few hundred. If there are none it waits up to `timeout`,
  /// or until the descriptor `wake` is readable or a signal comes. One that is garbled or of
  /// another version is refused, and never returned.
  std::vector<Message> receive(Seconds timeout, int wake = -1);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tunefarm
