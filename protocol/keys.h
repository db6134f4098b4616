#pragma once

#include <string>
#include <vector>

#include "support/file.h"

/// CURVE keys, and the files that hold them. Keys are written as 64 hexadecimal digits.
namespace tunefarm {

/// The roles that a key can have. docs/security.md says what each may do.
namespace roles {
inline constexpr const char* kAdmin = "admin";
inline constexpr const char* kClient = "client";
inline constexpr const char* kAuthor = "author";  ///< A client that may declare intrinsics.
inline constexpr const char* kReadOnly = "read-only";
inline constexpr const char* kBuilder = "builder";
inline constexpr const char* kMeasure = "measure";
inline const std::vector<std::string> kAll{kAdmin, kAuthor, kClient, kReadOnly, kBuilder, kMeasure};

/// That of the farm's own key, which listens and never connects.
inline constexpr const char* kCoordinator = "coordinator";
}  // namespace roles

/// All of a key that a farm knows.
struct PublicKey {
  std::string name;
  std::string role;
  std::string key;
};

struct KeyFile {
  PublicKey holder;
  std::string secret;
  std::string farm;                      ///< The coordinator's public key.
  std::vector<PublicKey> founders = {};  ///< In the coordinator's: the keys made with it.
};

/// Throws InputError unless its name, role and key are all fit for a farm to admit.
void validate(const PublicKey& key);

/// `farm` is empty for a coordinator's key.
KeyFile new_key(const std::string& name, const std::string& role, const std::string& farm);

/// These throw InputError, and never quote the file.
KeyFile read_key(const Path& path);
void write_key(const Path& path, const KeyFile& key);

/// Writes the keys of a new farm: coordinator.key, and ROLE.key for each role.
void write_farm_keys(const Path& folder);

/// Between digits and the 32 bytes that ZeroMQ takes. The bytes are empty if `digits` are no key.
std::string key_bytes(const std::string& digits);
std::string key_digits(std::string_view bytes);

}  // namespace tunefarm
