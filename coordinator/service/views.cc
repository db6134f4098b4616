#include "coordinator/service/views.h"

#include <nlohmann/json.hpp>

#include "support/error.h"
#include "support/text.h"

namespace tunefarm::coordinator {
namespace {

using Json = nlohmann::ordered_json;

std::string text_of(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

Json worker_json(const Coordinator& coordinator, const Peer& peer, const Roster::Worker& worker) {
  const std::optional<Handle> job = coordinator.dispatcher().job_of(peer);
  const auto ticket = coordinator.tickets().find(job.value_or(0));
  const wire::Device& device = worker.info.device();
  const auto if_measures = [&](const Json& value) {
    return worker.pool->builds() ? Json() : value;
  };
  return {{"name", worker.info.worker()},
          {"role", worker.pool->builds() ? roles::kBuilder : roles::kMeasure},
          {"state", worker.drained_at ? "drained" : (job ? "busy" : "idle")},
          {"job", ticket == coordinator.tickets().end() ? Json() : Json(ticket->second.number())},
          {"items", worker.items},
          {"key", coordinator.gate().name_of(worker.key)},
          {"release", worker.info.release()},
          {"device", if_measures(device.name())},
          {"target", if_measures(device.instruction_set())},
          {"cores", if_measures(device.cores())}};
}

Json workers_json(const Coordinator& coordinator) {
  std::multimap<std::string, Json> sorted;
  for (const auto& [peer, worker] : coordinator.dispatcher().roster().workers()) {
    sorted.emplace(worker.info.device().name() + '\n' + worker.info.worker(),
                   worker_json(coordinator, peer, worker));
  }
  Json workers = Json::array();
  for (auto& entry : sorted) {
    workers.push_back(std::move(entry.second));
  }
  return {{"workers", workers}};
}

Json devices_json(const Roster& roster) {
  Json devices = Json::array();
  for (const wire::Device& device : roster.devices()) {
    std::int64_t workers = 0;
    double peak = 0;
    for (const auto& [name, pool] : roster.pools()) {
      if (pool.offer.device().SerializeAsString() == device.SerializeAsString()) {
        workers += pool.members;
        peak = std::max(peak, pool.offer.peak_gflops() * device.cores());
      }
    }
    devices.push_back({{"name", device.name()},
                       {"target", device.instruction_set()},
                       {"cores", device.cores()},
                       {"workers", workers},
                       {"peak_gflops", peak > 0 ? Json(peak) : Json()}});
  }
  return {{"devices", devices}};
}

}  // namespace

std::optional<wire::Envelope> live_view(const Coordinator& coordinator,
                                        const wire::Envelope& request) {
  const wire::View::Subject subject = request.view().subject();
  if (subject != wire::View::WORKERS && subject != wire::View::DEVICES) {
    return std::nullopt;
  }
  wire::Envelope answer;
  answer.mutable_document()->set_json(
      text_of(subject == wire::View::WORKERS ? workers_json(coordinator)
                                             : devices_json(coordinator.dispatcher().roster())));
  return answer;
}

wire::Best parse_lookup(const std::string& json) try {
  const auto is_shallow = [](int depth, Json::parse_event_t, Json&) { return depth <= 2; };
  const Json asked = Json::parse(json, is_shallow);
  wire::Best request;
  request.set_target(asked.at("target").get<std::string>());
  request.set_device(asked.value("device", ""));
  for (std::string& key : asked.at("keys").get<std::vector<std::string>>()) {
    request.add_keys(std::move(key));
  }
  return request;
} catch (const Json::exception&) {
  throw InputError(
      R"(the body must be JSON like {{"target": "x86-64-v3 threads=2", "keys": ["KEY"]}})");
}

std::string lookup_json(const wire::Best& request, const wire::Winners& found) {
  std::map<std::string, const wire::Winner*> winners;
  for (const wire::Winner& winner : found.winners()) {
    winners.emplace(winner.key(), &winner);
  }
  Json tasks = Json::array();
  for (const std::string& key : request.keys()) {
    const bool is_tuned = winners.contains(key);
    const wire::Winner& winner = is_tuned ? *winners.at(key) : wire::Winner::default_instance();
    const auto if_tuned = [&](const Json& value) { return is_tuned ? value : Json(); };
    tasks.push_back({{"key", key},
                     {"source", is_tuned ? "tuned" : "default"},
                     {"device", if_tuned(winner.device())},
                     {"generator", if_tuned(winner.generator())},
                     {"default_ms", if_tuned(winner.default_ms())},
                     {"best_ms", if_tuned(winner.best_ms())},
                     {"decisions", if_tuned(winner.decisions())},
                     {"schedule", if_tuned(winner.schedule())}});
  }
  return text_of({{"target", parse_target(request.target()).text()}, {"tasks", tasks}});
}

std::string error_json(const std::string& reason) {
  return text_of({{"error", reason}});
}

}  // namespace tunefarm::coordinator
