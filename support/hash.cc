#include "support/hash.h"

#include <fmt/core.h>
#include <sodium.h>

#include <array>

#include "support/error.h"
#include "support/text.h"

namespace tunefarm {
namespace {

void start_sodium() {
  ensure(sodium_init() >= 0, "libsodium starts");
}

}  // namespace

std::string content_hash(std::string_view bytes) {
  start_sodium();
  std::array<unsigned char, 16> digest{};
  crypto_generichash(digest.data(), digest.size(),
                     reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size(), nullptr,
                     0);
  return join(digest, "", [](unsigned char byte) { return fmt::format("{:02x}", byte); });
}

bool is_key(const std::string& text) {
  return text.size() == 32 && text.find_first_not_of("0123456789abcdef") == std::string::npos;
}

std::int64_t random_id() {
  start_sodium();
  std::uint64_t bits = 0;
  randombytes_buf(&bits, sizeof bits);
  return static_cast<std::int64_t>(bits >> 2) + 1;
}

}  // namespace tunefarm
