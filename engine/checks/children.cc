#include "engine/checks/children.h"

#include "engine/site/gpus.h"

namespace tunefarm::engine {

std::optional<Role::Gpu> device_for(const Target& target) {
  if (target.gpu) {
    return Role::Gpu{gpus_for(*target.gpu, "").front(), "", ""};
  }
  if (!richest_instruction_set().runs(target.instructions)) {
    throw InputError("this machine cannot run {}", target.name());
  }
  return std::nullopt;
}

std::string on_at_most(int threads, Target target) {
  target.threads = std::min(target.threads, threads);
  return target.text();
}

wire::Result performed(Child& child, const wire::Item& item, const std::stop_token& stop) {
  std::optional<wire::Result> result = child.perform(item, [&] { return !stop.stop_requested(); });
  if (!result) {
    throw StoppedError();
  }
  return std::move(*result);
}

}  // namespace tunefarm::engine
