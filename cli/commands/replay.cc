#include "engine/replay/replay.h"

#include "cli/commands/commands.h"
#include "cli/printing/json.h"

namespace tunefarm::cli {
namespace {

struct ReplayCommand : Subcommand {
  Path cache;
  engine::ReplaySettings settings;

  void declare(Flags flags) {
    flags.option("CACHE", cache, "", "One of Kernel Tuner's cache files, .json or .json.gz")
        ->required();
    flags.count("--trials", settings.trials, 1'000'000'000, "How many to try (default: 100)");
    flags.option("--seed", settings.seed, "N", "Seeds the search (default: 0)");
    flags.count("--under-way", settings.under_way, 1'000'000,
                "Choose so many before the first has its time, as a farm does (default: 1)");
    CLI::Option* others = flags->add_option("--learn-from", settings.learn_from,
                                            "Start from the times of other devices or sizes");
    flags->add_flag("--no-learning", settings.no_learning, "Draw at random")
        ->excludes(others->type_name("CACHE"));
  }

  void run() const {
    const engine::Replayed replayed = engine::replay(cache, settings);
    const Milliseconds best = replayed.best.value_or(Milliseconds(0));
    const Milliseconds optimum = replayed.optimum.value_or(Milliseconds(0));
    const double score = replayed.best ? optimum / best : 0;
    Json tried = Json::array();
    std::ranges::transform(replayed.tried, std::back_inserter(tried),
                           &engine::Recording::Entry::key);
    print_result(
        json,
        {{"best_ms", json_time(best)},
         {"optimum_ms", json_time(optimum)},
         {"score", score},
         {"tried", tried}},
        fmt::format("the best of {} takes {} ms, and the space's best {} ms: a score of {:.3f}",
                    counted(std::ssize(tried), "trial"), time_text(best), time_text(optimum),
                    score));
  }
};

}  // namespace

void add_replay(CommandLine& line) {
  line.add<ReplayCommand>("replay", "Score the search on a space whose times are recorded");
}

}  // namespace tunefarm::cli
