// The commands that use a compiled model: run and bench.

#include <algorithm>

#include "cli/commands.h"
#include "cli/gpus.h"
#include "cli/json.h"
#include "cli/profile.h"
#include "cli/session.h"
#include "support/error.h"
#include "support/text.h"

namespace tunefarm::cli {
namespace {

Json profile_of(const Session& session, std::int64_t runs) {
  Profile profile;
  const auto add = [](void* own, const TunefarmTaskTime* call) {
    static_cast<Profile*>(own)->add(*call);
  };
  for (std::int64_t run = 0; run < runs; ++run) {
    session.profile(add, &profile);
  }
  return profile.tasks(runs, session.model().threads());
}

}  // namespace

void run(const Options& options) {
  if (options.emulate) {
    use_emulator();
  }
  const Session session(options, false);
  if (options.emulate && session.model().gpu().empty()) {
    throw InputError("--emulate is for CUDA libraries, and {} was compiled for a CPU",
                     options.model.string());
  }
  session.run();
  Json written = Json::array();
  for (const Array& output : session.outputs()) {
    const char* name = session.model().outputs()[written.size()].name;
    const Path path = options.output / fmt::format("{}.npy", written.size());
    write_file(path, to_npy(output));
    written.push_back({{"name", name}, {"shape", output.shape}, {"file", path.string()}});
    if (!options.json) {
      print_line(fmt::format("wrote {}: '{}' {}", path.string(), name, bracketed(output.shape)));
    }
  }
  if (options.json) {
    print_json({{"outputs", written}});
  }
}

void bench(const Options& options) {
  const Session session(options, true);
  const std::string gpu = session.model().gpu();
  if (is_emulator(gpu)) {
    throw InputError("the model is on the {}, whose times would say nothing about a GPU", gpu);
  }
  for (Milliseconds warming(0); warming < Milliseconds(50);) {
    warming += session.run();
  }
  std::vector<Milliseconds> times;
  Milliseconds total(0);
  while (options.runs > 0 ? std::ssize(times) < options.runs
                          : times.size() < 5 || total < Seconds(1)) {
    total += times.emplace_back(session.run());
  }
  const auto [fastest, slowest] = std::ranges::minmax(times);
  const Json tasks = options.profile
                         ? profile_of(session, std::min<std::int64_t>(std::ssize(times), 1000))
                         : Json();
  if (options.json) {
    print_json({{"median_ms", median(times).count()},
                {"min_ms", fastest.count()},
                {"max_ms", slowest.count()},
                {"runs", times.size()},
                {"threads", session.model().threads()},
                {"gpu", gpu.empty() ? Json() : Json(gpu)},
                {"sizes", session.sizes()},
                {"tasks", tasks}});
  } else {
    if (options.profile) {
      Profile::print(tasks);
    }
    const std::string sizes = join(session.sizes(), "", [](const auto& size) {
      return fmt::format(", {}={}", size.first, size.second);
    });
    print_line(fmt::format("{} ms (median of {} on {}{}; {} to {})", time_text(median(times)),
                           counted(std::ssize(times), "run"),
                           gpu.empty() ? counted(session.model().threads(), "thread")
                                       : gpu + ", with the copies to and from it",
                           sizes, time_text(fastest), time_text(slowest)));
  }
}

}  // namespace tunefarm::cli
