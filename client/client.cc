#include "client/client.h"

#include <span>
#include <thread>

#include "support/error.h"
#include "support/hash.h"

namespace tunefarm {
namespace {

constexpr Seconds kRepeat(1);
constexpr Seconds kGlance(0.01);
constexpr Seconds kPollInterval(0.1);

/// Well within what one request may hold. There is always one, even if it is empty.
template <typename Item>
std::vector<std::span<const Item>> batches_of(const std::vector<Item>& items) {
  constexpr std::size_t kMost = 500;
  std::vector<std::span<const Item>> batches;
  for (std::size_t at = 0; at < items.size() || at == 0; at += kMost) {
    batches.push_back(std::span(items).subspan(at, std::min(kMost, items.size() - at)));
  }
  return batches;
}

}  // namespace

Client::Client(const Address& address, Patience patience, std::function<void()> while_waiting)
    : endpoints_(address.endpoints),
      link_(address),
      patience_(patience),
      while_waiting_(std::move(while_waiting)) {}

wire::Envelope Client::exchange(wire::Envelope request) {
  request.set_request(++requests_);
  Seconds waited(0);  // Summed from short waits, so that a suspended process does not give up.
  Seconds next_send(0);
  std::string excuse;
  for (; waited < (reached_ ? patience_.for_answer : patience_.to_connect); waited += kGlance) {
    while_waiting_();
    if (waited >= next_send && link_.send(request)) {
      reached_ = true;
      next_send = waited + kRepeat;
    }
    std::optional<wire::Envelope> answer = link_.receive(kGlance);
    if (!answer || answer->request() != request.request()) {
      continue;
    }
    const wire::Refusal& refused = answer->refusal();
    if (!answer->has_refusal() || refused.cause() == wire::Refusal::UNKNOWN_JOB) {
      return std::move(*answer);
    }
    if (refused.cause() == wire::Refusal::BAD_REQUEST || refused.cause() == wire::Refusal::DENIED) {
      throw InputError("{}", refused.reason());
    }
    if (refused.cause() != wire::Refusal::BUSY) {
      throw Error("{}", refused.reason());
    }
    excuse = ": " + refused.reason();
    next_send = waited + kRepeat / 4;
  }
  if (reached_) {
    throw Error("the farm at {} has not answered for {} s{}", endpoints_,
                patience_.for_answer.count(), excuse);
  }
  throw Error("{}", link_.diagnosis());
}

wire::Envelope Client::call(const wire::Envelope& request) {
  wire::Envelope answer = exchange(request);
  if (answer.has_refusal()) {
    throw InputError("{}", answer.refusal().reason());
  }
  return answer;
}

std::vector<wire::Device> Client::devices() {
  wire::Envelope request;
  request.mutable_list_devices();
  const wire::Envelope answer = call(request);
  return {answer.devices().devices().begin(), answer.devices().devices().end()};
}

std::vector<wire::Winner> Client::look_up(const std::vector<std::string>& keys) {
  std::vector<wire::Winner> winners;
  for (const auto batch : batches_of(keys)) {
    wire::Envelope request;
    request.mutable_lookup()->mutable_keys()->Add(batch.begin(), batch.end());
    request.mutable_lookup()->set_with_unsearched(true);
    std::ranges::copy(call(request).winners().winners(), std::back_inserter(winners));
  }
  return winners;
}

std::vector<wire::Winner> Client::nearest(const std::vector<std::string>& tasks,
                                          const std::string& target) {
  std::vector<wire::Winner> winners;
  for (const auto batch : batches_of(tasks)) {
    wire::Envelope request;
    request.mutable_nearest()->mutable_tasks()->Add(batch.begin(), batch.end());
    request.mutable_nearest()->set_target(target);
    std::ranges::copy(call(request).winners().winners(), std::back_inserter(winners));
  }
  return winners;
}

std::vector<wire::Winner> Client::export_winners(const std::vector<std::string>& keys) {
  std::vector<wire::Winner> winners;
  for (const auto batch : batches_of(keys)) {
    wire::Envelope request;
    wire::Export& page = *request.mutable_export_winners();
    page.mutable_keys()->Add(batch.begin(), batch.end());
    for (wire::Envelope answer; (answer = call(request)).winners().winners_size() > 0;) {
      std::ranges::copy(answer.winners().winners(), std::back_inserter(winners));
      page.set_after(winners.back().key());
    }
  }
  return winners;
}

std::vector<wire::StoredPlan> Client::plans(const std::string& model, const std::string& source) {
  std::vector<wire::StoredPlan> plans;
  wire::Envelope request;
  wire::FindPlans& page = *request.mutable_find_plans();
  page.set_model(model);
  page.set_source(source);
  for (wire::Envelope answer; (answer = call(request)).plans().plans_size() > 0;) {
    std::ranges::copy(answer.plans().plans(), std::back_inserter(plans));
    page.set_after(plans.back().place());
  }
  return plans;
}

std::int64_t Client::forget(const std::vector<wire::Winner>& winners) {
  std::int64_t forgotten = 0;
  for (const auto batch : batches_of(winners)) {
    wire::Envelope request;
    request.mutable_forget()->mutable_winners()->Add(batch.begin(), batch.end());
    forgotten += call(request).done().count();
  }
  return forgotten;
}

std::string Client::view(wire::View::Subject subject, std::int64_t job) {
  wire::Envelope request;
  request.mutable_view()->set_subject(subject);
  request.mutable_view()->set_job(job);
  return call(request).document().json();
}

wire::JobStatus Client::run_job(wire::Submit job,
                                const std::function<bool(const wire::JobStatus&)>& on_status) {
  job.set_job(random_id());
  wire::Envelope poll;
  poll.mutable_poll()->set_job(job.job());
  wire::Envelope submit;
  *submit.mutable_submit() = std::move(job);
  for (wire::Envelope answer = exchange(submit);;
       answer = exchange(answer.has_refusal() ? submit : poll)) {
    if (answer.has_refusal()) {
      continue;
    }
    const wire::JobStatus& status = answer.status();
    if (status.state() != wire::JobStatus::RUNNING) {
      return status;
    }
    if (!status.device().empty()) {  // After a restart, it must go on with the same one.
      submit.mutable_submit()->set_device(status.device());
    }
    poll.mutable_poll()->set_cancel(!on_status(status));
    std::this_thread::sleep_for(kPollInterval);
  }
}

wire::JobStatus Client::detach_job(wire::Submit job) {
  job.set_job(job.job() == 0 ? random_id() : job.job());
  job.set_detached(true);
  wire::Envelope submit;
  *submit.mutable_submit() = std::move(job);
  for (Seconds waited(0); waited < patience_.for_answer; waited += kPollInterval) {
    if (wire::JobStatus status = call(submit).status(); status.number() != 0) {
      return status;
    }
    std::this_thread::sleep_for(kPollInterval);
  }
  throw Error("the farm's database is away; 'tunefarm jobs' will show whether it took the job");
}

std::optional<wire::JobStatus> Client::cancel_job(std::int64_t id) {
  wire::Envelope poll;
  poll.mutable_poll()->set_job(id);
  poll.mutable_poll()->set_cancel(true);
  for (Seconds waited(0); waited < patience_.for_answer; waited += kPollInterval) {
    const wire::Envelope answer = exchange(poll);
    if (answer.has_refusal()) {
      return std::nullopt;
    }
    if (answer.status().state() != wire::JobStatus::RUNNING) {
      return answer.status();
    }
    std::this_thread::sleep_for(kPollInterval);
  }
  throw Error("the farm's database is away, so the job's end is not stored yet");
}

wire::Verdicts Client::check(wire::Check request) {
  request.set_id(random_id());
  wire::Envelope question;
  *question.mutable_check() = std::move(request);
  for (;; std::this_thread::sleep_for(kPollInterval)) {
    if (wire::Verdicts verdicts = call(question).verdicts(); verdicts.done()) {
      return verdicts;
    }
  }
}

}  // namespace tunefarm
