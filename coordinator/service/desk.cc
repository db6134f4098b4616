#include "coordinator/service/desk.h"

#include <cmath>

#include "compiler/foreign/stored.h"
#include "compiler/ir/target.h"
#include "compiler/schedule/lower.h"
#include "coordinator/limits.h"
#include "coordinator/model_plan.h"
#include "coordinator/search/nearest.h"
#include "protocol/blobs.h"
#include "support/hash.h"
#include "support/log.h"
#include "support/text.h"

namespace tunefarm::coordinator {
namespace {

using wire::Envelope;

wire::Winner message_of(const db::WinnerRecord& record) {
  wire::Winner winner;
  winner.set_key(record.task);
  winner.set_target(record.setting.target);
  winner.set_device(record.setting.device);
  winner.set_generator(record.setting.generator);
  winner.set_schedule(record.schedule);
  winner.set_decisions(record.decisions);
  winner.set_default_ms(record.default_time.count());
  winner.set_best_ms(record.best_time.count());
  winner.set_task(record.task_text);
  winner.set_unsearched(!record.searched);
  winner.set_imported(record.imported);
  return winner;
}

Envelope message_of(const std::vector<db::WinnerRecord>& records) {
  Envelope envelope;
  wire::Winners& winners = *envelope.mutable_winners();
  for (const db::WinnerRecord& record : records) {
    *winners.add_winners() = message_of(record);
  }
  return envelope;
}

bool is_possible(std::int64_t generator, const std::string& device) {
  return generator >= 1 && generator <= 1'000'000 && device.size() <= limits::kNameBytes;
}

db::WinnerRecord record_of(const wire::Winner& winner) {
  const auto is_time = [](double ms) { return ms > 1e-9 && ms < 1e9; };
  const std::string task = canonical_task(winner.task());
  if (content_hash(task) != winner.key()) {
    throw InputError("a task's key is not the hash of its text");
  }
  if (!is_time(winner.default_ms()) || !is_time(winner.best_ms()) ||
      !is_possible(winner.generator(), winner.device())) {
    throw InputError("the winner of {} has an impossible time, generator or device", winner.key());
  }
  return {.task = winner.key(),
          .setting = {parse_target(winner.target()).text(), winner.device(), winner.generator()},
          .schedule = canonical_schedule(task, winner.schedule()),
          .decisions = winner.decisions(),
          .default_time = Milliseconds(winner.default_ms()),
          .best_time = Milliseconds(winner.best_ms()),
          .task_text = task};
}

std::vector<std::string> tasks_in(const google::protobuf::RepeatedPtrField<std::string>& asked) {
  if (asked.size() > limits::kTasksInRequest) {
    throw InputError("a request may name up to {} tasks", limits::kTasksInRequest);
  }
  return {asked.begin(), asked.end()};
}

Envelope nearest(db::Archive& archive, const wire::Nearest& request) {
  const Target target = parse_target(request.target());
  Envelope answer = message_of(std::vector<db::WinnerRecord>());
  const std::vector<std::string> tasks = tasks_in(request.tasks());
  const Relatives relatives(archive.find_relatives(tasks, target.text()));
  for (const std::string& task : tasks) {
    wire::Winner& found = *answer.mutable_winners()->add_winners();
    if (const db::WinnerRecord* winner = relatives.nearest(task, target)) {
      found = message_of(*winner);
    }
  }
  return answer;
}

Envelope scored(db::Archive& archive, const wire::Score& asked) {
  Envelope answer;
  answer.mutable_score()->set_versus_default(
      archive.find_score(asked.key(), {asked.target(), asked.device()}, asked.schedule())
          .value_or(0));
  return answer;
}

std::int64_t forget(db::Archive& archive, const wire::Winners& unwanted) {
  std::vector<db::WinnerRecord> records;
  for (const wire::Winner& winner : unwanted.winners()) {
    records.push_back({winner.key(), {winner.target(), winner.device()}, winner.schedule(), ""});
  }
  return archive.forget_winners(records);
}

Envelope plans(db::Archive& archive, const wire::FindPlans& request) {
  constexpr std::int64_t kPageBytes = 4 << 20;
  static_assert(kPageBytes + limits::kPlanBytes < kMaxMessageBytes / 2);
  Envelope answer;
  wire::Plans& page = *answer.mutable_plans();
  for (db::PlanRecord& record :
       archive.find_plans(request.model(), request.source(), request.after(), kPageBytes)) {
    wire::StoredPlan& plan = *page.add_plans();
    plan.set_text(std::move(record.text));
    plan.set_place(std::move(record.place));
    plan.set_imported(record.imported);
  }
  return answer;
}

std::int64_t import_plans(db::Archive& archive, const wire::Plans& offered) {
  std::vector<db::PlanRecord> records;
  for (const wire::StoredPlan& stored : offered.plans()) {
    const Plan plan = about(fmt::format("plan {}", records.size() + 1),
                            [&] { return parse_plan(stored.text()); });
    check_subject(plan.subject);
    if (!is_key(plan.subject.model) || !is_possible(plan.generator, plan.device)) {
      throw InputError("plan {} has an impossible model, generator or device", records.size() + 1);
    }
    std::optional<db::PlanRecord> record = plan_record(plan);
    if (!record) {
      throw InputError("a plan may have up to {} MiB", limits::kPlanBytes >> 20);
    }
    records.push_back(std::move(*record));
  }
  return archive.import_plans(records);
}

Envelope done(std::int64_t count) {
  Envelope envelope;
  envelope.mutable_done()->set_count(count);
  return envelope;
}

Envelope trials(db::Archive& archive, const wire::FindTrials& request) {
  Envelope answer;
  wire::Trials& page = *answer.mutable_trials();
  for (const db::TrialRecord& record :
       archive.list_trials(request.key(), {request.target(), request.device(), kGeneratorVersion},
                           request.skip())) {
    wire::Trials::Trial& trial = *page.add_trials();
    trial.set_job(record.job);
    trial.set_schedule(record.schedule);
    trial.set_outcome(record.outcome);
    trial.set_reason(record.reason);
    trial.mutable_samples_ms()->Add(record.samples_ms.begin(), record.samples_ms.end());
    trial.set_versus_default(record.versus_default.value_or(0));
    trial.set_build_seconds(record.build_time.count());
    trial.set_recorded_at(record.recorded_at);
  }
  return answer;
}

Envelope put_blob(db::Archive& archive, const wire::Blob& blob) {
  if (!is_key(blob.name()) || blob.size() > kMostBlobBytes || blob.part() < 0 ||
      blob.part() > blob.size() / kBlobPartBytes || std::ssize(blob.bytes()) > kBlobPartBytes) {
    throw InputError("a blob is named by its hash, and has up to {} MiB", kMostBlobBytes >> 20);
  }
  archive.add_blob(blob.name(), blob.part(), blob.size(), blob.bytes());
  return done(1);
}

Envelope get_blob(db::Archive& archive, const wire::Blob& wanted) {
  db::BlobPart found = archive.find_blob(wanted.name(), wanted.part());
  Envelope answer;
  answer.mutable_blob()->set_size(found.size);
  answer.mutable_blob()->set_bytes(std::move(found.bytes));
  return answer;
}

Envelope set_label(db::Archive& archive, const wire::Winner& chosen) {
  if (chosen.key().find('@') == std::string::npos || !std::isfinite(chosen.best_ms())) {
    throw InputError("a label is NAME@SIZE, and needs a time");
  }
  archive.set_label(chosen.key(), chosen.target(), chosen.device(), chosen.schedule(),
                    chosen.decisions(), Milliseconds(chosen.best_ms()));
  return done(1);
}

Envelope notes(db::Archive& archive, const wire::Notes& request) {
  const std::vector<std::string> texts = archive.find_notes(request.shelf(), request.skip());
  Envelope answer;
  answer.mutable_notes()->mutable_texts()->Add(texts.begin(), texts.end());
  return answer;
}

}  // namespace

Envelope Desk::answer(const Envelope& request) try {
  return answer_once(request);
} catch (const db::Unavailable&) {  // The connection may only have been stale.
  return answer_once(request);
}

Envelope Desk::answer_once(const Envelope& request) {
  switch (request.body_case()) {
    case Envelope::kLookup:
      return message_of(archive_.find_winners(tasks_in(request.lookup().keys()),
                                              request.lookup().with_unsearched()));
    case Envelope::kBest:
      return message_of(archive_.find_best(tasks_in(request.best().keys()),
                                           parse_target(request.best().target()).text(),
                                           request.best().device()));
    case Envelope::kNearest:
      return nearest(archive_, request.nearest());
    case Envelope::kScore:
      return scored(archive_, request.score());
    case Envelope::kForget:
      return done(forget(archive_, request.forget()));
    case Envelope::kExportWinners:
      return message_of(archive_.export_winners(tasks_in(request.export_winners().keys()),
                                                request.export_winners().after()));
    case Envelope::kImportWinners: {
      std::vector<db::WinnerRecord> records;
      std::ranges::transform(request.import_winners().winners(), std::back_inserter(records),
                             record_of);
      return done(archive_.import_winners(records));
    }
    case Envelope::kFindPlans:
      return plans(archive_, request.find_plans());
    case Envelope::kImportPlans:
      return done(import_plans(archive_, request.import_plans()));
    case Envelope::kForgetPlan:
      return done(archive_.forget_plan(request.forget_plan().place()) ? 1 : 0);
    case Envelope::kPrune:
      if (const double age = request.prune().age_seconds(); age >= 0 && age < 1e10) {
        return done(archive_.prune_trials(Seconds(age)));
      }
      throw InputError("an age must be from 0 to 300 years");
    case Envelope::kFindTrials:
      return trials(archive_, request.find_trials());
    case Envelope::kKeepBlob:
      return done(archive_.keep_blob(request.keep_blob().name()));
    case Envelope::kPutBlob:
      return put_blob(archive_, request.put_blob());
    case Envelope::kGetBlob:
      return get_blob(archive_, request.get_blob());
    case Envelope::kAddNotes:
      archive_.add_notes(request.add_notes().shelf(), tasks_in(request.add_notes().texts()));
      return done(1);
    case Envelope::kSetLabel:
      return set_label(archive_, request.set_label());
    case Envelope::kFindNotes:
      return notes(archive_, request.find_notes());
    case Envelope::kView:
      return view(request.view());
    case Envelope::kAddKey:
      return add_key(request.add_key());
    case Envelope::kRevokeKey:
      return revoke_key(request.revoke_key().name());
    case Envelope::kDiscard: {
      const wire::Discard& order = request.discard();
      return done(archive_.discard_job(order.job(), order.by(), order.is_admin()) ? 1 : 0);
    }
    default:
      throw InputError("the coordinator does not know this request");
  }
}

Envelope Desk::view(const wire::View& request) {
  std::optional<std::string> json;
  switch (request.subject()) {
    case wire::View::JOBS:
      json = archive_.view_jobs();
      break;
    case wire::View::JOB:
      json = archive_.view_job(request.job());
      break;
    case wire::View::KEYS:
      json = archive_.view_keys();
      break;
    default:
      throw InputError("the coordinator has no such view");
  }
  if (!json) {
    return refusal(wire::Refusal::UNKNOWN_JOB, fmt::format("there is no job {}", request.job()));
  }
  Envelope answer;
  answer.mutable_document()->set_json(std::move(*json));
  return answer;
}

Envelope Desk::add_key(const wire::Key& key) {
  if (!has_keys_) {
    throw InputError("this farm has no keys, since its coordinator has no --farm-key");
  }
  validate({key.name(), key.role(), key.public_key()});
  archive_.add_key({key.name(), key.role(), key.public_key()});
  if (std::ranges::none_of(keys(), [&](const PublicKey& known) {
        return known.key == key.public_key() && known.name == key.name();
      })) {
    throw InputError("a key called '{}' is in use; revoke it first, or choose another name",
                     key.name());
  }
  log::info("the key '{}' is admitted as {}", key.name(), key.role());
  Envelope answer = done(1);
  answer.mutable_done()->set_farm_key(farm_);
  return answer;
}

Envelope Desk::revoke_key(const std::string& name) {
  std::vector<PublicKey> admins = keys();
  std::erase_if(admins, [](const PublicKey& key) { return key.role != roles::kAdmin; });
  if (admins.size() == 1 && admins[0].name == name) {
    throw InputError(
        "'{}' is the last admin key\n  first make another, with 'tunefarm keygen NAME --role "
        "admin'",
        name);
  }
  if (!archive_.revoke_key(name)) {
    throw InputError("the farm has no key of that name\n  see 'tunefarm keys'");
  }
  log::info("the key '{}' is revoked", name);
  return done(1);
}

void Desk::admit_founders(const std::vector<PublicKey>& keys) {
  for (const PublicKey& key : keys) {
    archive_.add_key({key.name, key.role, key.key});
  }
}

std::vector<PublicKey> Desk::keys() {
  std::vector<PublicKey> keys;
  for (const db::KeyRecord& key : archive_.find_keys()) {
    keys.push_back({key.name, key.role, key.public_key});
  }
  return keys;
}

Envelope current_refusal() {
  try {
    throw;
  } catch (const InputError& error) {
    return refusal(wire::Refusal::BAD_REQUEST, error.what());
  } catch (const db::Unavailable&) {
    return refusal(wire::Refusal::BUSY, "waiting for the database");
  } catch (const std::exception& error) {
    log::warning("{}", error.what());
    return refusal(wire::Refusal::FAILED, error.what());
  }
}

}  // namespace tunefarm::coordinator
