#pragma once

#include <farm.pb.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "support/basics.h"

namespace tunefarm {

inline constexpr std::uint32_t kProtocolVersion = 1;
inline constexpr std::int64_t kMaxMessageBytes = 64 << 20;

/// Tells apart the connections to a listening socket. It proves nothing about who is there.
using Peer = std::string;

struct Message {
  Peer peer;
  wire::Envelope envelope;
};

/// A ZeroMQ socket that carries Envelopes. It never blocks on sending. Not thread-safe.
///
/// An endpoint is `ipc://PATH`, or just the path: a Unix socket that only its owner can open. The
/// path may be of any length. Anything else throws InputError, since nothing is authenticated.
class Socket {
 public:
  /// Throws Error if another process listens there.
  static Socket listen(const std::string& endpoint);

  /// Keeps connecting, and reconnecting, in the background.
  static Socket connect(const std::string& endpoint);

  Socket(Socket&& other) noexcept;
  ~Socket();

  /// Returns false, and sends nothing, if the peer is not connected or not reading.
  bool send(wire::Envelope envelope, const Peer& peer = {});

  /// Waits up to `timeout`, or until the descriptor `wake` is readable or a signal comes. A message
  /// that is garbled or of another version is refused by a listening socket, and never returned.
  std::optional<Message> receive(Seconds timeout, int wake = -1);

 private:
  struct State;
  explicit Socket(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

/// An envelope that holds a Refusal.
wire::Envelope refusal(wire::Refusal::Cause cause, std::string_view reason);

/// "build_failed", as in the database and in metrics.
std::string outcome_name(wire::Outcome outcome);

/// A result that says ok, and nothing else yet.
wire::Result success();

/// A result with nothing but its outcome and the reason for it.
wire::Result failure(wire::Outcome outcome, std::string_view reason);

}  // namespace tunefarm
