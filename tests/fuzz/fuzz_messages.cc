// libFuzzer on the coordinator's message handlers, down to a real PostgreSQL, and on the texts that
// come with a farm: exports, and the body of a lookup.

#include "coordinator/service/views.h"
#include "db/private_server.h"
#include "db/session.h"
#include "engine/winners/export_file.h"
#include "tests/fuzz/message_rig.h"

namespace {

std::optional<tunefarm::db::PrivateServer> server;

}  // namespace

/// The first argument is the corpus. The database goes beside it.
extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** argv) {
  const tunefarm::Path corpus = (*argv)[1];
  const tunefarm::Path state = corpus.parent_path() / "state";
  if (std::filesystem::is_directory(corpus)) {
    tunefarm::write_file(corpus / "sample", tunefarm::sample_script());
  }
  std::filesystem::remove_all(state);
  server.emplace(state).await();
  tunefarm::db::migrate(server->url());
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string input(reinterpret_cast<const char*>(data), size);
  try {
    if (input.starts_with("tunefarm-schedules")) {
      using namespace tunefarm::engine;
      const std::string text = export_text(parse_export(input));
      tunefarm::ensure(export_text(parse_export(text)) == text, "an export round-trips");
      return 0;
    }
    if (input.starts_with('{')) {
      tunefarm::coordinator::lookup_json(tunefarm::coordinator::parse_lookup(input), {});
      return 0;
    }
  } catch (const tunefarm::InputError&) {
    return 0;
  }
  tunefarm::play_messages(server->url(), input);
  return 0;
}
