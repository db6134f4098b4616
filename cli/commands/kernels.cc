#include "cli/commands/kernels.h"

#include "cli/parsing/interrupt.h"
#include "cli/printing/results.h"
#include "cli/printing/status_line.h"
#include "engine/kernels/result_files.h"
#include "engine/kernels/t1.h"
#include "engine/output_path.h"

namespace tunefarm::cli {
namespace {

using engine::KernelTrial;

std::string configuration_text(const foreign::Kernel& kernel, const KernelTrial& trial) {
  return printable(engine::decisions_text(kernel, trial.configuration));
}

void print_fastest(const foreign::Kernel& kernel, const engine::TunedKernel& tuned) {
  constexpr std::size_t kShown = 10;
  std::vector<KernelTrial> trials = tuned.trials;
  const auto failed = std::ranges::stable_partition(
      trials, [](const KernelTrial& trial) { return trial.outcome == "ok"; });
  std::ranges::stable_sort(trials.begin(), failed.begin(), {}, &KernelTrial::time);
  Table table({"ms", "configuration"}, 0);
  std::for_each_n(trials.begin(), std::min(kShown, trials.size() - failed.size()),
                  [&](const KernelTrial& trial) {
                    table.add({time_text(trial.time), configuration_text(kernel, trial)});
                  });
  table.print();
  print_line(fmt::format("{} of {} tried, and {} failed; this job took {:.1f} s", trials.size(),
                         tuned.configurations ? counted(*tuned.configurations, "configuration")
                                              : "countless configurations",
                         failed.size(), tuned.elapsed.count()));
  if (!failed.empty()) {
    print_note(fmt::format("the first failure: {}: {}", configuration_text(kernel, failed[0]),
                           failed[0].reason));
  }
  if (tuned.emulated) {
    print_line(fmt::format("this ran on the {}: {}", tuned.device, engine::kEmulatedTimes));
  }
}

void give_winner(const foreign::Kernel& kernel, const KernelTrial& winner, const Path& header,
                 bool json, Json result) {
  if (!header.empty()) {
    write_file(header, engine::header_text(kernel, winner.configuration));
  }
  result.update({{"label", kernel.label()},
                 {"best_ms", winner.time.count()},
                 {"best", engine::configuration_json(kernel, winner.configuration)}});
  print_result(json, result,
               fmt::format("the winner takes {} ms: {}", time_text(winner.time),
                           configuration_text(kernel, winner)));
}

void write_json(const Path& path, const Json& contents) {
  write_file(path, contents.dump(1, ' ', true, Json::error_handler_t::replace) + "\n");
}

}  // namespace

void tune_t1(const Path& path, const Farm& farm, TuneSettings settings, const KernelFiles& files,
             bool json) {
  engine::T1 t1 = engine::read_t1(path);
  const foreign::Kernel& kernel = t1.user.kernel;
  for (const Path& output : {files.header, files.t4, files.cache}) {
    output.empty() ? void() : engine::check_output(output, t1.files);
  }
  if (is_regular_file(files.cache) && !engine::is_own_cache(files.cache)) {
    throw InputError("{} holds results that the farm does not have\n  give another file",
                     files.cache.string());
  }
  if (settings.budget.count() == 0 && settings.trials == 0) {
    settings.trials = t1.trials;
    settings.budget =
        t1.budget.count() > 0 || t1.trials > 0 || t1.is_exhaustive ? t1.budget : Seconds(60);
  }
  settings.no_learning |= t1.is_random;
  take_reference_answers(t1, farm.site(), settings.hardware, noting());
  if (std::ranges::none_of(kernel.arguments,
                           [](const auto& argument) { return argument.answer.has_value(); })) {
    print_note(
        "warning: no output is checked, since the file has no ReferenceArguments and no "
        "ReferenceKernel");
  }
  const Interrupt interrupt;
  std::optional<StatusLine> line(std::in_place);
  const engine::TunedKernel tuned =
      tune_kernel(farm.site(), t1.user, settings,
                  {[&](const Progress& now) { line->show(now.share, now.text); },
                   [&](const std::string& note) { line->note(note); }, interrupt.token()});
  line.reset();
  files.t4.empty() ? void() : write_json(files.t4, t4_json(kernel, tuned));
  files.cache.empty() ? void() : write_json(files.cache, cache_json(kernel, tuned));
  if (!tuned.winner) {
    throw Error(
        "{}: {}", path.string(),
        tuned.note.empty() ? "the job ended before any configuration was timed" : tuned.note);
  }
  set_label(farm.site(), kernel, tuned.target, tuned.device, tuned.trials[*tuned.winner]);
  json ? void() : print_fastest(kernel, tuned);
  const auto failures = std::ranges::count(tuned.trials, Milliseconds(0), &KernelTrial::time);
  give_winner(kernel, tuned.trials[*tuned.winner], files.header, json,
              {{"job", tuned.job},
               {"key", tuned.key},
               {"target", tuned.target},
               {"device", tuned.device},
               {"emulated", tuned.emulated},
               {"interrupted", tuned.interrupted},
               {"seconds", tuned.elapsed.count()},
               {"configurations", tuned.configurations ? Json(*tuned.configurations) : Json()},
               {"trials", std::ssize(tuned.trials) - failures},
               {"failures", failures}});
}

void show_best_of_t1(const Path& path, const Farm& farm, const Hardware& hardware,
                     const Path& header, bool json) {
  engine::T1 t1 = engine::read_t1(path);
  header.empty() ? void() : engine::check_output(header, t1.files);
  take_reference_answers(t1, farm.site(), hardware, noting());
  const std::optional<KernelTrial> winner = find_best(farm.site(), t1.user.kernel, hardware);
  if (!winner) {
    throw InputError("the farm has no winner for {} on this target\n  tune it with 'tunefarm tune'",
                     path.string());
  }
  give_winner(t1.user.kernel, *winner, header, json, Json::object());
}

}  // namespace tunefarm::cli
