#include "coordinator/service.h"

#include "coordinator/coordinator.h"
#include "coordinator/search.h"
#include "coordinator/threads.h"
#include "db/store.h"
#include "support/hash.h"
#include "support/log.h"
#include "support/metrics.h"
#include "support/process.h"

namespace tunefarm::coordinator {
namespace {

constexpr int kMetricsPort = 9470;
constexpr Metrics::Name kTrials{"tunefarm_trials_total", "Trials committed, by outcome.",
                                "outcome"};
constexpr Metrics::Name kQueued{"tunefarm_queue_depth", "Items that wait for a worker or a commit.",
                                "queue"};
constexpr Metrics::Name kWorkers{"tunefarm_workers", "Live workers.", "role"};
constexpr Metrics::Name kJobs{"tunefarm_jobs_running", "Jobs that are running."};
constexpr Metrics::Name kBuildTime{"tunefarm_build_seconds", "Time to build one candidate."};
constexpr Metrics::Name kMeasureTime{"tunefarm_measure_seconds",
                                     "Time to check and time one candidate."};

/// The exception being handled, as an answer for a client.
wire::Envelope current_refusal() {
  try {
    throw;
  } catch (const InputError& error) {
    return refusal(wire::Refusal::BAD_REQUEST, error.what());
  } catch (const std::exception& error) {
    log::warning("{}", error.what());
    return refusal(wire::Refusal::FAILED, error.what());
  }
}

wire::Envelope winners_message(const std::vector<db::WinnerRecord>& records) {
  wire::Envelope envelope;
  wire::Winners& winners = *envelope.mutable_winners();
  for (const db::WinnerRecord& record : records) {
    wire::Winner& winner = *winners.add_winners();
    winner.set_key(record.task);
    winner.set_target(record.setting.target);
    winner.set_device(record.setting.device);
    winner.set_generator(record.setting.generator);
    winner.set_schedule(record.schedule);
    winner.set_decisions(record.decisions);
    winner.set_default_ms(record.default_time.count());
    winner.set_best_ms(record.best_time.count());
  }
  return envelope;
}

/// Three threads share nothing but errands: the socket loop owns the Coordinator, the database
/// thread owns the Store, and the search thread alone uses each Search.
class Service final : public Effects {
 public:
  explicit Service(const ServiceOptions& options)
      : options_(options),
        socket_(Socket::listen(options.listen)),
        metrics_(options.metrics, kMetricsPort),
        store_(options.database) {
    for (int outcome = wire::OK; outcome <= wire::Outcome_MAX; ++outcome) {
      metrics_.count(kTrials, outcome_name(static_cast<wire::Outcome>(outcome)), 0);
    }
  }

  /// Each thread posts to the other, so both must stop before either is destroyed.
  ~Service() override {
    stopping_ = true;
    thinker_.stop();
    database_.stop();
  }

  void run() {
    log::info("listening on {}", options_.listen);
    while (stop_signal() == 0) {
      const std::optional<Message> message = socket_.receive(Seconds(0.1), inbox_.descriptor());
      coordinator_.advance(Clock::now());
      for (const Errand& errand : inbox_.take()) {
        errand();
      }
      if (message) {
        time_results(message->envelope.report());
        coordinator_.receive(*message);
      }
      update_gauges();
    }
  }

  bool send(const Peer& peer, wire::Envelope envelope) override {
    return envelope.ByteSizeLong() < kMaxMessageBytes - 16 &&
           socket_.send(std::move(envelope), peer);
  }

  void open(const db::JobRecord& job) override {
    log::info("job {} tunes {} for {} on {}", job.id, job.name, job.setting.target,
              job.setting.device);
    const auto search = searches_[job.id] = std::make_shared<std::optional<Search>>();
    think(job.id, [=, this] {
      const std::vector<db::TaskRecord> tasks = search->emplace(job).tasks();
      post(database_, job.id, [=, this] {
        const db::History history = persist([&] { return store_.open_job(job, tasks); });
        think(job.id, [=, this] {
          inbox_.post(
              [plan = search->value().resume(history), this] { coordinator_.opened(plan); });
        });
      });
    });
  }

  void search(SearchRequest request) override {
    think(request.job, [search = searches_.at(request.job), request, this] {
      inbox_.post([job = request.job, candidates = search->value().propose(request), this] {
        coordinator_.proposed(job, candidates);
      });
    });
  }

  void close(std::int64_t job) override { searches_.erase(job); }

  void commit(db::Batch batch) override {
    database_.post([batch = std::move(batch), this] {
      std::optional<std::string> failure;
      try {
        persist([&] { store_.commit(batch); });
        for (const db::TrialRecord& trial : batch.trials) {
          metrics_.count(kTrials, trial.outcome);
        }
      } catch (const std::exception&) {
        failure = current_refusal().refusal().reason();
      }
      inbox_.post([failure, this] { coordinator_.committed(failure); });
    });
  }

  void look_up(const Message& request) override {
    database_.post([request, this] {
      const auto& keys = request.envelope.lookup().keys();
      wire::Envelope answer;
      try {
        answer = winners_message(
            persist([&] { return store_.find_winners({keys.begin(), keys.end()}); }));
      } catch (const std::exception&) {
        answer = current_refusal();
      }
      answer.set_request(request.envelope.request());
      inbox_.post([peer = request.peer, answer, this] { send(peer, answer); });
    });
  }

 private:
  /// Runs an errand for a job, which fails if the errand throws.
  void post(Background& thread, std::int64_t job, Errand errand) {
    thread.post([job, errand = std::move(errand), this] {
      try {
        errand();
      } catch (const std::exception&) {
        inbox_.post([job, answer = current_refusal(), this] { coordinator_.failed(job, answer); });
      }
    });
  }

  void think(std::int64_t job, Errand errand) {
    post(thinker_, job, [errand = std::move(errand), this] {
      const Turn turn(options_.timing_lock, Turn::Kind::shared, [this] { return !stopping_; });
      errand();
    });
  }

  /// Calls `access` until the database is there to answer it.
  template <typename Access>
  std::invoke_result_t<Access> persist(Access access) {
    for (bool first = true;; first = false) {
      try {
        return access();
      } catch (const db::Unavailable& error) {
        if (stopping_) {
          throw;
        }
        if (first) {
          log::warning("{}; work pauses until it is back", error.what());
        }
        std::this_thread::sleep_for(std::chrono::milliseconds(50));
      }
    }
  }

  void time_results(const wire::Report& report) {
    for (const wire::Result& result : report.results()) {
      if (result.outcome() == wire::OK) {
        metrics_.observe(result.artifact().empty() ? kMeasureTime : kBuildTime,
                         Seconds(result.seconds()));
      }
    }
  }

  void update_gauges() {
    const ByRole queued = coordinator_.dispatcher().queued();
    const ByRole workers = coordinator_.dispatcher().workers();
    metrics_.set(kQueued, "build", static_cast<double>(queued.build));
    metrics_.set(kQueued, "measure", static_cast<double>(queued.measure));
    metrics_.set(kQueued, "commit", static_cast<double>(coordinator_.pending_commits()));
    metrics_.set(kWorkers, "builder", static_cast<double>(workers.build));
    metrics_.set(kWorkers, "measure", static_cast<double>(workers.measure));
    metrics_.set(kJobs, "", static_cast<double>(coordinator_.running_jobs()));
  }

  const ServiceOptions& options_;
  Socket socket_;
  Metrics metrics_;
  db::Store store_;
  Coordinator coordinator_{*this, random_id(), Clock::now()};
  std::map<std::int64_t, std::shared_ptr<std::optional<Search>>> searches_;
  std::atomic<bool> stopping_ = false;
  Inbox inbox_;
  Background database_;
  Background thinker_;
};

}  // namespace

void serve(const ServiceOptions& options) {
  db::check_url(options.database);
  Service(options).run();
}

}  // namespace tunefarm::coordinator
