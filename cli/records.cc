// The commands that move and trim what a farm has stored: export, import, forget and prune.

#include <set>

#include "cli/json.h"
#include "cli/model.h"
#include "cli/schedule_file.h"
#include "compiler/ir/text.h"
#include "compiler/schedule/lower.h"
#include "support/text.h"

namespace tunefarm::cli {
namespace {

bool is_wanted(const wire::Winner& winner, const Options& options) {
  const Target target = parse_target(winner.target());
  const bool is_wanted_kind =
      options.target.empty() ||
      (options.target == "cuda" ? target.gpu.has_value()
                                : target_named(options.target, 1).name() == target.name());
  return is_wanted_kind && winner.key().starts_with(options.task) &&
         (options.threads == 0 || options.threads == target.threads) &&
         (options.device.empty() || options.device == winner.device());
}

/// Those of MODEL, or all if there is none, but for any that a flag rules out.
std::vector<wire::Winner> wanted_winners(const Options& options, Client& client) {
  const std::vector<std::string> keys =
      options.model.empty() ? std::vector<std::string>() : Model(options).keys();
  std::vector<wire::Winner> winners;
  if (options.model.empty() || !keys.empty()) {
    std::ranges::copy_if(client.export_winners(keys), std::back_inserter(winners),
                         [&](const wire::Winner& winner) { return is_wanted(winner, options); });
  }
  return winners;
}

std::int64_t tasks_behind(const std::vector<wire::Winner>& winners) {
  std::set<std::string> tasks;
  std::ranges::transform(winners, std::inserter(tasks, tasks.end()), &wire::Winner::key);
  return std::ssize(tasks);
}

}  // namespace

void export_winners(const Options& options) {
  require_database(options);
  check_output_path(options);
  const std::vector<wire::Winner> winners =
      wanted_winners(options, Farm(options, Farm::Use::lookups).client());
  const std::int64_t tasks = tasks_behind(winners);
  write_file(options.output, schedule_file_text(winners));
  print_result(options,
               {{"output", options.output.string()}, {"tasks", tasks}, {"winners", winners.size()}},
               fmt::format("wrote {}: {} of {}", options.output.string(),
                           counted(std::ssize(winners), "winner"), counted(tasks, "task")));
}

void forget(const Options& options) {
  if (options.model.empty() && options.task.empty()) {
    throw InputError("say whose winners to forget: give a MODEL, or --task KEY");
  }
  require_database(options);
  Farm farm(options, Farm::Use::lookups);
  const std::vector<wire::Winner> winners = wanted_winners(options, farm.client());
  if (winners.empty()) {
    throw InputError("the farm has no such winner\n  'tunefarm export' writes those that it has");
  }
  if (!options.task.empty() && tasks_behind(winners) > 1) {
    throw InputError("--task {} starts the keys of {} tasks; give more of the key",
                     printable(options.task), tasks_behind(winners));
  }
  const std::int64_t forgotten = farm.client().forget(winners);
  print_result(options, {{"forgotten", forgotten}},
               fmt::format("forgot {}; their trials are kept", counted(forgotten, "winner")));
}

void import_winners(const Options& options) {
  const std::vector<wire::Winner> winners = read_schedule_file(options.file);
  for (const wire::Winner& winner : winners) {  // Before any is stored.
    about(fmt::format("{}: the winner of {} for {}", options.file.string(), short_key(winner.key()),
                      winner.target()),
          [&] {
            lower(plan_loops(parse_task(winner.task()), parse_schedule(winner.schedule())),
                  parse_target(winner.target()));
          });
  }
  Farm farm(options, Farm::Use::lookups);
  std::int64_t taken = 0;
  wire::Envelope request;
  for (const wire::Winner& winner : winners) {
    *request.mutable_import_winners()->add_winners() = winner;
    if (request.import_winners().winners_size() == 100 || &winner == &winners.back()) {
      taken += farm.client().call(std::exchange(request, {})).done().count();
    }
  }
  print_result(options, {{"winners", winners.size()}, {"imported", taken}},
               fmt::format("imported {} of {}{}", taken, counted(std::ssize(winners), "winner"),
                           taken < std::ssize(winners)
                               ? "; the farm had the rest, or better, and its next job races them"
                               : ""));
}

void prune(const Options& options) {
  if (options.age.find_first_not_of("0123456789.") == std::string::npos) {
    throw InputError("--older-than {0} needs a unit, as in {0}d", options.age);
  }
  wire::Envelope request;
  request.mutable_prune()->set_age_seconds(parse_duration("--older-than", options.age).count());
  require_database(options);
  Farm farm(options, Farm::Use::lookups);
  std::int64_t pruned = 0;
  while (const std::int64_t count = farm.client().call(request).done().count()) {
    pruned += count;
  }
  print_result(options, {{"pruned", pruned}},
               fmt::format("deleted {}; every winner is kept", counted(pruned, "trial")));
}

}  // namespace tunefarm::cli
