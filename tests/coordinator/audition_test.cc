#include "coordinator/audition.h"

#include "tests/testing.h"

namespace tunefarm::coordinator {
namespace {

/// Each task's text is the milliseconds that it takes when it is warm.
Tryout tryout_between(const std::string& site, const std::vector<std::string>& first,
                      const std::string& second, const std::string& replaced) {
  Tryout tryout{.first_way = first.size(), .sites = {{"kind", {site}}}, .replaced = {replaced}};
  for (const std::string& text : first) {
    tryout.tasks.push_back({text, ""});
  }
  tryout.tasks.push_back({second, ""});
  return tryout;
}

wire::Result rehearsed(const wire::Rehearsal& order) {
  constexpr int kRounds = 8;
  wire::Result result = success();
  result.mutable_samples_ms()->Resize(kRounds, 1);
  for (const wire::Rehearsal::Task& task : order.tasks()) {
    wire::Result& race = *result.add_races();
    for (int round = 0; round < kRounds; ++round) {
      race.add_samples_ms(50);  // Its cold run.
      race.add_samples_ms(std::stod(task.text()));
    }
  }
  return result;
}

Sites verdict_on(
    std::vector<Tryout> tryouts,
    const std::function<void(wire::Result&)>& spoil = [](wire::Result&) {}) {
  Audition audition(1000, "x86-64-v3 threads=1", std::move(tryouts));
  while (!audition.is_complete()) {
    for (const wire::Item& item : audition.take_work()) {
      wire::Result result = item.has_build() ? success() : rehearsed(item.rehearsal());
      result.set_item(item.id());
      result.set_artifact("code");
      spoil(result);
      audition.add_result(result);
    }
  }
  return audition.verdict().overruled;
}

TEST(Audition, OverrulesOnlyForAClearWinAndTakesTheBiggerOfTwoThatMeet) {
  EXPECT_EQ(verdict_on({tryout_between("wins", {"1", "2"}, "2.5", "a"),
                        tryout_between("ties", {"1", "2"}, "2.95", "b"),
                        tryout_between("loses", {"1"}, "2", "c"),
                        tryout_between("wins less", {"2"}, "1", "d"),
                        tryout_between("wins more", {"9"}, "7", "d")}),
            (Sites{{"kind", {"wins", "wins more"}}}));
}

TEST(Audition, KeepsToTheRulesUnlessItsTimingIsSound) {
  const std::vector<std::function<void(wire::Result&)>> faults{
      [](wire::Result& result) { result.set_outcome(wire::CRASHED); },
      [](wire::Result& result) { result.set_disturbed(true); },
      [](wire::Result& result) { result.clear_races(); },
      [](wire::Result& result) { result.add_samples_ms(1); }};
  for (const auto& fault : faults) {
    EXPECT_THAT(verdict_on({tryout_between("wins", {"9"}, "1", "a")}, fault), testing::IsEmpty());
  }
  for (const char* impossible : {"0", "-1", "nan"}) {
    EXPECT_THAT(verdict_on({tryout_between("wins", {"9"}, impossible, "a")}), testing::IsEmpty());
  }
}

}  // namespace
}  // namespace tunefarm::coordinator
