#include "protocol/message.h"

#include <algorithm>
#include <cctype>

#include "support/text.h"

namespace tunefarm {

wire::Envelope refusal(wire::Refusal::Cause cause, std::string_view reason) {
  wire::Envelope envelope;
  envelope.mutable_refusal()->set_cause(cause);
  envelope.mutable_refusal()->set_reason(printable(reason));
  return envelope;
}

std::string outcome_name(wire::Outcome outcome) {
  std::string name = wire::Outcome_Name(outcome);
  std::ranges::transform(name, name.begin(), [](char c) { return std::tolower(c); });
  return name;
}

wire::Result success() {
  wire::Result result;
  result.set_outcome(wire::OK);
  return result;
}

wire::Result failure(wire::Outcome outcome, std::string_view reason) {
  constexpr std::size_t kMaxReason = 2000;
  wire::Result result;
  result.set_outcome(outcome);
  result.set_reason(printable(reason.substr(0, kMaxReason)));
  return result;
}

}  // namespace tunefarm
