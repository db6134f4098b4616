#include "engine/admin/jobs.h"

#include <nlohmann/json.hpp>

#include "support/error.h"

namespace tunefarm::engine {

bool cancel_job(Client& farm, std::int64_t number) {
  const auto look = [&] { return nlohmann::json::parse(farm.view(wire::View::JOB, number)); };
  const nlohmann::json before = look();
  if (before["state"] != "running" && before["state"] != "set_aside") {
    return false;
  }
  if (before["state"] == "set_aside" ||
      !farm.cancel_job(std::stoll(before["id"].get<std::string>()))) {
    wire::Envelope request;
    request.mutable_discard()->set_job(number);
    if (farm.call(request).done().count() == 0 && look()["state"] == before["state"]) {
      throw Error("job {} is somebody else's, or a command with a farm of its own is running it",
                  number);
    }
  }
  return look()["state"] == "cancelled";
}

}  // namespace tunefarm::engine
