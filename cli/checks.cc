#include "cli/checks.h"

#include "cli/gpus.h"
#include "coordinator/check.h"
#include "support/error.h"
#include "support/process.h"
#include "support/text.h"
#include "worker/child.h"

namespace tunefarm::cli {
namespace {

/// Throws InputError if this machine cannot.
std::vector<std::string> check_here(const wire::Check& request, const Target& target) {
  std::optional<Role::Gpu> gpu;
  if (target.gpu) {
    gpu = {gpus_for(*target.gpu, "").front(), "", ""};
  } else if (!richest_instruction_set().includes(target.instructions)) {
    throw InputError("this machine cannot run {}", target.name());
  }
  const auto program = [](const char* name, std::int64_t memory) {
    return Command{.program = own_program().parent_path() / name, .memory_limit = memory};
  };
  constexpr std::int64_t kMemory = std::int64_t{4} << 30;
  Child builder(program("tunefarm-builder", kMemory), wire::BUILD_FAILED, std::nullopt);
  Child referee(program("tunefarm-measure", gpu ? 0 : kMemory), wire::CRASHED, gpu);
  // After one Ctrl-C, a job still writes its library, and so still checks it.
  const auto goes_on = [before = stop_signal()] { return stop_signal() == before; };
  coordinator::Check check(request);
  while (!check.verdicts().done()) {
    for (const wire::Item& item : check.take_work()) {
      const auto result = (item.has_build() ? builder : referee).perform(item, goes_on);
      if (!result) {
        throw Error("interrupted while a kernel was being checked");
      }
      check.add_result(*result);
    }
  }
  const wire::Verdicts verdicts = check.verdicts();
  return {verdicts.objections().begin(), verdicts.objections().end()};
}

}  // namespace

Verdicts check_anywhere(const wire::Check& request, const Target& target, Client* farm) {
  std::string why_not;
  try {
    if (farm != nullptr) {
      return {"by a worker", farm->check(request)};
    }
  } catch (const Error& error) {
    why_not = fmt::format("{}, and ", error.what());
  }
  try {
    return {"here", check_here(request, target)};
  } catch (const InputError& error) {
    const std::string objection =
        fmt::format("it cannot be checked, since {}{}", why_not, split_text(error.what(), "\n")[0]);
    return {"", std::vector<std::string>(request.cases_size(), objection)};
  }
}

}  // namespace tunefarm::cli
