#pragma once

#include <condition_variable>
#include <functional>
#include <map>
#include <mutex>
#include <optional>

#include "protocol/message.h"

namespace tunefarm::coordinator {

/// Lets the HTTP server's threads ask as any client does, under the same roles and limits.
class Portal {
 public:
  /// Requests go to `deliver` from now on. It is empty while this coordinator does not lead.
  void attach(std::function<void(Message)> deliver);

  /// Waits a few seconds for the answer. Without one, it returns a refusal.
  wire::Envelope ask(wire::Envelope request);

  static bool owns(const Peer& peer) { return peer.starts_with('\xff'); }
  void reply(const Peer& peer, wire::Envelope answer);

 private:
  std::mutex mutex_;
  std::condition_variable replied_;
  std::function<void(Message)> deliver_;
  std::map<Peer, std::optional<wire::Envelope>> answers_;
  std::int64_t requests_ = 0;
};

}  // namespace tunefarm::coordinator
