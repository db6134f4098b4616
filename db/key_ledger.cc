#include "db/key_ledger.h"

#include <embedded/queries.h>

#include <span>

#include "support/lines.h"
#include "support/log.h"

namespace tunefarm::db {
namespace {

constexpr const char* kLedgerHeading = "tunefarm-ledger 1";

/// After the heading and the farm, each line is `admit` or `revoke`, a public key, a role and a
/// name.
std::vector<Statement> merges_for(const std::string& text, const std::string& farm) {
  if (text.empty()) {
    return {};
  }
  const std::vector<Line> lines = lines_of(text);
  if (lines.size() < 2 || lines[0].text != kLedgerHeading || lines[1].word() != "farm") {
    throw InputError("it is not a ledger of keys");
  }
  std::vector<Statement> merges;
  if (lines[1].rest() != farm) {  // The farm has had new keys since.
    return merges;
  }
  for (const Line& line : std::span(lines).subspan(2)) {
    const Line key{line.number, line.rest()};
    const Line role{line.number, key.rest()};
    const bool is_revoked = line.word() == "revoke";
    if ((!is_revoked && line.word() != "admit") || role.rest().empty()) {
      throw InputError("line {} is damaged", line.number);
    }
    merges.push_back({is_revoked ? embedded::queries::add_revoked_key : embedded::queries::add_key,
                      {farm, role.rest(), role.word(), key.word()}});
  }
  return merges;
}

}  // namespace

KeyLedger::KeyLedger(const std::string& url, const std::string& farm, Path file)
    : session_({url, farm}),
      file_(std::move(file)),
      text_(std::filesystem::exists(file_) ? read_file(file_, 64 << 20) : "") {
  about(file_.string(), [&] { merges_for(text_, farm); });
}

std::string KeyLedger::text_of(const std::vector<Row>& keys) const {
  std::string text = fmt::format("{}\nfarm {}\n", kLedgerHeading, session_.farm());
  for (const Row& key : keys) {
    text += fmt::format("{} {} {} {}\n", key.fields[0] == "t" ? "revoke" : "admit", key.fields[1],
                        key.fields[2], key.fields[3]);
  }
  return text;
}

void KeyLedger::reconcile() {
  const auto stored = [&] {
    return text_of(session_.run(embedded::queries::list_all_keys, {session_.farm()}));
  };
  if (stored() != text_) {
    session_.transact(
        [&](Connection& connection) { connection.run_all(merges_for(text_, session_.farm())); });
    text_ = stored();
  } else if (!is_file_behind_) {
    return;
  }
  try {
    write_file(file_, text_);
    give_to_folder_owner(file_);
    is_file_behind_ = false;
  } catch (const Error& error) {
    if (!std::exchange(is_file_behind_, true)) {
      log::warning(
          "{}; until --key-ledger names a file that can be written, a restore undoes revocations",
          error.what());
    }
  }
}

}  // namespace tunefarm::db
