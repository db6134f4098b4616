#pragma once

#include <memory>
#include <optional>
#include <string>

#include "protocol/message.h"
#include "support/file.h"

namespace tunefarm {

/// How to reach a farm.
struct Address {
  /// `tcp://HOST:PORT` or `ipc://PATH`. A farm with a standby has several, with commas between.
  std::string endpoints;
  Path key_file = {};  ///< Only TCP needs one.

  bool uses_tcp() const;
};

/// A worker's or a client's end of its connections. It keeps connecting, and reconnecting, in the
/// background, and never blocks on sending. Not thread-safe.
///
/// Only a farm's leader listens, and every request is safe to repeat. So a message goes to each
/// endpoint that is connected, and failing over takes no code.
class Link {
 public:
  /// Throws InputError.
  explicit Link(const Address& address);
  ~Link();

  /// Returns false, and sends nothing, if no coordinator is connected and reading.
  bool send(wire::Envelope envelope);

  /// Waits up to `timeout`, or until a signal comes. Throws InputError if the farm refuses the key.
  std::optional<wire::Envelope> receive(Seconds timeout);

  /// "cannot reach a farm at ...", with the likely cause.
  std::string diagnosis() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tunefarm
