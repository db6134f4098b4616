#include "search/explorer.h"

#include <fmt/core.h>

#include <cmath>

#include "search/placement.h"
#include "support/basics.h"
#include "tests/testing.h"

namespace tunefarm::search {
namespace {

const std::vector<std::string> kPowers{"1", "2", "4", "8", "16", "32", "64", "128"};

/// A made-up kernel with no estimate, whose block may have up to 256 threads. Its recipe leaves out
/// the options "no" and "1", as a compiler's flags would.
Problem kernel(const std::vector<Decision>& more = {}) {
  std::vector<Decision> all{{"x", kPowers}, {"y", kPowers}, {"unroll", kPowers}};
  all.insert(all.end(), more.begin(), more.end());
  const auto recipe = [all](const Point& point) {
    std::string flags;
    for (std::size_t i = 0; i < all.size(); ++i) {
      const std::string& option = all[i].options[point[i]];
      flags += option == "no" || option == "1" ? "" : fmt::format("-D{}={} ", all[i].name, option);
    }
    return std::optional(flags);
  };
  return {all, recipe, [](const Point& point) { return point[0] + point[1] <= 8; }};
}

Point point_of(const Candidate& candidate) {
  return place({kernel()}, candidate).value().point;
}

/// It is fastest at x=32 y=4 unroll=8.
double time_of(const Candidate& candidate) {
  const Point point = point_of(candidate);
  return 1 + std::hypot(real(point[0]) - 5, real(point[1]) - 2, real(point[2]) - 3);
}

std::vector<Trial> explore(Explorer& explorer, std::size_t most) {
  std::vector<Trial> trials;
  for (std::optional<Candidate> next; trials.size() < most && (next = explorer.next());) {
    explorer.observe(trials.emplace_back(Trial{*next, time_of(*next)}));
  }
  return trials;
}

double mean_time(const std::vector<Trial>& trials) {
  double sum = 0;
  for (const Trial& trial : trials) {
    sum += time_of(trial.candidate);
  }
  return sum / real(std::ssize(trials));
}

TEST(Explorer, DrawsValidPointsAtRandomAndNoneTwice) {
  Explorer explorer({kernel()}, 1);
  std::set<Point> drawn;
  for (int i = 0; i < 200; ++i) {
    const Point point = point_of(explorer.draw().value());
    EXPECT_TRUE(kernel().is_valid(point) && drawn.insert(point).second);
  }
  const auto is_in_lower_half = [](const Point& point) { return point[2] < 4; };
  EXPECT_NEAR(std::ranges::count_if(drawn, is_in_lower_half), 100, 20);
}

TEST(Explorer, ProposesOnlyValidPointsAndEachRecipeOnce) {
  Problem problem = kernel();
  problem.decisions[2].options = {"1", "2"};
  problem.recipe = [](const Point& point) {  // Unrolling changes nothing, and x=1 does not build.
    return point[0] == 0 ? std::nullopt : std::optional(fmt::format("{} {}", point[0], point[1]));
  };
  Explorer explorer({problem}, 1);
  std::set<std::string> recipes;
  for (const Trial& trial : explore(explorer, 1000)) {
    EXPECT_TRUE(problem.is_valid(point_of(trial.candidate)));
    EXPECT_TRUE(recipes.insert(trial.candidate.recipe).second);
  }
  EXPECT_EQ(recipes.size(), 35U);
}

TEST(Explorer, FindsTheFastestPointInATenthOfTheSpaceWithNoEstimate) {
  for (std::uint64_t seed = 0; seed < 5; ++seed) {
    Explorer explorer({kernel()}, seed);
    EXPECT_EQ(std::ranges::min(explore(explorer, 34), {}, &Trial::score).candidate.decisions,
              "x=32 y=4 unroll=8");
  }
}

TEST(Explorer, StartsWithExamplesAndFavouritesAndStaysWithinReachOfTheirEstimate) {
  Problem problem = kernel();
  problem.favourites = [] { return std::vector<Point>{{1, 1, 0}, {2, 2, 1}}; };
  problem.estimate = [](const Point& point) { return real(point[2] + 1); };
  problem.reach = 2;
  Explorer explorer({problem}, 1);
  EXPECT_EQ(explorer.default_candidate().value().decisions, "x=2 y=2 unroll=1");
  explorer.start_from({"y=8 x=3 z=1"});
  const std::vector<Trial> trials = explore(explorer, 1000);
  EXPECT_EQ(trials.at(0).candidate.decisions, "x=2 y=8 unroll=1");
  EXPECT_EQ(trials.at(2).candidate.decisions, "x=4 y=4 unroll=2");
  EXPECT_EQ(trials.size(), 2 * 43U);
}

TEST(Placement, FindsTheOptionOfANewDecisionThatGivesTheStoredRecipe) {
  const Candidate stored{"x=2 y=4 unroll=1", "-Dx=2 -Dy=4 "};
  const std::vector<Problem> today{kernel({{"pad", {"yes", "no"}}, {"split", {"4", "2", "1"}}})};
  const Placement placement = place(today, stored).value();
  EXPECT_EQ(candidate_at(today[0], placement.point).value().decisions,
            "x=2 y=4 unroll=1 pad=no split=1");
}

TEST(Placement, TakesACandidateWithOtherDecisionsOrWordsOnlyIfItsRecipeIsTheSame) {
  EXPECT_TRUE(place({kernel()}, {"x=2 y=1 unroll=1 pad=no", "-Dx=2 "}));
  EXPECT_FALSE(place({kernel()}, {"x=28 y=4 unroll=1", "-Dx=28 -Dy=4 "}));
  EXPECT_FALSE(place({kernel()}, {"x=2 y=1 unroll=1 pad=yes", "-Dx=2 -Dpad=yes "}));
  EXPECT_FALSE(place({kernel()}, {"x=2 y=1 unroll=fully", "-Dx=2 -Dunroll=fully "}));
  EXPECT_FALSE(place({kernel()}, {"x=128 y=128 unroll=1", "-Dx=128 -Dy=128 "}));
  EXPECT_FALSE(place({kernel()}, {"", "anything"}));
}

TEST(Explorer, LearnsToAvoidThePointsThatFail) {
  const auto failures_of = [](bool learns) {
    Explorer explorer({kernel()}, 1, learns);
    int failures = 0;
    for (int trial = 0; trial < 60; ++trial) {
      const Candidate candidate = explorer.next().value();
      const bool fails = point_of(candidate)[2] >= 4;
      explorer.observe({candidate, fails ? std::nullopt : std::optional(time_of(candidate))});
      failures += fails ? 1 : 0;
    }
    return failures;
  };
  EXPECT_LT(failures_of(true), 0.7 * failures_of(false));
}

TEST(Explorer, SpreadsOutThePointsThatItChoosesWhileOthersAreUnderWay) {
  Explorer explorer({kernel()}, 1);
  double best = 100;
  for (int wave = 0; wave < 6; ++wave) {
    std::vector<Candidate> chosen(8);
    std::ranges::generate(chosen, [&] { return explorer.next().value(); });
    for (const Candidate& candidate : chosen) {
      explorer.observe({candidate, time_of(candidate)});
      best = std::min(best, time_of(candidate));
    }
  }
  EXPECT_EQ(best, 1);
}

TEST(Explorer, StartsFromTheTrialsOfAProblemThatHasGainedADecisionSince) {
  Explorer earlier({kernel()}, 1);
  Explorer guided({kernel({{"pad", {"no", "1"}}})}, 2);
  guided.learn_from(explore(earlier, 100));
  Explorer unguided({kernel()}, 2);
  const std::vector<Trial> trials = explore(guided, 4);
  EXPECT_EQ(trials[0].score, 1);
  EXPECT_LT(mean_time(trials), 0.8 * mean_time(explore(unguided, 4)));
}

TEST(Explorer, GetsOverAPrecedentThatMisleads) {
  Explorer elsewhere({kernel()}, 1, false);
  std::vector<Trial> reversed = explore(elsewhere, 1000);
  for (Trial& trial : reversed) {
    trial.score = 1 / time_of(trial.candidate);
  }
  Explorer misled({kernel()}, 2);
  misled.learn_from(reversed);
  EXPECT_EQ(std::ranges::min(explore(misled, 60), {}, &Trial::score).score, 1);
}

}  // namespace
}  // namespace tunefarm::search
