// The commands keygen, keys and revoke.

#include "protocol/keys.h"

#include "cli/farm.h"
#include "cli/json.h"
#include "support/error.h"
#include "support/text.h"

namespace tunefarm::cli {
namespace {

namespace fs = std::filesystem;

void revoke_key(Client& client, const std::string& name) {
  wire::Envelope request;
  request.mutable_revoke_key()->set_name(printable(name));
  client.call(request);
}

void new_farm(const Options& options) {
  const Path folder = options.output.empty() ? "keys" : options.output;
  if (fs::exists(folder) && !(fs::is_directory(folder) && fs::is_empty(folder))) {
    throw InputError("{} is not an empty folder, and a key is never overwritten", folder.string());
  }
  write_farm_keys(folder);
  print_result(options, {{"keys", folder.string()}},
               fmt::format("wrote coordinator.key, {}.key in {}", join(roles::kAll, ".key, "),
                           folder.string()));
}

}  // namespace

void keygen(const Options& options) {
  if (options.new_farm) {
    new_farm(options);
    return;
  }
  if (options.name.empty()) {
    throw InputError("give the new key's NAME, or --new-farm\n  see 'tunefarm keygen --help'");
  }
  KeyFile key = new_key(options.name, options.role.empty() ? roles::kClient : options.role, "");
  validate(key.holder);
  if (options.output.empty() && options.name.find('/') != std::string::npos) {
    throw InputError("that name cannot be a file's, so give one with -o");
  }
  const Path path = options.output.empty() ? Path(options.name + ".key") : options.output;
  if (fs::exists(path)) {
    throw InputError("{} exists, and a key is never overwritten", path.string());
  }
  Farm farm(options, Farm::Use::lasting);
  wire::Envelope request;  // The secret half never leaves this process.
  request.mutable_add_key()->set_name(key.holder.name);
  request.mutable_add_key()->set_role(key.holder.role);
  request.mutable_add_key()->set_public_key(key.holder.key);
  key.farm = farm.client().call(request).done().farm_key();
  try {
    write_key(path, key);
  } catch (const Error&) {
    revoke_key(farm.client(), options.name);
    throw;
  }
  print_result(options,
               {{"name", options.name}, {"role", key.holder.role}, {"output", path.string()}},
               fmt::format("wrote {}, the {} key of '{}'; the farm takes it from now on",
                           path.string(), key.holder.role, options.name));
}

void keys(const Options& options) {
  const Json view = Json::parse(Farm(options, Farm::Use::lasting).client().view(wire::View::KEYS));
  if (options.json) {
    print_json(view);
    return;
  }
  Table table({"name", "role", "made", "revoked"}, 3);
  for (const Json& key : view.at("keys")) {
    table.add({cell(key["name"]), cell(key["role"]), cell(key["created_at"]).substr(0, 10),
               cell(key["revoked_at"]).substr(0, 10)});
  }
  table.print();
}

void revoke(const Options& options) {
  revoke_key(Farm(options, Farm::Use::lasting).client(), options.name);
  print_result(options, {{"revoked", options.name}},
               fmt::format("revoked the key '{}'; its detached jobs go on until they are cancelled",
                           options.name));
}

}  // namespace tunefarm::cli
