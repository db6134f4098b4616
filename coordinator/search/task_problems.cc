#include "coordinator/search/task_problems.h"

#include "compiler/space/space.h"

namespace tunefarm::coordinator {
namespace {

// How far above the best estimate a point may be and still be worth a trial.
constexpr double kReach = 1.6;
constexpr double kUnfittedReach = 4;  // For the estimates that have not been fitted to timings.

std::optional<std::string> recipe_at(const Space& space, const Point& point) try {
  return to_text(space.schedule(point));
} catch (const TextError&) {  // Not every way to settle a hand schedule is legal.
  return std::nullopt;
}

search::Problem problem_of(Space moved, double reach) {
  const auto space = std::make_shared<const Space>(std::move(moved));
  search::Problem problem{
      .decisions = {},
      .recipe = [space](const Point& point) { return recipe_at(*space, point); },
      .estimate = [space](const Point& point) { return space->cycles(point); },
      .reach = reach,
      .favourites = [space] { return space->ranked(); }};
  for (const auto& [name, unit, choice] : space->decisions()) {
    problem.decisions.push_back({name, choice.labels});
  }
  return problem;
}

}  // namespace

std::vector<search::Problem> problems_of(const Task& task, const Target& target) {
  std::vector<search::Problem> problems;
  for (Space& space : spaces_for(task, target)) {
    const bool is_fitted = !target.gpu && problems.empty() && task.required.empty();
    problems.push_back(problem_of(std::move(space), is_fitted ? kReach : kUnfittedReach));
  }
  return problems;
}

std::vector<search::Problem> problems_of(const Task& task, const HandSchedule& hand) {
  search::Problem problem = problem_of(hand_space(task, hand), kReach);
  problem.estimate = {};
  return {problem};
}

}  // namespace tunefarm::coordinator
