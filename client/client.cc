#include "client/client.h"

#include <thread>

#include "support/error.h"
#include "support/hash.h"

namespace tunefarm {
namespace {

constexpr Seconds kPatience(60);  ///< With a farm that has been reached.
constexpr Seconds kRepeat(1);
constexpr Seconds kGlance(0.01);
constexpr Seconds kPollInterval(0.1);

}  // namespace

Client::Client(std::string endpoint, Seconds connect_time, std::function<void()> while_waiting)
    : endpoint_(std::move(endpoint)),
      socket_(Socket::connect(endpoint_)),
      connect_time_(connect_time),
      while_waiting_(std::move(while_waiting)) {}

wire::Envelope Client::call(wire::Envelope request) {
  request.set_request(++requests_);
  Seconds waited(0);  // Summed from short waits, so that a suspended process does not give up.
  Seconds next_send(0);
  for (; waited < (reached_ ? kPatience : connect_time_); waited += kGlance) {
    while_waiting_();
    if (waited >= next_send && socket_.send(request)) {
      reached_ = true;
      next_send = waited + kRepeat;
    }
    std::optional<Message> message = socket_.receive(kGlance);
    if (!message || message->envelope.request() != request.request()) {
      continue;
    }
    const wire::Refusal& refused = message->envelope.refusal();
    if (refused.cause() == wire::Refusal::BAD_REQUEST) {
      throw InputError("{}", refused.reason());
    }
    if (message->envelope.has_refusal() && refused.cause() != wire::Refusal::UNKNOWN_JOB) {
      throw Error("{}", refused.reason());
    }
    return std::move(message->envelope);
  }
  if (reached_) {
    throw Error("the farm at {} has not answered for {} s", endpoint_, kPatience.count());
  }
  throw Error("cannot reach a farm at {}\n  is tunefarm-coordinator listening there, as this user?",
              endpoint_);
}

std::vector<wire::Device> Client::devices() {
  wire::Envelope request;
  request.mutable_list_devices();
  const wire::Envelope answer = call(request);
  return {answer.devices().devices().begin(), answer.devices().devices().end()};
}

std::vector<wire::Winner> Client::look_up(const std::vector<std::string>& keys) {
  wire::Envelope request;
  request.mutable_lookup()->mutable_keys()->Add(keys.begin(), keys.end());
  const wire::Envelope answer = call(request);
  return {answer.winners().winners().begin(), answer.winners().winners().end()};
}

wire::JobStatus Client::run_job(wire::Submit job,
                                const std::function<bool(const wire::JobStatus&)>& on_status) {
  job.set_job(random_id());
  wire::Envelope poll;
  poll.mutable_poll()->set_job(job.job());
  wire::Envelope submit;
  *submit.mutable_submit() = std::move(job);
  for (wire::Envelope answer = call(submit);; answer = call(answer.has_refusal() ? submit : poll)) {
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

}  // namespace tunefarm
