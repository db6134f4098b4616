#pragma once

#include <map>
#include <string>
#include <unordered_map>
#include <variant>
#include <vector>

#include "protocol/keys.h"
#include "protocol/message.h"

namespace tunefarm::coordinator {

/// Who sent a message.
struct Caller {
  std::string name;
  bool is_admin = false;
};

/// Decides whether a message is heard at all: by its key, that key's role, its size and its rate.
class Gate {
 public:
  /// What the HTTP API's requests carry in place of a key. They are read-only.
  static constexpr const char* kHttp = "http";

  /// `local_user` owns the Unix socket, and may do anything through it.
  explicit Gate(std::string local_user) : local_user_(std::move(local_user)) {}

  /// The keys that are in force from now on.
  void set_keys(const std::vector<PublicKey>& keys);

  bool knows(const std::string& key) const { return key.empty() || keys_.contains(key); }

  /// Empty for the Unix socket's.
  std::string name_of(const std::string& key) const {
    return keys_.contains(key) ? keys_.at(key).name : "";
  }

  /// The caller, or else a refusal.
  std::variant<Caller, wire::Envelope> admit(const Message& message, Clock::time_point now);

 private:
  bool is_too_fast(const Message& message, const std::string& role, Clock::time_point now);

  std::string local_user_;
  std::map<std::string, PublicKey> keys_;
  Clock::time_point second_;
  std::unordered_map<std::string, int> heard_this_second_;
};

}  // namespace tunefarm::coordinator
