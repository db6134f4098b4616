#include "coordinator/check.h"

#include <fmt/core.h>

#include "compiler/foreign/kernel.h"
#include "coordinator/timing.h"
#include "support/hash.h"

namespace tunefarm::coordinator {
namespace {

constexpr Seconds kSetupTime(300);
constexpr Seconds kTimeout(60);

/// A schedule's time over the default's, beyond which it is slower for sure.
constexpr double kSlower = 1.02;
constexpr double kSlowerIfDisturbed = 1.5;

}  // namespace

Check::Check(wire::Check request)
    : request_(std::move(request)),
      cases_(request_.cases_size()),
      undecided_(request_.cases_size()) {
  for (int number = 0; number < request_.cases_size(); ++number) {
    issue(number,
          foreign::is_kernel(request_.cases(number).task()) ? build_default + 1 : build_default);
  }
}

void Check::issue(int number, int step) {
  const wire::Check::Case& asked = request_.cases(number);
  wire::Item& item = work_.emplace_back();
  item.set_id(number * steps + step);
  item.set_setup_seconds(kSetupTime.count());
  item.set_timeout_seconds(kTimeout.count());
  if (step < compare) {
    wire::Build& order = *item.mutable_build();
    order.set_task(asked.task());
    order.set_target(request_.target());
    order.set_schedule(step == build_default ? asked.default_schedule() : asked.schedule());
    order.set_essential(step == build_default);
    if (!asked.object().empty()) {
      item.add_blobs()->set_name(asked.object());
    }
    return;
  }
  if (const double seconds = request_.seconds(); seconds > 0 && seconds < kSetupTime.count()) {
    item.set_setup_seconds(seconds);
    item.set_timeout_seconds(seconds);
  }
  // With no rival, a candidate is also checked across its sizes. In a race, only if it leads.
  wire::Measure& order = *item.mutable_measure();
  order.set_task(asked.task());
  order.set_target(request_.target());
  order.set_candidate(cases_[number].candidate);
  order.set_reference(cases_[number].reference);
  order.set_holder(step == race ? cases_[number].reference : "");
  order.set_confirm(step == race);
  if (foreign::is_kernel(asked.task())) {
    order.set_only_runs(true);
    item.set_guest(content_hash(asked.task()));
    for (const std::string& name : asked.blobs()) {
      item.add_blobs()->set_name(name);
    }
  }
}

void Check::add_result(const wire::Result& reported) {
  const auto number = static_cast<int>(reported.item() / steps);
  const auto step = static_cast<int>(reported.item() % steps);
  const wire::Check::Case& asked = request_.cases(number);
  Case& found = cases_[number];
  const wire::Result result =
      step < compare ? vet_build(reported) : vet(reported, {0, 1, step == race, kTimeout});
  const bool is_last =
      step == race ||
      (step == compare && (request_.at_any_speed() || foreign::is_kernel(asked.task()) ||
                           asked.schedule() == asked.default_schedule()));
  is_disturbed_ |= step == race && result.disturbed();
  if (result.outcome() != wire::OK) {
    found.objection = fmt::format("{}: {}", outcome_name(result.outcome()), result.reason());
  } else if (step == race &&
             versus_holder(result) > (result.disturbed() ? kSlowerIfDisturbed : kSlower)) {
    found.is_slower = true;
    found.objection =
        fmt::format("it takes {:.2f} times the default's time", versus_holder(result));
  } else if (step < compare) {
    (step == build_default ? found.reference : found.candidate) = result.artifact();
  }
  if (is_last || !found.objection.empty()) {
    found = {.objection = found.objection, .is_slower = found.is_slower};
    for (const wire::Blob& output : result.outputs()) {
      found.outputs.add_blobs(output.name());
    }
    --undecided_;
  } else {
    issue(number, step + 1);
  }
}

wire::Verdicts Check::verdicts() const {
  wire::Verdicts verdicts;
  verdicts.set_done(undecided_ == 0);
  verdicts.set_disturbed(is_disturbed_);
  for (const Case& found : cases_) {
    if (found.is_slower) {
      verdicts.add_slower(verdicts.objections_size());
    }
    verdicts.add_objections(found.objection);
    *verdicts.add_outputs() = found.outputs;
  }
  return verdicts;
}

}  // namespace tunefarm::coordinator
