#include "search/explorer.h"

#include <fmt/core.h>

#include <cmath>

#include "search/tutor.h"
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

std::vector<Trial> explore(Explorer& explorer, std::size_t most, const Ranker* ranker = nullptr) {
  std::vector<Trial> trials;
  for (std::optional<Candidate> next; trials.size() < most && (next = explorer.next(ranker));) {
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

TEST(Explorer, FindsTheFastestPointInAFifthOfTheSpaceWithNoEstimate) {
  for (std::uint64_t seed = 0; seed < 5; ++seed) {
    Explorer explorer({kernel()}, seed);
    EXPECT_EQ(std::ranges::min(explore(explorer, 70), {}, &Trial::score).candidate.decisions,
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
  EXPECT_TRUE(placement.is_exact);
  EXPECT_EQ(candidate_at(today[0], placement.point).value().decisions,
            "x=2 y=4 unroll=1 pad=no split=1");
}

TEST(Placement, TakesTheNearestNumberForAnOptionThatIsGone) {
  const Placement placement = place({kernel()}, {"x=28 y=4 unroll=1", "-Dx=28 -Dy=4 "}).value();
  EXPECT_FALSE(placement.is_exact);
  EXPECT_EQ(placement.point, (Point{5, 2, 0}));
}

TEST(Placement, TakesACandidateWithOtherDecisionsOrWordsOnlyIfItsRecipeIsTheSame) {
  EXPECT_TRUE(place({kernel()}, {"x=2 y=1 unroll=1 pad=no", "-Dx=2 "}).value().is_exact);
  EXPECT_FALSE(place({kernel()}, {"x=2 y=1 unroll=1 pad=yes", "-Dx=2 -Dpad=yes "}));
  EXPECT_FALSE(place({kernel()}, {"x=2 y=1 unroll=fully", "-Dx=2 -Dunroll=fully "}));
  EXPECT_FALSE(place({kernel()}, {"x=128 y=128 unroll=1", "-Dx=128 -Dy=128 "}));
  EXPECT_FALSE(place({kernel()}, {"", "anything"}));
}

TEST(Explorer, StillProposesAPointThatAStoredTrialIsOnlyNearTo) {
  Explorer explorer({kernel()}, 1);
  explorer.observe({{"x=28 y=4 unroll=1", "-Dx=28 -Dy=4 "}, 0.5});
  std::vector<Ranker::Lesson> lessons;
  explorer.add_lessons(lessons);
  EXPECT_THAT(lessons.at(0).scores, testing::ElementsAre(testing::Pair(Point{5, 2, 0}, 0.5)));
  EXPECT_EQ(explorer.timed(), 0);
  explorer.start_from({"x=32 y=4 unroll=1"});
  EXPECT_EQ(explorer.next().value().decisions, "x=32 y=4 unroll=1");
}

TEST(Tutor, GuidesASearchByTheTrialsOfKinThatHaveGainedADecisionSince) {
  Explorer earlier({kernel()}, 1);
  Tutor tutor;
  tutor.study({kernel({{"pad", {"yes", "also"}}})}, explore(earlier, 150));
  const Ranker* ranker = tutor.ranker_for({});
  ASSERT_NE(ranker, nullptr);
  Explorer guided({kernel()}, 2);
  Explorer unguided({kernel()}, 2);
  EXPECT_LT(mean_time(explore(guided, 16, ranker)), 0.8 * mean_time(explore(unguided, 16)));
}

}  // namespace
}  // namespace tunefarm::search
