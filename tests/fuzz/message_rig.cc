#include "tests/fuzz/message_rig.h"

#include <deque>

#include "compiler/graph/extract.h"
#include "compiler/ir/text.h"
#include "compiler/schedule/lower.h"
#include "coordinator/search/search.h"
#include "coordinator/service/desk.h"
#include "coordinator/service/views.h"
#include "db/store.h"
#include "support/hash.h"

namespace tunefarm {
namespace {

using namespace coordinator;
using wire::Envelope;

/// The low bits of a step's first byte pick one of these keys. The first is the Unix socket.
const std::vector<std::string> kSenders{"",        "admin",   "client",  "read-only",
                                        "builder", "measure", "revoked", Gate::kHttp};
constexpr int kBuilder = 4;
constexpr int kMeasure = 5;

// The other bits. A step that answers has no Envelope, but a Result for each item of the sender's
// last lease: chance would never find their numbers.
constexpr int kAnswers = 8;
constexpr int kWaits = 16;

class Rig : Effects {
 public:
  explicit Rig(const std::string& url) : store_({url, "farm"}), desk_({url, "farm"}, true) {
    std::vector<PublicKey> keys;
    for (const std::string& role : roles::kAll) {
      keys.push_back({role, role, role});
    }
    coordinator_.set_keys(keys);
  }

  void step(int how, const std::string& bytes) {
    const std::string& key = kSenders[how % kAnswers];
    Message message{"peer " + key, {}, key};
    if ((how & kAnswers) == 0 ? !message.envelope.ParseFromString(bytes)
                              : !answer(bytes, message)) {
      return;
    }
    coordinator_.advance(now_ += std::chrono::milliseconds((how & kWaits) == 0 ? 20 : 1000));
    coordinator_.receive(message);
    for (coordinator_.act(); !errands_.empty(); errands_.pop_front()) {
      errands_.front()();
      coordinator_.act();
    }
  }

  int trials = 0;

 private:
  bool answer(const std::string& bytes, Message& message) {
    wire::Result result;
    const bool parses = result.ParseFromString(bytes);
    const wire::Lease& lease = leases_[message.peer];
    message.envelope.mutable_report()->set_lease(lease.id());
    for (const wire::Item& item : lease.items()) {
      wire::Result& added = *message.envelope.mutable_report()->add_results() = result;
      added.set_item(item.id());
      if (item.measure().holder().empty()) {
        added.clear_holder_samples_ms();
      }
    }
    return parses;
  }

  void later(Handle job, const std::function<void()>& errand) {
    errands_.emplace_back([=, this] {
      try {
        errand();
      } catch (const InputError&) {
        coordinator_.failed(job, current_refusal());
      }
    });
  }

  bool send(const Peer& peer, Envelope envelope) override {
    ensure(Envelope().ParseFromString(envelope.SerializeAsString()), "an answer can be read");
    ensure(peer != "peer revoked" || envelope.refusal().cause() == wire::Refusal::DENIED,
           "a revoked key is only refused");
    if (envelope.has_lease()) {
      ensure(contains(std::vector<Peer>{"peer ", "peer builder", "peer measure"}, peer),
             "only a worker's key gets work");
      leases_[peer] = envelope.lease();
    }
    return true;
  }

  void admit(Handle job, const db::JobRecord& record) override {
    db::JobRecord fresh = record;  // No script meets what another left.
    fresh.id = ids_[record.id] = random_id();
    later(job, [=, this] { coordinator_.admitted(job, store_.admit_job(fresh)); });
  }

  void open(Handle job, const db::JobRecord& record, const std::optional<Sites>&) override {
    later(job, [job, fresh = record, this]() mutable {
      fresh.id = ids_.at(fresh.id);
      const auto find_plan = [&](const std::string& model) {
        return store_.find_plan(model, fresh.setting);
      };
      Search& search = searches_.try_emplace(job, fresh, shared_, find_plan).first->second;
      store_.open_job(fresh, search.tasks());
      coordinator_.opened(job, search.resume({}));
    });
  }

  void search(Handle job, SearchRequest request) override {
    later(job, [=, this] { coordinator_.proposed(job, searches_.at(job).propose(request)); });
  }

  void close(Handle, SearchRequest) override {}

  void commit(std::vector<db::Batch> batches) override {
    for (db::Batch& batch : batches) {
      batch.job = ids_.at(batch.job);
      std::ranges::for_each(batch.trials, [&](db::TrialRecord& trial) { trial.job = batch.job; });
      trials += static_cast<int>(batch.trials.size());
    }
    store_.commit(batches);
    errands_.emplace_back([this] { coordinator_.committed({}); });
  }

  void consult(const Message& request) override {
    const std::optional<Envelope> view = live_view(coordinator_, request.envelope);
    send(request.peer, view ? *view : desk_.answer(request.envelope));
  }

  db::Store store_;
  Desk desk_;
  Clock::time_point now_;
  Coordinator coordinator_{*this, "local", 1, now_};
  TaskSearches shared_;
  std::map<Handle, Search> searches_;
  std::map<std::int64_t, std::int64_t> ids_;
  std::map<Peer, wire::Lease> leases_;
  std::deque<std::function<void()>> errands_;
};

const char* const kTask =
    "task 1\ninput x: float32[8, 16]\ny_1[i < 8, j < 8] = sum(k < 16) x[i, k] * x[j, k]\noutput "
    "y_1\n";
const char* const kTarget = "x86-64-v3 threads=1";

std::vector<Envelope> sample_requests() {
  std::vector<Envelope> all(15);
  wire::Submit& job = *all[0].mutable_submit();
  job.set_program(kTask);
  job.set_target(kTarget);
  job.set_budget_seconds(60);
  job.set_max_trials(4);
  job.set_source("file");
  (*job.mutable_dims())["seq"] = "1..8";
  all[1].mutable_check()->set_target(kTarget);
  all[1].mutable_check()->add_cases()->set_schedule("schedule 1");
  wire::Winner& winner = *all[2].mutable_import_winners()->add_winners();
  winner.set_key(key_of(parse_task(kTask)));
  winner.set_task(kTask);
  winner.set_target(kTarget);
  winner.set_generator(1);
  winner.set_schedule("schedule 1\nsplit y_1.i by 2 peel");
  winner.set_default_ms(2);
  winner.set_best_ms(1);
  all[3].mutable_lookup()->add_keys(winner.key());
  all[4].mutable_best()->add_keys(winner.key());
  all[4].mutable_best()->set_target(kTarget);
  all[5].mutable_nearest()->add_tasks(kTask);
  all[5].mutable_nearest()->set_target(kTarget);
  all[6].mutable_export_winners()->set_after("0");
  all[7].mutable_view()->set_subject(wire::View::JOB);
  all[7].mutable_view()->set_job(1);
  all[8].mutable_view()->set_subject(wire::View::WORKERS);
  all[9].mutable_prune()->set_age_seconds(1);
  all[10].mutable_add_key()->set_name("ada");
  all[10].mutable_add_key()->set_role("client");
  all[10].mutable_add_key()->set_public_key(std::string(64, 'a'));
  all[11].mutable_revoke_key()->set_name("ada");
  const Plan plan{{"name", winner.key(), "file", {{"seq", "1..8"}}},
                  parse_target(kTarget),
                  "another chip",
                  1,
                  extract_tasks({parse_task(kTask), true}),
                  {{winner.key(), {winner.schedule(), "", Milliseconds(2), Milliseconds(1), "0"}}}};
  all[12].mutable_import_plans()->add_plans()->set_text(to_text(plan));
  all[13].mutable_find_plans()->set_source("file");
  *all[14].mutable_forget()->add_winners() = winner;
  return all;
}

}  // namespace

int play_messages(const std::string& database_url, std::string_view script) {
  Rig rig(database_url);
  while (script.size() >= 3) {
    const auto byte = [&](int at) { return static_cast<unsigned char>(script[at]); };
    const std::string_view bytes = script.substr(3, byte(1) + 256 * byte(2));
    rig.step(byte(0), std::string(bytes));
    script.remove_prefix(3 + bytes.size());
  }
  return rig.trials;
}

std::string sample_script() {
  std::string script;
  const auto add = [&](int how, const google::protobuf::MessageLite& message) {
    const std::string bytes = message.SerializeAsString();
    script += {static_cast<char>(how), static_cast<char>(bytes.size()),
               static_cast<char>(bytes.size() >> 8)};
    script += bytes;
  };
  Envelope builder;
  builder.mutable_ready()->set_generator(kGeneratorVersion);
  Envelope measure;
  wire::Device& device = *measure.mutable_ready()->mutable_device();
  device.set_name("chip");
  device.set_instruction_set("x86-64-v3");
  device.set_cores(1);
  wire::Result result = success();
  result.set_artifact("code");
  result.mutable_resources()->set_registers(32);
  result.mutable_samples_ms()->Resize(5, 0.5);
  result.mutable_holder_samples_ms()->Resize(5, 1);
  add(kBuilder, builder);
  add(kMeasure, measure);
  for (const Envelope& request : sample_requests()) {
    add(1, request);
  }
  for (int round = 0; round < 8; ++round) {
    add(kBuilder | kAnswers, result);
    add(kBuilder, builder);
    add(kMeasure | kAnswers, result);
    add(kMeasure, measure);
  }
  return script;
}

}  // namespace tunefarm
