#include "coordinator/web/page.h"

#include <embedded/web.h>
#include <fmt/core.h>
#include <sodium/crypto_hash_sha256.h>
#include <sodium/utils.h>

#include <array>

namespace tunefarm::coordinator {
namespace {

namespace web = embedded::web;

/// As a content security policy names it.
std::string fingerprint(std::string_view text) {
  std::array<unsigned char, crypto_hash_sha256_BYTES> hash{};
  ::crypto_hash_sha256(hash.data(), reinterpret_cast<const unsigned char*>(text.data()),
                       text.size());
  std::array<char, 64> digits{};
  return fmt::format("'sha256-{}'",
                     ::sodium_bin2base64(digits.data(), digits.size(), hash.data(), hash.size(),
                                         sodium_base64_VARIANT_ORIGINAL));
}

}  // namespace

std::string report_page(const std::string& job_json) {
  std::string inert;  // In JSON, '<' can only be inside a string.
  for (const char c : job_json) {
    inert += c == '<' ? "\\u003c" : std::string(1, c);
  }
  const std::string script = std::string(web::insight).append(web::script);
  return fmt::format(fmt::runtime(web::layout), fmt::arg("style", web::style),
                     fmt::arg("style_hash", fingerprint(web::style)), fmt::arg("script", script),
                     fmt::arg("script_hash", fingerprint(script)), fmt::arg("job", inert));
}

std::string dashboard_page() {
  return report_page("null");
}

}  // namespace tunefarm::coordinator
