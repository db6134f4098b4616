#include "bench/gpu/survey.h"

#include <cmath>
#include <map>
#include <nlohmann/json.hpp>
#include <random>
#include <ranges>
#include <set>

#include "compiler/driver/artifact.h"
#include "compiler/ir/text.h"
#include "compiler/space/space.h"
#include "measure/circuit.h"
#include "runtime/cuda/driver.h"
#include "support/parallel.h"
#include "support/text.h"

namespace tunefarm::bench {
namespace {

using Json = nlohmann::ordered_json;

/// The default first. Up to a third are the best for their tiles, and the rest are drawn from those
/// that the search would consider. No two have the same schedule.
std::vector<Point> choose_points(const Space& space, std::size_t count) {
  constexpr double kWidestMargin = 4;
  const std::vector<Point> ranked = space.ranked();
  std::vector<Point> points;
  std::set<std::string> schedules;
  const auto consider = [&](const Point& point) {
    if (space.cycles(point) <= kWidestMargin * space.cycles(ranked.front()) &&
        schedules.insert(to_text(space.schedule(point))).second) {
      points.push_back(point);
    }
  };
  for (std::size_t i = 0; i < ranked.size() && 3 * points.size() < count; ++i) {
    consider(ranked[i]);
  }
  std::mt19937_64 random(count);
  for (std::size_t draw = 0; draw < 20 * count && points.size() < count; ++draw) {
    // Every other one keeps half of a good point's decisions.
    const Point& near = ranked[random() % std::min<std::size_t>(ranked.size(), 6)];
    Point point = space.shape();
    for (std::size_t i = 0; i < point.size(); ++i) {
      point[i] = draw % 2 == 0 && random() % 2 == 0 ? near[i] : random() % point[i];
    }
    consider(point);
  }
  return points;
}

struct Field {
  Task task;
  std::vector<std::pair<std::string, Artifact>> candidates = {};  ///< By their decisions.
};

Field build_field(const Path& file, const Target& target, std::size_t count) {
  Field field{parse_task(read_file(file, 1 << 24))};
  const Space space(field.task, target);
  const std::vector<Point> points = choose_points(space, count);
  field.candidates.resize(points.size());
  in_parallel(points.size(), [&](std::size_t i) {
    field.candidates[i] = {space.describe(points[i]),
                           build_artifact(field.task, space.schedule(points[i]), target)};
  });
  return field;
}

Json time_field(const Field& field, measure::Machine& machine) {
  measure::Circuit circuit(field.task, machine);
  Json trials = Json::array();
  for (const auto& candidate : field.candidates) {
    const auto& [decisions, artifact] = candidate;
    const auto kernel = about(to_text(field.task) + decisions,
                              [&] { return circuit.load(candidate.second.bytes); });
    const auto microseconds = [&](bool cold) {
      const auto sample = [&] { return circuit.time(*kernel, cold).count(); };
      return std::round(1e5 * median(std::vector{sample(), sample(), sample()})) / 100;
    };
    const Resources needs = artifact.resources.value_or(Resources());
    trials.push_back({decisions, needs.registers.value_or(0), needs.spill_bytes.value_or(0),
                      microseconds(false), microseconds(true)});
  }
  return trials;
}

/// Logarithms of times over the best time, summed over tasks.
struct Regret {
  double first = 0;
  double best_of_four = 0;
  double worst = 0;
  int tasks = 0;
  std::size_t trials = 0;

  /// `times` are in the order of their estimates.
  void add(const std::vector<double>& times) {
    const auto regret = [&](std::size_t tried) {
      return std::log(std::ranges::min(times | std::views::take(tried)) / std::ranges::min(times));
    };
    first += regret(1);
    best_of_four += regret(4);
    worst = std::max(worst, regret(1));
    ++tasks;
    trials += times.size();
  }
};

}  // namespace

void survey(std::size_t count, Seconds limit, const std::vector<Path>& task_files) {
  const auto started = Clock::now();
  const runtime::cuda::Device device = runtime::cuda::device(0);
  const Target target{.gpu = gpu_for(device.name, device.level, device.shared_bytes)};
  const auto machine = measure::gpu_machine(0);
  const auto begin = [&](std::size_t i) {
    return i < task_files.size() && Clock::now() - started < limit
               ? std::async(std::launch::async, build_field, task_files[i], target, count)
               : std::future<Field>();
  };
  std::future<Field> next = begin(0);
  for (std::size_t i = 1; next.valid(); ++i) {
    const Field field = next.get();
    next = begin(i);
    const Json line{{"task", to_text(field.task)},
                    {"target", target.name()},
                    {"device", device.name},
                    {"trials", time_field(field, *machine)}};
    fmt::print("{}\n", line.dump());
    std::fflush(stdout);
  }
}

void score_estimate(const Path& survey_file) {
  std::map<std::string, Regret> regrets;
  for (const std::string& text : split_text(read_file(survey_file, 1 << 26), "\n")) {
    const Json line = Json::parse(text);
    const Space space(parse_task(line["task"].get<std::string>()),
                      target_named(line["target"].get<std::string>(), 1));
    std::multimap<double, double> times;
    for (const Json& trial : line["trials"]) {
      if (space.likeness(trial[0]) == 1) {
        times.emplace(space.cycles(space.overlaid(space.ranked().front(), trial[0])), trial[3]);
      }
    }
    if (times.size() > 1) {
      const auto values = times | std::views::values;
      const std::string kind =
          join(space.decisions(), " ", [](const auto& decision) { return decision.choice.name; });
      regrets[kind].add({values.begin(), values.end()});
    }
  }
  for (const auto& [kind, regret] : regrets) {
    fmt::print(
        "{}\n  {} tasks, {} trials: the first takes {:.3f} times the best's time ({:.2f} at "
        "worst), "
        "and the best of the first four {:.3f}\n",
        kind, regret.tasks, regret.trials, std::exp(regret.first / regret.tasks),
        std::exp(regret.worst), std::exp(regret.best_of_four / regret.tasks));
  }
}

}  // namespace tunefarm::bench
