#include "engine/admin/keys.h"

#include "protocol/keys.h"
#include "support/error.h"
#include "support/text.h"

namespace tunefarm::engine {

void make_farm_keys(const Path& folder) {
  if (exists(folder) && !(is_directory(folder) && std::filesystem::is_empty(folder))) {
    throw InputError("{} is not an empty folder, and a key is never overwritten", folder.string());
  }
  write_farm_keys(folder);
}

void make_key(const Site& site, const std::string& name, const std::string& role,
              const Path& file) {
  KeyFile key = new_key(name, role, "");
  validate(key.holder);
  if (exists(file)) {
    throw InputError("{} exists, and a key is never overwritten", file.string());
  }
  const auto farm = site.connect_lasting();
  wire::Envelope request;  // The secret half never leaves this process.
  request.mutable_add_key()->set_name(key.holder.name);
  request.mutable_add_key()->set_role(key.holder.role);
  request.mutable_add_key()->set_public_key(key.holder.key);
  key.farm = farm->client().call(request).done().farm_key();
  try {
    write_key(file, key);
  } catch (const Error&) {
    revoke_key(farm->client(), name);
    throw;
  }
}

void revoke_key(Client& farm, const std::string& name) {
  wire::Envelope request;
  request.mutable_revoke_key()->set_name(printable(name));
  farm.call(request);
}

}  // namespace tunefarm::engine
