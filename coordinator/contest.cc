#include "coordinator/contest.h"

#include <fmt/core.h>

#include "compiler/ir/interpreter.h"
#include "coordinator/timing.h"

namespace tunefarm::coordinator {

using Purpose = Attempt::Purpose;

namespace {

/// A worker's child can die, and its timing lock be away, through no fault of a schedule.
constexpr int kTries = 3;

bool is_same(const Attempt& a, const Attempt& b) {
  return a.candidate.schedule == b.candidate.schedule;
}

}  // namespace

Contest::Contest(TaskBrief brief, db::Setting setting)
    : brief_(std::move(brief)), setting_(std::move(setting)), stored_(brief_.winner) {
  if (const auto& winner = brief_.winner) {
    is_searched_ = winner->searched;
    if (!is_searched_ && winner->schedule != brief_.default_schedule) {
      brief_.winner.reset();  // It is only an earlier default.
    } else if (winner->is_proven_for(setting_)) {
      default_time_ = winner->default_time;
      holder_.score = winner->best_time / winner->default_time;
    }
  }
}

Attempt Contest::take_opening() {
  stage_ = Stage::opening;
  if (brief_.guest && brief_.winner && is_timed()) {  // Its default is no reference.
    return {Purpose::restore, {0, brief_.winner->decisions, brief_.winner->schedule}};
  }
  return {Purpose::baseline, {0, brief_.default_decisions, brief_.default_schedule}};
}

void Contest::take_back(Attempt attempt) {
  if (attempt.purpose == Purpose::baseline || attempt.purpose == Purpose::restore) {
    stage_ = is_opening() ? Stage::unopened : stage_;
  } else if (attempt.purpose == Purpose::final && std::exchange(final_for_, std::nullopt)) {
    contenders_.emplace(attempt.promise, std::move(attempt));
  }
}

bool Contest::is_promising(double score) const {
  return score <= kWinningRatio * holder_.score;
}

bool Contest::owes_final_to(Handle job) const {
  return final_for_ == job || std::ranges::any_of(contenders_, [&](const auto& contender) {
           return contender.second.finder == job && is_promising(contender.first);
         });
}

db::WinnerRecord Contest::crown(Entry entry) {
  holder_ = std::move(entry);
  stage_ = Stage::open;
  const Candidate& winner = holder_.attempt.candidate;
  return stored_.emplace(db::WinnerRecord{.task = brief_.record.key,
                                          .setting = setting_,
                                          .schedule = winner.schedule,
                                          .decisions = winner.decisions,
                                          .default_time = default_time_,
                                          .best_time = best_time(),
                                          .beaten = stored_ ? stored_->schedule : "",
                                          .searched = is_searched_});
}

db::WinnerRecord Contest::drop_stored_winner() {
  is_searched_ = false;
  return crown({default_, 1});
}

std::optional<db::WinnerRecord> Contest::count_as_searched() {
  if (!is_open() || is_default_time_rough_ || std::exchange(is_searched_, true)) {
    return std::nullopt;
  }
  return crown(holder_);
}

void Contest::remember(const Entry& entry) {
  constexpr std::size_t kLeaders = 3;
  std::erase_if(leaders_,
                [&](const Entry& other) { return is_same(other.attempt, entry.attempt); });
  const auto place = std::ranges::upper_bound(leaders_, entry.score, {}, &Entry::score);
  if (place - leaders_.begin() < std::ptrdiff_t{kLeaders}) {
    leaders_.insert(place, entry);
    leaders_.resize(std::min(leaders_.size(), kLeaders));
  }
}

std::vector<Contest::Entry> Contest::finalists() const {
  std::vector<Entry> entries{holder_, {default_, 1}, restored_.value_or(holder_)};
  entries.insert(entries.end(), leaders_.begin(), leaders_.end());
  return entries;
}

Contest::Sequel Contest::after_baseline() {
  if (brief_.winner && brief_.winner->schedule != brief_.default_schedule) {
    return {Attempt{Purpose::restore, {0, brief_.winner->decisions, brief_.winner->schedule}}};
  }
  db::WinnerRecord winner = crown({holder_.attempt, 1});
  return {.winner = is_default_time_rough_ ? std::nullopt : std::optional(std::move(winner))};
}

/// The stored winner has met the default again. It has won before, so it need not prove more than
/// that it is no slower.
Contest::Sequel Contest::after_restoring(Entry stored) {
  const double score = stored.score;
  restored_ = stored;
  if (score <= kBenefitOfDoubt) {
    stored.score = std::min(score, 1.0);
    return {.score = score, .winner = crown(std::move(stored))};
  }
  const bool is_imported = brief_.winner && brief_.winner->imported;
  note_ = fmt::format("its {} winner took {:.2f} times the default's time, and gave way",
                      is_imported ? "imported" : "earlier", score);
  return {.score = score, .winner = is_imported ? drop_stored_winner() : crown({default_, 1})};
}

/// Such a timing decides nothing. What the task's fate hangs on gets further tries.
Contest::Sequel Contest::disturbed(Attempt attempt, const wire::Result& result) {
  Sequel sequel{.score = attempt.rival_score * versus_holder(result)};
  if (attempt.purpose != Purpose::screen && attempt.tries < kTries) {
    ++attempt.tries;
    sequel.next = std::move(attempt);
  } else if (attempt.purpose == Purpose::restore) {
    give_up("its stored winner could not be timed with the timing lock");
  } else if (attempt.purpose == Purpose::final) {
    final_for_.reset();
  }
  return sequel;
}

Contest::Sequel Contest::built(Attempt attempt) {
  if (attempt.purpose == Purpose::baseline) {
    default_ = holder_.attempt = attempt;
    if (is_timed()) {
      return after_baseline();
    }
  } else if (attempt.purpose == Purpose::restore && brief_.winner &&
             brief_.winner->is_proven_for(setting_)) {
    holder_.attempt = std::move(attempt);
    restored_ = holder_;
    stage_ = Stage::open;
    return {};
  }
  return {std::move(attempt)};
}

/// Returns whether the default's time has moved.
bool Contest::calibrate(const Attempt& attempt, const wire::Result& result,
                        const std::string& worker) {
  levels_.observe(worker, median_time(result) / (attempt.rival_score * versus_holder(result)));
  const Milliseconds agreed = levels_.agreed().value_or(default_time_);
  return std::exchange(default_time_, agreed) != agreed;
}

Contest::Sequel Contest::timed(Attempt attempt, const wire::Result& result,
                               const std::string& worker) {
  if (attempt.purpose == Purpose::baseline) {
    default_time_ = median_time(result);
    is_default_time_rough_ = result.disturbed();
    Sequel sequel = after_baseline();
    sequel.score = 1;
    return sequel;
  }
  if (result.disturbed()) {
    return disturbed(std::move(attempt), result);
  }
  const double score = attempt.rival_score * versus_holder(result);
  if (std::exchange(is_default_time_rough_, false)) {
    default_time_ = median_time(result) / score;
  }
  if (attempt.purpose == Purpose::restore) {
    return after_restoring({std::move(attempt), score});
  }
  const bool has_moved = calibrate(attempt, result, worker) && is_open() && is_searched_;
  Sequel sequel{.score = score, .winner = has_moved ? crown(holder_) : count_as_searched()};
  remember({attempt, score});
  if (attempt.purpose == Purpose::screen) {
    // One more than the leader, whose lead may be luck.
    constexpr std::size_t kContenders = 2;
    attempt.promise = score;
    contenders_.emplace(score, std::move(attempt));
    if (contenders_.size() > kContenders) {
      contenders_.erase(std::prev(contenders_.end()));
    }
    return sequel;
  }
  final_for_.reset();
  if (is_confirmed_win(result)) {
    sequel.winner = crown({std::move(attempt), score});
  }
  return sequel;
}

void Contest::give_up(std::string reason) {
  note_ = std::move(reason);
  stage_ = Stage::given_up;
  final_for_.reset();
  contenders_.clear();
}

/// Any of a guest's configurations may fail, so the next one opens its contest.
Contest::Sequel Contest::open_another_way(const Attempt& attempt, const wire::Result& result) {
  default_ = {};
  holder_ = {};
  default_time_ = {};
  if (attempt.purpose == Purpose::restore) {
    brief_.winner.reset();
    is_searched_ = false;
    return {take_opening()};
  }
  if (result.outcome() == wire::TIMED_OUT) {  // They may all be slow.
    patience_ = std::min(3 * patience_, Seconds(300));
  }
  first_failure_ = first_failure_.empty() ? result.reason() : first_failure_;
  if (!brief_.guest || brief_.guest->understudies.empty()) {
    give_up("none of the configurations that were tried works; the first: " + first_failure_);
    return {};
  }
  brief_.default_schedule = brief_.guest->understudies.front().schedule;
  brief_.default_decisions = brief_.guest->understudies.front().decisions;
  brief_.guest->understudies.pop_front();
  return {take_opening()};
}

Contest::Sequel Contest::failed(const Attempt& attempt, const wire::Result& result) {
  if (brief_.guest && is_opening() && !result.in_setup() && !result.was_killed()) {
    return open_another_way(attempt, result);
  }
  std::erase_if(leaders_, [&](const Entry& entry) { return is_same(entry.attempt, attempt); });
  // The whole task depends on these.
  const bool essential = result.in_setup() || attempt.purpose == Purpose::baseline ||
                         attempt.purpose == Purpose::restore;
  if (!essential) {
    final_for_ = attempt.purpose == Purpose::final ? std::nullopt : final_for_;
    return {};
  }
  if (attempt.tries < kTries && result.outcome() != wire::TIMED_OUT) {
    return {attempt.afresh(attempt.tries + 1)};
  }
  return failed_for_good(attempt, result);
}

Contest::Sequel Contest::failed_for_good(const Attempt& attempt, const wire::Result& result) {
  // An import has proved nothing, so even a time limit that it misses counts against it.
  const bool may_be_luck = result.outcome() == wire::TIMED_OUT &&
                           (result.disturbed() || !(brief_.winner && brief_.winner->imported));
  if (attempt.purpose == Purpose::restore && !result.in_setup() && !may_be_luck) {
    note_ = fmt::format("its stored winner failed, and was dropped: {}", result.reason());
    return {.winner = drop_stored_winner()};
  }
  if (result.in_setup() && result.outcome() == wire::WRONG && !attempt.rival.empty() &&
      attempt.rival != default_.candidate.schedule) {  // A stored winner fails its check.
    restored_.reset();
    leaders_.clear();
    const bool still_holds = attempt.rival == holder_.attempt.candidate.schedule;
    return {.next = attempt.afresh(1),
            .winner = still_holds ? std::optional(drop_stored_winner()) : std::nullopt};
  }
  const char* culprit =
      attempt.purpose == Purpose::baseline ? "its default schedule" : "its stored winner";
  give_up(
      fmt::format("{} failed: {}", result.in_setup() ? "setting it up" : culprit, result.reason()));
  return {};
}

std::optional<Attempt> Contest::take_final() {
  if (final_for_ || contenders_.empty() || !is_promising(contenders_.begin()->first)) {
    return std::nullopt;
  }
  final_for_ = contenders_.begin()->second.finder;
  Attempt attempt = std::move(contenders_.extract(contenders_.begin()).mapped());
  attempt.purpose = Purpose::final;
  return attempt;
}

void Contest::write_order(Attempt& attempt, wire::Measure& order) const {
  order.set_task(brief_.record.text);
  order.set_target(setting_.target);
  order.set_candidate(attempt.artifact);
  if (attempt.purpose != Purpose::baseline) {
    order.set_reference(default_.artifact);
    order.set_holder(holder_.attempt.artifact);
    order.set_confirm(attempt.purpose != Purpose::screen);
    attempt.rival_score = holder_.score;
    attempt.rival = holder_.attempt.candidate.schedule;
  }
}

Seconds Contest::setup_timeout() const {
  if (brief_.guest) {
    return Seconds(60);
  }
  // The interpreter evaluates at most all of the task, and for a big one only a sample.
  return Seconds(30 + std::min(brief_.flops / Interpreter::kFlopsPerSecond, 270.0));
}

Seconds Contest::timeout() const {
  Seconds packing_and_checking((brief_.guest ? 5 : 2) + static_cast<double>(brief_.bytes) / 50e6);
  if (brief_.largest_flops) {  // It is checked at several sizes, up to the largest.
    packing_and_checking = 4 * packing_and_checking + Seconds(*brief_.largest_flops / 1e9);
  }
  if (is_timed()) {
    return packing_and_checking + 100 * Seconds(default_time_);
  }
  return brief_.guest ? packing_and_checking + patience_ : setup_timeout();
}

db::TaskProgress Contest::progress() const {
  const Candidate& holder = holder_.attempt.candidate;
  return {.default_time = default_time_,
          .best_time = best_time(),
          .note = note_,
          .schedule = holder.schedule,
          .decisions = holder.decisions,
          .default_schedule = default_.candidate.schedule,
          .default_decisions = default_.candidate.decisions};
}

}  // namespace tunefarm::coordinator
