#include "worker/worker.h"

#include <unistd.h>

#include "support/error.h"
#include "support/host.h"
#include "support/log.h"
#include "support/text.h"
#include "worker/lodge.h"

namespace tunefarm {
namespace {

constexpr Metrics::Name kItems{"tunefarm_worker_items_total", "Items finished, by outcome.",
                               "outcome"};
constexpr Metrics::Name kBusy{"tunefarm_worker_busy", "1 while the worker holds a lease."};

/// How long a worker may take to drain: for its item, and then for the coordinator's answers. Both
/// fit in the 30 s that Slurm and Kubernetes give.
constexpr Seconds kDrainTime(20);
constexpr Seconds kFarewellTime(3);

/// Ends a transfer when the worker has to stop.
struct Stopping : std::exception {};

class Worker {
 public:
  Worker(const Role& role, const WorkerOptions& options)
      : role_(role),
        options_(options),
        link_(options.farm),
        metrics_(options.metrics, role.metrics_port),
        ready_(introduction(role)),
        lodge_(
            {.program = "/proc/self/exe",  // It is there even after an upgrade replaced the file.
             .memory_limit = options.memory_mebibytes << 20,
             .shown_as = role.program()},
            role) {}

  void serve() {
    log::info("working for {}", options_.farm.endpoints);
    metrics_.count(kItems, "ok", 0);
    metrics_.set(kBusy, "", 0);
    while (const auto granted = ask(ready_, std::mem_fn(&wire::Envelope::has_lease), Seconds(0))) {
      const std::int64_t lease = granted->lease().id();
      metrics_.set(kBusy, "", 1);
      const wire::Envelope report = work_through(granted->lease());
      stopping_since_.reset();
      const auto is_its_ack = [&](const wire::Envelope& said) {
        return said.ack().lease() == lease;
      };
      if (const auto ack = ask(report, is_its_ack, kFarewellTime)) {
        for (const std::int64_t trial : ack->ack().trials()) {
          log::debug("trial {} is stored", trial);
        }
      }
      metrics_.set(kBusy, "", 0);
    }
    if (stop_signal() == SIGTERM && is_connected_) {
      wire::Envelope leave;
      leave.mutable_leave();
      stopping_since_.reset();
      ask(
          leave, [](const auto& said) { return said.has_done() || said.has_refusal(); },
          Seconds(0.5));
      log::info("drained");
    }
  }

 private:
  static wire::Envelope introduction(const Role& role) {
    wire::Envelope envelope;
    wire::Ready& ready = *envelope.mutable_ready() = role.offer();
    ready.set_worker(printable(fmt::format("{}:{}", host::name(), ::getpid())));
    ready.set_release(TUNEFARM_VERSION);
    return envelope;
  }

  /// Whether to go on, given that a drain may take `grace`.
  bool may_go_on(Seconds grace) {
    metrics_.pulse(stop_signal() != 0 ? "draining" : (is_connected_ ? "" : "no coordinator"));
    if (stop_signal() == SIGTERM && !stopping_since_) {
      stopping_since_ = Clock::now();
    }
    return stop_signal() == 0 || (stopping_since_ && Clock::now() - *stopping_since_ < grace);
  }

  bool send(const wire::Envelope& envelope) {
    const auto now = Clock::now();
    is_connected_ = link_.send(envelope);
    if (is_connected_ && std::exchange(has_complained_, false)) {
      log::info("the coordinator is there");
    } else if (!is_connected_ && now - last_sent_ > Seconds(5) &&
               !std::exchange(has_complained_, true)) {
      log::warning("{}", link_.diagnosis());
    }
    last_sent_ = is_connected_ ? now : last_sent_;
    return is_connected_;
  }

  static bool is_refused(const wire::Envelope& answer) {
    return answer.has_refusal() && answer.refusal().cause() != wire::Refusal::BUSY;
  }

  /// For a blob's part. It is slow to ask again, since the answer is large.
  wire::Envelope call(wire::Envelope request, const std::function<bool()>& keep_going) {
    request.set_request(++requests_);
    for (Clock::time_point again; keep_going();) {
      if (Clock::now() >= again && send(request)) {
        again = Clock::now() + std::chrono::seconds(5);
      }
      std::optional<wire::Envelope> answer = link_.receive(Seconds(0.1));
      if (!answer || answer->request() != request.request()) {
        continue;
      }
      if (!answer->has_refusal() || is_refused(*answer)) {
        return answer->has_refusal() ? throw Error("{}", answer->refusal().reason())
                                     : std::move(*answer);
      }
      again = Clock::now() + std::chrono::milliseconds(250);
    }
    throw Stopping();
  }

  /// Says `question` until an answer is `wanted`. Nothing if it has to stop first.
  std::optional<wire::Envelope> ask(const wire::Envelope& question,
                                    const std::function<bool(const wire::Envelope&)>& wanted,
                                    Seconds grace) {
    while (may_go_on(grace)) {
      lodge_.tidy();
      const Seconds pace = stopping_since_ ? kHeartbeatInterval : pace_of(ready_.ready());
      const auto again = Clock::now() + (send(question) ? pace : Seconds(0.02));
      while (std::optional<wire::Envelope> answer = link_.receive(again - Clock::now())) {
        if (answer->has_pace()) {
          ready_.mutable_ready()->set_pace(answer->pace());
        }
        if (wanted(*answer)) {
          return answer;
        }
        if (is_refused(*answer) && answer->request() == 0) {
          throw InputError("the coordinator refuses this worker: {}", answer->refusal().reason());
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
      if (Clock::now() - last_beat > pace_of(ready_.ready())) {
        send(heartbeat);
        last_beat = Clock::now();
      }
      return may_go_on(kDrainTime);
    };

    wire::Envelope report;
    report.mutable_report()->set_lease(lease.id());
    try {
      work_through(lease, *report.mutable_report(), keep_going);
    } catch (const Stopping&) {  // NOLINT(bugprone-empty-catch): the rest goes back.
    }
    return report;
  }

  void work_through(const wire::Lease& lease, wire::Report& report,
                    const std::function<bool()>& keep_going) {
    const FarmCall farm = [&](const wire::Envelope& request) { return call(request, keep_going); };
    std::optional<Turn> turn;
    Clock::time_point started;
    for (const wire::Item& item : lease.items()) {
      std::optional<wire::Result> result = lodge_.provide_for(item, farm);
      if (!turn) {  // Nobody should wait for a download.
        turn.emplace(options_.timing_lock, role_.turn, keep_going);
        started = Clock::now();
      }
      if (!result) {
        result = lodge_.perform(item, farm, keep_going);
      }
      if (!result) {
        break;
      }
      result->set_disturbed(role_.turn == Turn::Kind::alone && turn->is_disturbed());
      note(*result);
      *report.add_results() = std::move(*result);
      if (Clock::now() - started > kLongestBatch || stop_signal() != 0 ||
          report.ByteSizeLong() > kMaxMessageBytes / 4) {
        break;
      }
    }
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
  Link link_;
  Metrics metrics_;
  wire::Envelope ready_;
  Lodge lodge_;
  std::uint64_t requests_ = 0;
  bool is_connected_ = false;
  bool has_complained_ = false;
  Clock::time_point last_sent_ = Clock::now();
  std::optional<Clock::time_point> stopping_since_;
};

}  // namespace

void serve_farm(const Role& role, const WorkerOptions& options) {
  Worker(role, options).serve();
}

}  // namespace tunefarm
