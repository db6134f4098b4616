#include "db/host_claim.h"

#include "support/advice.h"
#include "support/error.h"
#include "support/host.h"
#include "support/text.h"

namespace tunefarm::db {
namespace {

// The claim is a symbolic link to the host's name: making one is atomic, even over NFS, and needs
// no free block on a full disk.
Path claim_path(const Path& state) {
  return state / "host";
}

std::optional<std::string> claimant(const Path& state) {
  std::error_code error;
  const Path name = std::filesystem::read_symlink(claim_path(state), error);
  return error ? std::nullopt : std::optional(printable(name.string()));
}

}  // namespace

void check_claim(const Path& state) {
  if (const auto owner = claimant(state); owner && owner != host::name()) {
    throw InputError(
        "the state folder {0} is in use from the host '{1}'\n"
        "  give this host a folder of its own with {2}, or share a farm with {3}\n"
        "  if '{1}' is down or runs no tunefarm, free the folder with: tunefarm release --state "
        "{0}",
        state.string(), *owner, advice::option("state", "DIR"), advice::option("farm", "ENDPOINT"));
  }
}

void claim(const Path& state) {
  std::error_code error;
  std::filesystem::create_symlink(host::name(), claim_path(state), error);
  check_claim(state);
  if (!claimant(state)) {
    throw Error("cannot create {}: {}", claim_path(state).string(), error.message());
  }
}

std::optional<std::string> release_claim(const Path& state) {
  std::optional<std::string> owner = claimant(state);
  std::error_code error;
  if (owner && !std::filesystem::remove(claim_path(state), error) && error) {
    throw Error("cannot remove {}: {}", claim_path(state).string(), error.message());
  }
  return owner;
}

}  // namespace tunefarm::db
