#include "tunefarm/lookup.h"

#include <map>

#include "client/client.h"
#include "support/hash.h"
#include "support/text.h"

namespace tunefarm {

struct Lookup::State {
  Client client;
};

Lookup::Lookup(const std::string& farm, const std::string& key_file, double timeout_seconds) try
    : state_(new State{
          Client({farm, key_file}, {Seconds(timeout_seconds), Seconds(timeout_seconds)})}) {
} catch (const std::exception& error) {
  throw LookupError(error.what());
}

Lookup::Lookup(Lookup&& other) noexcept = default;
Lookup& Lookup::operator=(Lookup&& other) noexcept = default;
Lookup::~Lookup() = default;

std::vector<StoredSchedule> Lookup::best(const std::vector<std::string>& keys,
                                         const std::string& target, const std::string& device) try {
  wire::Envelope request;
  wire::Best& asked = *request.mutable_best();
  asked.set_target(printable(target));
  asked.set_device(printable(device));
  for (const std::string& key : keys) {
    asked.add_keys(printable(key));
  }
  const wire::Envelope answer = state_->client.call(request);
  std::map<std::string, StoredSchedule> found;
  for (const wire::Winner& winner : answer.winners().winners()) {
    found[winner.key()] = {winner.key(),        "tuned",         winner.schedule(),
                           winner.decisions(),  winner.device(), winner.generator(),
                           winner.default_ms(), winner.best_ms()};
  }
  std::vector<StoredSchedule> schedules;
  for (const std::string& key : keys) {
    schedules.push_back(
        found.try_emplace(key, StoredSchedule{key, "default", "", "", ""}).first->second);
  }
  return schedules;
} catch (const std::exception& error) {
  throw LookupError(error.what());
}

std::string Lookup::key_of(const std::string& task_text) {
  return content_hash(task_text);
}

}  // namespace tunefarm
