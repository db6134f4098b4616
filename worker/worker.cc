#include "worker/worker.h"

#include <unistd.h>

#include "support/error.h"
#include "support/host.h"
#include "support/log.h"
#include "worker/child.h"

namespace tunefarm {
namespace {

constexpr Seconds kHeartbeat(0.5);

/// A worker reports after this long and hands back the rest of its lease, so that results are
/// committed, and the host's cores change hands, even when items are slow.
constexpr Seconds kLongestBatch(1);

constexpr Metrics::Name kItems{"tunefarm_worker_items_total", "Items finished, by outcome.",
                               "outcome"};
constexpr Metrics::Name kBusy{"tunefarm_worker_busy", "1 while the worker holds a lease."};

class Worker {
 public:
  Worker(const Role& role, const WorkerOptions& options)
      : role_(role),
        options_(options),
        socket_(Socket::connect(options.farm)),
        metrics_(options.metrics, role.metrics_port),
        child_(role, options.memory_mebibytes << 20) {}

  void serve() {
    wire::Envelope ready;
    *ready.mutable_ready() = role_.ready;
    ready.mutable_ready()->set_worker(fmt::format("{}:{}", host::name(), ::getpid()));
    log::info("working for {}", options_.farm);
    metrics_.count(kItems, "ok", 0);
    metrics_.set(kBusy, "", 0);
    while (const auto granted = ask(ready, std::mem_fn(&wire::Envelope::has_lease))) {
      metrics_.set(kBusy, "", 1);
      ask(work_through(granted->lease()), [&](const wire::Envelope& answer) {
        return answer.ack().lease() == granted->lease().id();
      });
      metrics_.set(kBusy, "", 0);
    }
  }

 private:
  /// Says `question` until an answer is `wanted`. Nothing if a stop signal comes first.
  std::optional<wire::Envelope> ask(const wire::Envelope& question,
                                    const std::function<bool(const wire::Envelope&)>& wanted) {
    while (stop_signal() == 0) {
      const auto again = Clock::now() + (socket_.send(question) ? kHeartbeat : Seconds(0.02));
      while (auto message = socket_.receive(again - Clock::now())) {
        if (message->envelope.has_refusal()) {
          throw Error("the coordinator refuses this worker: {}",
                      message->envelope.refusal().reason());
        }
        if (wanted(message->envelope)) {
          return std::move(message->envelope);
        }
      }
    }
    return std::nullopt;
  }

  wire::Envelope work_through(const wire::Lease& lease) {
    wire::Envelope heartbeat;
    heartbeat.mutable_heartbeat()->set_lease(lease.id());
    auto last_beat = Clock::now();
    const auto keep_going = [&] {
      if (Clock::now() - last_beat > kHeartbeat) {
        socket_.send(heartbeat);
        last_beat = Clock::now();
      }
      return stop_signal() == 0;
    };

    wire::Envelope report;
    report.mutable_report()->set_lease(lease.id());
    const Turn turn(options_.timing_lock, role_.turn, keep_going);
    const auto started = Clock::now();
    for (const wire::Item& item : lease.items()) {
      std::optional<wire::Result> result = child_.perform(item, keep_going);
      if (!result) {
        break;
      }
      note(*result);
      *report.mutable_report()->add_results() = std::move(*result);
      if (Clock::now() - started > kLongestBatch) {
        break;
      }
    }
    return report;
  }

  void note(const wire::Result& result) {
    metrics_.count(kItems, outcome_name(result.outcome()));
    metrics_.observe(role_.duration, Seconds(result.seconds()));
    if (result.outcome() != wire::OK) {
      log::warning("{}: {}", outcome_name(result.outcome()), result.reason());
    }
  }

  const Role& role_;
  const WorkerOptions& options_;
  Socket socket_;
  Metrics metrics_;
  Child child_;
};

}  // namespace

void serve_farm(const Role& role, const WorkerOptions& options) {
  Worker(role, options).serve();
}

}  // namespace tunefarm
