#include "coordinator/gate.h"

#include <fmt/core.h>

#include "coordinator/limits.h"
#include "coordinator/workload.h"
#include "support/text.h"

namespace tunefarm::coordinator {
namespace {

using wire::Envelope;

struct Permission {
  const char* deed;
  std::vector<std::string_view> roles;
};

bool sends_code(const Envelope& request) {
  return holds_code(request.submit().program()) ||
         std::ranges::any_of(request.check().cases(), holds_code, &wire::Check::Case::task);
}

Permission permission_for(const Envelope& request) {
  using namespace roles;
  const std::vector<std::string_view> readers{kAdmin, kAuthor, kClient, kReadOnly};
  switch (request.body_case()) {
    case Envelope::kReady:
      return request.ready().has_device() ? Permission{"measure", {kMeasure}}
                                          : Permission{"build", {kBuilder}};
    case Envelope::kHeartbeat:
    case Envelope::kReport:
    case Envelope::kLeave:
      return {"work", {kBuilder, kMeasure}};
    case Envelope::kSubmit:
    case Envelope::kPoll:
    case Envelope::kDiscard:
    case Envelope::kCheck:
      return sends_code(request)
                 ? Permission{"send source code, such as a kernel or declared intrinsics",
                              {kAdmin, kAuthor}}
                 : Permission{"run or cancel jobs", {kAdmin, kClient, kAuthor}};
    case Envelope::kKeepBlob:
    case Envelope::kPutBlob:
      return {"send a kernel's data", {kAdmin, kAuthor, kMeasure}};
    case Envelope::kGetBlob:
      return {"fetch a kernel's data", {kAdmin, kAuthor, kBuilder, kMeasure}};
    case Envelope::kAddNotes:
      return {"store another tuner's records", {kAdmin, kAuthor}};
    case Envelope::kSetLabel:
      return {"say which configuration a kernel should have", {kAdmin, kAuthor}};
    case Envelope::kFindNotes:
    case Envelope::kFindTrials:
    case Envelope::kLookup:
    case Envelope::kListDevices:
    case Envelope::kBest:
    case Envelope::kNearest:
    case Envelope::kScore:
    case Envelope::kExportWinners:
    case Envelope::kFindPlans:
      return {"read the farm's records", readers};
    case Envelope::kView:
      return request.view().subject() == wire::View::KEYS
                 ? Permission{"list keys", {kAdmin}}
                 : Permission{"read the farm's records", readers};
    default:
      return {"administer the farm", {kAdmin}};
  }
}

}  // namespace

void Gate::set_keys(const std::vector<PublicKey>& keys) {
  keys_.clear();
  for (const PublicKey& key : keys) {
    keys_.emplace(key.key, key);
  }
}

bool Gate::is_too_fast(const Message& message, const std::string& role, Clock::time_point now) {
  if (now - second_ >= Seconds(1)) {
    second_ = now;
    heard_this_second_.clear();
  }
  // A cluster's workers share a key.
  return role == roles::kBuilder || role == roles::kMeasure
             ? ++heard_this_second_[message.peer] > limits::kWorkerRate
             : ++heard_this_second_[message.key] > limits::kKeyRate;
}

std::variant<Caller, Envelope> Gate::admit(const Message& message, Clock::time_point now) {
  const Envelope& request = message.envelope;
  Caller caller{local_user_, true};
  if (!message.key.empty()) {
    static const PublicKey kVisitor{kHttp, roles::kReadOnly, kHttp};
    const auto found = keys_.find(message.key);
    if (found == keys_.end() && message.key != kHttp) {
      return refusal(wire::Refusal::DENIED, "this key is revoked");
    }
    const PublicKey& key = found == keys_.end() ? kVisitor : found->second;
    if (is_too_fast(message, key.role, now)) {
      return refusal(wire::Refusal::BUSY, "this key sends more messages a second than it may");
    }
    if (const Permission needed = permission_for(request); !contains(needed.roles, key.role)) {
      return refusal(wire::Refusal::DENIED,
                     fmt::format("the key '{}' has the role {}, and it takes {} to {}", key.name,
                                 key.role, join(needed.roles, " or "), needed.deed));
    }
    caller = {key.name, key.role == roles::kAdmin};
  }
  if (!request.has_report() && request.ByteSizeLong() > limits::kRequestBytes) {
    return refusal(wire::Refusal::BAD_REQUEST,
                   fmt::format("a request may have up to {} MiB", limits::kRequestBytes >> 20));
  }
  return caller;
}

}  // namespace tunefarm::coordinator
