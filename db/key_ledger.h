#pragma once

#include "db/session.h"
#include "support/file.h"

namespace tunefarm::db {

/// A database can go back in time, to a backup or to nothing, and a revoked key must not come back
/// with it. So a file, the ledger, also lists the public half of every key that a farm has had.
class KeyLedger {
 public:
  /// Reads the file, if it exists. Throws InputError.
  KeyLedger(const std::string& url, const std::string& farm, Path file);

  /// Gives the ledger and the database what only the other knows, and a revocation in either holds.
  /// That is safe without the lead. A file that cannot be written gets one warning in the log, and
  /// another try in each call. Throws as a Session does, and like one is not thread-safe.
  void reconcile();

 private:
  std::string text_of(const std::vector<Row>& keys) const;

  Session session_;
  Path file_;
  std::string text_;
  bool is_file_behind_ = false;
};

}  // namespace tunefarm::db
