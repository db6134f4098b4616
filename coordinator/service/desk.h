#pragma once

#include "db/archive.h"
#include "protocol/keys.h"
#include "protocol/message.h"

namespace tunefarm::coordinator {

/// Answers the requests that need the database and no job: lookups, views, exports and keys. Its
/// functions throw InputError, or as a db::Session does. Not thread-safe.
class Desk {
 public:
  Desk(const db::Mandate& mandate, bool has_keys)
      : archive_(mandate), farm_(mandate.farm), has_keys_(has_keys) {}

  wire::Envelope answer(const wire::Envelope& request);

  void admit_founders(const std::vector<PublicKey>& keys);
  std::vector<PublicKey> keys();

 private:
  wire::Envelope answer_once(const wire::Envelope& request);
  wire::Envelope view(const wire::View& request);
  wire::Envelope add_key(const wire::Key& key);
  wire::Envelope revoke_key(const std::string& name);

  db::Archive archive_;
  std::string farm_;
  bool has_keys_;
};

/// The exception being handled, as an answer for a client.
wire::Envelope current_refusal();

}  // namespace tunefarm::coordinator
