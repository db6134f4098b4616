#include "engine/checks/checker.h"

#include "coordinator/check.h"
#include "engine/checks/children.h"
#include "runtime/cuda/driver.h"
#include "support/parallel.h"
#include "support/text.h"

namespace tunefarm::engine {
namespace {

Path timing_lock_for(const std::optional<Role::Gpu>& gpu) {
  const std::string lock =
      Configuration().find("timing-lock", "measure").value_or(kDefaultTimingLock);
  return gpu && !lock.empty() ? lock + "." + runtime::cuda::device(gpu->ordinal).bus_id : lock;
}

Verdicts verdicts_of(const wire::Verdicts& given, std::string where) {
  Verdicts verdicts{std::move(where), {}, given.disturbed()};
  for (const std::string& objection : given.objections()) {
    verdicts.cases.push_back({objection, contains(given.slower(), std::ssize(verdicts.cases))});
  }
  return verdicts;
}

}  // namespace

Command Checker::child(const std::string& role, bool limits_memory) const {
  const std::string limit = Configuration().find("memory-limit", role).value_or("4096");
  return {
      .program = site_.programs() / ("tunefarm-" + role),
      .memory_limit = limits_memory ? whole_number("memory-limit", limit, 0, 1 << 30) << 20 : 0};
}

std::vector<wire::Result> Checker::build_here(const std::vector<wire::Item>& items) const {
  std::vector<wire::Result> results(items.size());
  std::atomic<std::size_t> next = 0;
  in_parallel(std::min<std::size_t>(host::cores(), items.size()), [&](std::size_t) {
    Child builder(child("builder", true), wire::BUILD_FAILED, std::nullopt);
    for (std::size_t i = next++; i < items.size(); i = next++) {
      results[i] = performed(builder, items[i], stop_);
    }
  });
  return results;
}

/// Throws InputError if this machine cannot.
wire::Verdicts Checker::check_here(const wire::Check& request) const {
  const std::optional<Role::Gpu> gpu = device_for(parse_target(request.target()));
  Child referee(child("measure", !gpu), wire::CRASHED, gpu);
  coordinator::Check check(request);
  // The cases keep in step, so the items at hand are all builds, or all measurements.
  for (std::vector<wire::Item> items; !(items = check.take_work()).empty();) {
    if (items.front().has_build()) {
      std::ranges::for_each(build_here(items), [&](const auto& built) { check.add_result(built); });
      continue;
    }
    for (wire::Item& item : items) {
      wire::Measure& order = *item.mutable_measure();
      order.set_target(on_at_most(host::cores(), parse_target(order.target())));
      const Turn turn(order.holder().empty() ? "" : timing_lock_for(gpu), Turn::Kind::alone,
                      [&] { return !stop_.stop_requested(); });
      wire::Result result = performed(referee, item, stop_);
      result.set_disturbed(turn.is_disturbed());
      check.add_result(result);
    }
  }
  return check.verdicts();
}

Verdicts Checker::check(const wire::Check& request) const {
  std::string why_not;
  try {
    if (farm_ != nullptr) {
      return verdicts_of(farm_->check(request), "by a worker");
    }
  } catch (const Error& error) {
    why_not = fmt::format("{}, and ", error.what());
  }
  try {
    return verdicts_of(check_here(request), "here");
  } catch (const InputError& error) {
    const std::string objection =
        fmt::format("it cannot be checked, since {}{}", why_not, split_text(error.what(), "\n")[0]);
    return {"", std::vector<Verdicts::Case>(request.cases_size(), {objection})};
  }
}

}  // namespace tunefarm::engine
