#include "coordinator/service/leader.h"

#include <array>
#include <set>

#include "coordinator/limits.h"
#include "coordinator/search/tryouts.h"
#include "coordinator/service/desk.h"
#include "coordinator/service/threads.h"
#include "coordinator/service/views.h"
#include "coordinator/service/writer.h"
#include "support/hash.h"
#include "support/host.h"
#include "support/log.h"
#include "support/process.h"

namespace tunefarm::coordinator {
namespace {

/// Says when something that is done at intervals is due.
class Every {
 public:
  explicit Every(Seconds interval) : interval_(interval) {}

  bool is_due(Clock::time_point now) {
    const bool due = now - last_ >= interval_;
    last_ = due ? now : last_;
    return due;
  }

 private:
  Seconds interval_;
  Clock::time_point last_;
};

/// Ends the opening of a job that has been closed.
struct Abandoned : std::exception {};

/// A thread that works out jobs' tasks. There are a few, so that a big model holds up no other.
struct Opener {
  Background thread{"opening"};
  std::atomic<int> jobs = 0;  ///< In hand or waiting.
};

/// A thread that searches for some of the jobs. There is one for each core, up to a point.
struct Searcher {
  std::map<Handle, Search> searches;
  Background thread{"searching"};
};

/// The threads share nothing but errands, and the searches of tasks. The socket loop owns the
/// Coordinator, and never waits for another. One thread writes results, one files new jobs' tasks,
/// one answers queries, and one keeps the lead.
class Leader final : public Effects {
 public:
  Leader(const Premises& premises, const db::Mandate& mandate, std::function<bool()> renew)
      : premises_(premises),
        mandate_(mandate),
        renew_(std::move(renew)),
        writer_(mandate, condition_),
        filer_(mandate, condition_),
        desk_(mandate, premises.key.has_value()),
        listener_(premises.options.listen, curve()) {}

  /// Each thread posts to others, so all must stop before any is destroyed.
  ~Leader() override {
    premises_.portal.attach({});
    condition_.stopping = true;
    for (Opener& opener : openers_) {
      opener.thread.stop();
    }
    for (Searcher& searcher : searchers_) {
      searcher.thread.stop();
    }
    for (Background* thread : {&filing_, &writing_, &answering_, &renewing_}) {
      thread->stop();
    }
  }

  void run() {
    if (premises_.key) {
      desk_.admit_founders(premises_.key->founders);
      coordinator_.set_keys(current_keys());
    }
    for (db::JobRecord& job : writer_.find_detached_jobs()) {
      coordinator_.adopt(std::move(job));
    }
    premises_.portal.attach([this](const Message& message) {
      inbox_.post([message, this] { coordinator_.receive(message); });
    });
    log::info("listening on {}", premises_.options.listen);
    while (stop_signal() == 0) {
      turn();
    }
    // Workers wait for these.
    const auto deadline = Clock::now() + Seconds(1);
    while (coordinator_.unacknowledged() > 0 && Clock::now() < deadline) {
      turn();
    }
  }

  bool send(const Peer& peer, wire::Envelope envelope) override {
    if (envelope.has_refusal()) {
      premises_.gauges.count_refusal(envelope.refusal());
    }
    if (Portal::owns(peer)) {
      premises_.portal.reply(peer, std::move(envelope));
      return true;
    }
    return envelope.ByteSizeLong() < kMaxMessageBytes - 16 &&
           listener_.send(peer, std::move(envelope));
  }

  void admit(Handle job, const db::JobRecord& record) override {
    post(writing_, job, [=, this] {
      const db::Standing stored = writer_.admit_job(record);
      log::info("job {} of {} tunes {} for {}", stored.number, record.owner, record.name,
                record.setting.target);
      inbox_.post([=, this] { coordinator_.admitted(job, stored); });
    });
  }

  void open(Handle job, const db::JobRecord& record,
            const std::optional<Sites>& overruled) override {
    post(writing_, job, [=, closed = open_[job].get_token(), this] {
      writer_.begin_opening(record.id);
      Opener& opener = *std::ranges::min_element(openers_, {},
                                                 [](const Opener& one) { return one.jobs.load(); });
      ++opener.jobs;
      post(opener.thread, job, [=, this] { extract(job, record, overruled, closed); });
      opener.thread.post([&opener] { --opener.jobs; });
    });
  }

  void search(Handle job, SearchRequest request) override {
    think(job, [job, request = std::move(request), this] {
      const auto started = Clock::now();
      std::vector<Candidate> candidates =
          premises_.options.propose(searcher_of(job).searches.at(job), request);
      premises_.gauges.time_search(Clock::now() - started);
      inbox_.post(
          [job, found = std::move(candidates), this] { coordinator_.proposed(job, found); });
    });
  }

  void close(Handle job, SearchRequest last) override {
    if (const auto opening = open_.extract(job)) {
      opening.mapped().request_stop();
    }
    post(searcher_of(job).thread, job, [job, last = std::move(last), this] {
      if (auto closed = searcher_of(job).searches.extract(job)) {
        closed.mapped().propose(last);
      }
    });
  }

  void commit(std::vector<db::Batch> batches) override {
    post(writing_, 0, [batches = std::move(batches), this] {
      const auto started = Clock::now();
      const auto refused = writer_.commit(batches);
      if (refused.empty()) {
        premises_.gauges.count_commit(batches, Clock::now() - started);
      }
      inbox_.post([refused, this] { coordinator_.committed(refused); });
    });
  }

  void consult(const Message& request) override {
    const std::pair query(request.peer, request.envelope.request());
    if (std::optional<wire::Envelope> view = live_view(coordinator_, request.envelope)) {
      coordinator_.answer(request, std::move(*view));
    } else if (queries_.size() >= limits::kQueries) {
      coordinator_.answer(request, refusal(wire::Refusal::BUSY, "too many queries are waiting"));
    } else if (queries_.insert(query).second) {
      post(answering_, 0, [=, this] {
        wire::Envelope answer = ask_desk(request.envelope);
        inbox_.post([=, answer = std::move(answer), this] {
          queries_.erase(query);
          coordinator_.answer(request, answer);
        });
      });
    }
  }

 private:
  std::optional<Listener::Curve> curve() const {
    const auto admits = [this](const std::string& key) {
      const bool known = coordinator_.gate().knows(key);
      if (!known) {
        premises_.gauges.count_refusal(refusal(wire::Refusal::DENIED, "").refusal());
      }
      return known;
    };
    return premises_.key ? std::optional(Listener::Curve{*premises_.key, admits}) : std::nullopt;
  }

  Searcher& searcher_of(Handle job) { return searchers_[(job >> 32) % searchers_.size()]; }

  void turn() {
    const std::vector<Message> messages = listener_.receive(Seconds(0.1), inbox_.descriptor());
    const auto now = Clock::now();
    coordinator_.advance(now);
    for (const Errand& errand : inbox_.take()) {
      errand();
    }
    for (const Message& message : messages) {
      premises_.gauges.time_results(message.envelope.report());
      coordinator_.receive(message);
    }
    coordinator_.act();
    if (gauges_.is_due(now)) {
      premises_.gauges.show(coordinator_, condition_.database_is_up);
    }
    if (renew_ && !is_renewing_ && renewals_.is_due(now)) {
      is_renewing_ = true;
      post(renewing_, 0, [this] { keep_lead(); });
    }
  }

  void keep_lead() {
    try {
      if (!renew_()) {
        throw db::Fenced();
      }
      condition_.database_is_up = true;
      if (!is_reading_keys_.exchange(true)) {  // In case a change was committed, but not heard of.
        post(answering_, 0, [this] { read_keys(); });
      }
    } catch (const db::Unavailable&) {
      condition_.database_is_up = false;
    }
    inbox_.post([this] { is_renewing_ = false; });
  }

  /// The ledger goes first, since the database may have gone back in time.
  std::vector<PublicKey> current_keys() {
    if (premises_.ledger) {
      premises_.ledger->reconcile();
    }
    return desk_.keys();
  }

  void read_keys() {
    is_reading_keys_ = false;
    try {
      inbox_.post([keys = current_keys(), this] { coordinator_.set_keys(keys); });
    } catch (const db::Unavailable&) {  // NOLINT(bugprone-empty-catch): it comes again in a second.
    }
  }

  wire::Envelope ask_desk(const wire::Envelope& request) try {
    wire::Envelope answer = desk_.answer(request);
    if (request.has_add_key() || request.has_revoke_key()) {
      read_keys();
    }
    if (request.has_lookup() || request.has_best()) {
      std::set<std::string> found;
      for (const wire::Winner& winner : answer.winners().winners()) {
        found.insert(winner.key());
      }
      const int asked = request.lookup().keys_size() + request.best().keys_size();
      premises_.gauges.count_lookup(std::ssize(found), asked - std::ssize(found));
    }
    return answer;
  } catch (const db::Fenced&) {
    throw;
  } catch (const std::exception&) {
    return current_refusal();
  }

  /// On an opener's thread. It gives the host's cores back several times a second.
  void extract(Handle job, const db::JobRecord& record, const std::optional<Sites>& overruled,
               const std::stop_token& closed) {
    constexpr Seconds kLongestTurn(0.1);
    constexpr double kShareOfBudget = 0.25;
    const auto is_wanted = [&] { return !closed.stop_requested() && !condition_.stopping; };
    const auto started = Clock::now();
    std::optional<Turn> turn;
    Clock::time_point turn_began;
    const auto may_go_on = [&] {
      if (!turn || Clock::now() - turn_began > kLongestTurn) {
        turn.emplace(premises_.options.timing_lock, Turn::Kind::shared, is_wanted);
        turn_began = Clock::now();
      }
      if (!is_wanted()) {
        throw Abandoned();
      }
      return record.budget.count() == 0 || Clock::now() - started < kShareOfBudget * record.budget;
    };
    const auto find_plan = [&](const std::string& model) {
      turn.reset();  // No timing should wait for the database.
      return Writer(mandate_, condition_).find_plan(model, record.setting);
    };
    try {
      may_go_on();
      if (auto tryouts =
              overruled ? std::vector<Tryout>() : tryouts_for(record, find_plan, may_go_on);
          !tryouts.empty()) {
        inbox_.post([=, this] { coordinator_.forked(job, record.program, tryouts); });
        return;
      }
      file(job, record,
           std::make_shared<Search>(record, shared_, find_plan, may_go_on,
                                    overruled.value_or(Sites())),
           closed);
    } catch (const Abandoned&) {  // NOLINT(bugprone-empty-catch): nobody waits for it.
    }
  }

  void file(Handle job, const db::JobRecord& record, const std::shared_ptr<Search>& search,
            const std::stop_token& closed) {
    post(filing_, job, [=, this] {
      think(job, [=, history = filer_.open_job(record, search->tasks()), this] {
        if (!closed.stop_requested()) {  // Otherwise nothing would remove it again.
          Workload workload = searcher_of(job)
                                  .searches.emplace(job, std::move(*search))
                                  .first->second.resume(history);
          inbox_.post(
              [job, workload = std::move(workload), this] { coordinator_.opened(job, workload); });
        }
      });
    });
  }

  /// If the errand throws, its job fails. Without a job, or if another leads, this leader does.
  void post(Background& thread, Handle job, Errand errand) {
    thread.post([job, errand = std::move(errand), this] {
      try {
        errand();
      } catch (const std::exception& error) {
        if (job == 0 || dynamic_cast<const db::Fenced*>(&error) != nullptr) {
          inbox_.post([thrown = std::current_exception()] { std::rethrow_exception(thrown); });
        } else {
          inbox_.post([job, why = current_refusal(), this] { coordinator_.failed(job, why); });
        }
      }
    });
  }

  void think(Handle job, Errand errand) {
    post(searcher_of(job).thread, job, [errand = std::move(errand), this] {
      const Turn turn(premises_.options.timing_lock, Turn::Kind::shared,
                      [this] { return !condition_.stopping; });
      errand();
    });
  }

  const Premises& premises_;
  db::Mandate mandate_;
  std::function<bool()> renew_;
  Writer::Condition condition_;
  std::atomic<bool> is_reading_keys_ = false;

  Writer writer_;  // The writing thread's.
  Writer filer_;   // The filing thread's.
  Desk desk_;      // The answering thread's.
  TaskSearches shared_;

  Coordinator coordinator_{*this, host::user(), random_id(), Clock::now()};
  Listener listener_;
  std::map<Handle, std::stop_source> open_;
  std::set<std::pair<Peer, std::uint64_t>> queries_;  ///< So that a repeat is not done twice.
  Every gauges_{Seconds(0.1)};
  Every renewals_{Seconds(1)};
  bool is_renewing_ = false;

  Inbox inbox_;
  Background writing_{"writing"};
  Background filing_{"filing"};
  Background answering_{"answering"};
  Background renewing_{"renewing"};
  std::array<Opener, 4> openers_;
  std::deque<Searcher> searchers_ = std::deque<Searcher>(std::min(host::cores(), 64));
};

}  // namespace

void lead(const Premises& premises, const db::Mandate& mandate, std::function<bool()> renew) {
  Leader(premises, mandate, std::move(renew)).run();
}

}  // namespace tunefarm::coordinator
