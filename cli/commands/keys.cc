// The commands keygen, keys and revoke.

#include "engine/admin/keys.h"

#include "cli/commands/commands.h"
#include "cli/parsing/shared_flags.h"
#include "cli/printing/json.h"
#include "protocol/keys.h"

namespace tunefarm::cli {
namespace {

struct KeygenCommand : Subcommand {
  FarmSettings where;
  std::string name;
  std::string role = roles::kClient;
  Path output;
  bool is_new_farm = false;

  void declare(Flags flags) {
    declare_farm(flags, where);
    flags.option("NAME", name, "", "Whose it is. Its jobs have this owner");
    flags.option("--role", role, "ROLE",
                 "client (default), author (a client that may declare intrinsics), read-only, "
                 "builder, measure or admin");
    flags.output(output, "PATH", "Where to write it (default: NAME.key, or the folder keys)");
    flags
        ->add_flag("--new-farm", is_new_farm,
                   "Make a new farm's keys: its coordinator's, and one for each role")
        ->excludes("NAME", "--role", "--farm", "--state");
  }

  void run() const { is_new_farm ? make_all() : make_one(); }

  void make_all() const {
    const Path folder = output.empty() ? "keys" : output;
    engine::make_farm_keys(folder);
    print_result(json, {{"keys", folder.string()}},
                 fmt::format("wrote coordinator.key, {}.key in {}", join(roles::kAll, ".key, "),
                             folder.string()));
  }

  void make_one() const {
    if (name.empty()) {
      throw InputError("give the new key's NAME, or --new-farm\n  see 'tunefarm keygen --help'");
    }
    if (output.empty() && name.find('/') != std::string::npos) {
      throw InputError("that name cannot be a file's, so give one with -o");
    }
    const Path file = output.empty() ? Path(name + ".key") : output;
    make_key(Farm(where).site(), name, role, file);
    print_result(json, {{"name", name}, {"role", role}, {"output", file.string()}},
                 fmt::format("wrote {}, the {} key of '{}'; the farm takes it from now on",
                             file.string(), role, name));
  }
};

struct KeysCommand : Subcommand {
  FarmSettings where;

  void declare(Flags flags) { declare_farm(flags, where); }

  void run() const {
    const Json view =
        Json::parse(Farm(where).site().connect_lasting()->client().view(wire::View::KEYS));
    Table table({"name", "role", "made", "revoked"}, 3);
    for (const Json& key : view.at("keys")) {
      table.add({cell(key["name"]), cell(key["role"]), cell(key["created_at"]).substr(0, 10),
                 cell(key["revoked_at"]).substr(0, 10)});
    }
    json ? print_json(view) : table.print();
  }
};

struct RevokeCommand : Subcommand {
  FarmSettings where;
  std::string name;

  void declare(Flags flags) {
    declare_farm(flags, where);
    flags.option("NAME", name, "", "The key's name")->required();
  }

  void run() const {
    engine::revoke_key(Farm(where).site().connect_lasting()->client(), name);
    print_result(
        json, {{"revoked", name}},
        fmt::format("revoked the key '{}'; its detached jobs go on until they are cancelled",
                    name));
  }
};

}  // namespace

void add_key_commands(CommandLine& line) {
  line.add<KeygenCommand>("keygen", "Make a key, and have the farm admit it");
  line.add<KeysCommand>("keys", "List a farm's keys");
  line.add<RevokeCommand>("revoke", "Shut a key out, at once");
}

}  // namespace tunefarm::cli
