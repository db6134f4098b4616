#include "protocol/keys.h"

#include <sodium/crypto_scalarmult.h>
#include <sodium/randombytes.h>
#include <sodium/utils.h>

#include <map>

#include "support/basics.h"
#include "support/error.h"
#include "support/lines.h"
#include "support/secret.h"
#include "support/text.h"

namespace tunefarm {
namespace {

constexpr std::size_t kKeyBytes = 32;
constexpr std::size_t kLongestName = 64;

unsigned char* raw(std::string& bytes) {
  return reinterpret_cast<unsigned char*>(bytes.data());
}

std::string public_half(const std::string& secret) {
  std::string given = key_bytes(secret);
  std::string derived(kKeyBytes, '\0');
  ::crypto_scalarmult_base(raw(derived), raw(given));
  return key_digits(derived);
}

KeyFile parse_key(const std::string& text) {
  const std::vector<Line> lines = lines_of(text);
  if (lines.empty() || lines[0].word() != "tunefarm-key") {
    throw InputError("it is not a key file from 'tunefarm keygen'");
  }
  if (lines[0].rest() != "1") {
    throw InputError("it is a key file of a newer release; upgrade tunefarm");
  }
  std::map<std::string, std::string> fields;
  std::vector<PublicKey> founders;
  for (const Line& line : lines) {
    const std::vector<std::string> words = split_text(line.rest(), " \t");
    if (line.word() == "admit" && words.size() == 2) {
      validate(founders.emplace_back(PublicKey{words[0], words[0], words[1]}));
    } else {
      fields[line.word()] = line.rest();
    }
  }
  for (const char* field : {"secret", "farm"}) {
    if (key_bytes(fields[field]).empty()) {
      throw InputError("its line '{}' is missing or damaged", field);
    }
  }
  return {{fields["name"], fields["role"], public_half(fields["secret"])},
          fields["secret"],
          key_digits(key_bytes(fields["farm"])),
          founders};
}

}  // namespace

std::string key_bytes(const std::string& digits) {
  std::string bytes(kKeyBytes, '\0');
  const bool whole = digits.size() == 2 * kKeyBytes &&
                     ::sodium_hex2bin(raw(bytes), kKeyBytes, digits.data(), digits.size(), nullptr,
                                      nullptr, nullptr) == 0;
  return whole ? bytes : "";
}

std::string key_digits(std::string_view bytes) {
  return join(bytes, "", [](unsigned char byte) { return fmt::format("{:02x}", byte); });
}

void validate(const PublicKey& key) {
  if (key.name.empty() || key.name.size() > kLongestName || key.name != trimmed(key.name) ||
      key.name != printable(key.name) || key.name.find_first_of("\n\t") != std::string::npos) {
    throw InputError("a key's name must be one line of 1 to {} bytes", kLongestName);
  }
  if (!contains(roles::kAll, key.role)) {
    throw InputError("'{}' is not a role; they are {}", printable(key.role.substr(0, kLongestName)),
                     join(roles::kAll, ", "));
  }
  if (key.key.empty() || key_digits(key_bytes(key.key)) != key.key) {
    throw InputError("a public key must be {} hexadecimal digits", 2 * kKeyBytes);
  }
}

KeyFile new_key(const std::string& name, const std::string& role, const std::string& farm) {
  std::string bytes(kKeyBytes, '\0');
  ::randombytes_buf(bytes.data(), bytes.size());
  const std::string secret = key_digits(bytes);
  const std::string key = public_half(secret);
  return {{name, role, key}, secret, farm.empty() ? key : farm};
}

KeyFile read_key(const Path& path) {
  const std::string text = read_secret(path);
  return about(path.string(), [&] { return parse_key(text); });
}

void write_key(const Path& path, const KeyFile& key) {
  std::string text = fmt::format("tunefarm-key 1\nname {}\nrole {}\nfarm {}\nsecret {}\n",
                                 key.holder.name, key.holder.role, key.farm, key.secret);
  for (const PublicKey& founder : key.founders) {
    text += fmt::format("admit {} {}\n", founder.role, founder.key);
  }
  write_secret(path, text);
}

void write_farm_keys(const Path& folder) {
  KeyFile coordinator = new_key(roles::kCoordinator, roles::kCoordinator, "");
  for (const std::string& role : roles::kAll) {
    const KeyFile key = new_key(role, role, coordinator.farm);
    write_key(folder / (role + ".key"), key);
    coordinator.founders.push_back(key.holder);
  }
  write_key(folder / "coordinator.key", coordinator);
}

}  // namespace tunefarm
