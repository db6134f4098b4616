// The two programs of bench/farm_scale.py that are not tunefarm's own.
//
//   farm_load workers ENDPOINT KEYS COUNT SECONDS
//     Half build and half measure, each on its own connection. An item takes about SECONDS.
//   farm_load coordinator DB ENDPOINT KEYS METRICS
//     The real one, but candidates cost no search.

#include <random>
#include <thread>

#include "compiler/schedule/lower.h"
#include "coordinator/service/service.h"
#include "protocol/link.h"
#include "support/host.h"
#include "support/log.h"
#include "support/process.h"

namespace tunefarm {
namespace {

using coordinator::Candidate;

/// About what a real builder makes of an item.
constexpr std::size_t kArtifactBytes = 8 << 10;

/// An artifact starts with its kernel's time, in steps of 0.1%.
double time_of(const std::string& artifact) {
  return 4 * (1 + 0.001 * static_cast<unsigned char>(artifact.at(0)));
}

wire::Result pretend(const wire::Item& item, Seconds took) {
  wire::Result result = success();
  result.set_item(item.id());
  result.set_seconds(took.count());
  if (item.has_build()) {
    const std::size_t hash = std::hash<std::string>()(item.build().schedule());
    result.set_artifact(std::string(kArtifactBytes, static_cast<char>(hash)));
    return result;
  }
  const wire::Measure& order = item.measure();
  const int samples = order.confirm() ? 12 : 3;
  result.mutable_samples_ms()->Resize(samples, time_of(order.candidate()));
  if (!order.holder().empty()) {
    result.mutable_holder_samples_ms()->Resize(samples, time_of(order.holder()));
  }
  return result;
}

/// As a real worker does. The pace is kept in `ready`.
wire::Envelope ask(Link& link, const wire::Envelope& question,
                   bool (wire::Envelope::*wanted)() const, wire::Ready& ready) {
  while (stop_signal() == 0) {
    link.send(question);
    while (auto answer = link.receive(pace_of(ready))) {
      if ((*answer.*wanted)()) {
        return std::move(*answer);
      }
      ready.set_pace(answer->has_pace() ? answer->pace() : ready.pace());
    }
  }
  return {};
}

void work(const std::string& endpoint, const Path& keys, int number, Seconds item_time) {
  const bool builds = number % 2 == 0;
  std::minstd_rand random(number + 1);
  Link link({endpoint, keys / (builds ? "builder.key" : "measure.key")});
  wire::Envelope ready;
  ready.mutable_ready()->set_worker(fmt::format("simulated:{}", number));
  ready.mutable_ready()->set_generator(kGeneratorVersion);
  if (!builds) {
    wire::Device& device = *ready.mutable_ready()->mutable_device();
    device.set_name("simulated");
    device.set_instruction_set("x86-64-v3");
    device.set_cores(4);
  }
  while (stop_signal() == 0) {
    const wire::Envelope granted =
        ask(link, ready, &wire::Envelope::has_lease, *ready.mutable_ready());
    wire::Envelope report;
    report.mutable_report()->set_lease(granted.lease().id());
    wire::Envelope heartbeat;
    heartbeat.mutable_heartbeat()->set_lease(granted.lease().id());
    Seconds left(0);
    for (const wire::Item& item : granted.lease().items()) {
      if (left < kLongestBatch) {
        const Seconds took = item_time * std::uniform_real_distribution(0.5, 1.5)(random);
        *report.mutable_report()->add_results() = pretend(item, took);
        left += took;
      }
    }
    for (const Seconds pace = pace_of(ready.ready()); left > pace; left -= pace) {
      std::this_thread::sleep_for(pace);
      link.send(heartbeat);
    }
    std::this_thread::sleep_for(left);
    ask(link, report, &wire::Envelope::has_ack, *ready.mutable_ready());
  }
}

std::vector<Candidate> number_the_defaults(coordinator::Search& search,
                                           const coordinator::SearchRequest& request) {
  static std::atomic<std::size_t> count = 0;
  const std::vector<db::JobTask> tasks = search.tasks();
  std::vector<Candidate> candidates;
  while (std::ssize(candidates) < request.count) {
    const std::size_t serial = ++count;
    const std::size_t task = serial % tasks.size();
    candidates.push_back({task, tasks[task].default_decisions,
                          fmt::format("{}# {}\n", tasks[task].default_schedule, serial)});
  }
  return candidates;
}

void run(const std::vector<std::string>& words) {
  log::start("farm_load", {});
  host::allow_many_files();
  catch_stop_signals();
  if (words.at(0) == "coordinator") {
    coordinator::serve({.listen = words.at(2),
                        .database = words.at(1),
                        .farm_key = words.at(3) + "/coordinator.key",
                        .http = "off",
                        .metrics = words.at(4),
                        .timing_lock = "",
                        .propose = number_the_defaults});
    return;
  }
  std::vector<std::jthread> workers;
  for (int number = 0; number < std::stoi(words.at(3)); ++number) {
    workers.emplace_back(work, words.at(1), words.at(2), number, Seconds(std::stod(words.at(4))));
  }
}

}  // namespace
}  // namespace tunefarm

int main(int argc, char** argv) try {
  tunefarm::run({argv + 1, argv + argc});
  return 0;
} catch (...) {
  return tunefarm::report_current_exception();
}
