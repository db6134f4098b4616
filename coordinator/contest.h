#pragma once

#include <map>
#include <optional>
#include <string>

#include "coordinator/commons.h"
#include "coordinator/levels.h"
#include "coordinator/workload.h"
#include "protocol/message.h"

namespace tunefarm::coordinator {

/// A candidate on its way through building and timing.
struct Attempt {
  enum class Purpose {
    baseline,  ///< The default. Everything else is checked against its output, and its time.
    restore,   ///< The stored winner.
    screen,    ///< A first, short timing.
    final,     ///< A long timing, which alone can replace the holder.
    recall,    ///< What an earlier job chose inside the model. It is no part of the contest.
  };

  Purpose purpose = Purpose::screen;
  Candidate candidate;
  Handle finder = 0;          ///< The job whose search proposed it.
  std::string artifact = {};  ///< Empty until it is built.
  double promise = 1;         ///< Its score in the screening.
  double rival_score = 1;     ///< Of the holder that it is timed against.
  std::string rival = {};     ///< Its schedule.
  int tries = 1;
  std::optional<wire::Resources> resources = {};
  Seconds build_time{0};

  /// The same again, from before its build.
  Attempt afresh(int try_number) const {
    return {.purpose = purpose,
            .candidate = candidate,
            .finder = finder,
            .promise = promise,
            .tries = try_number};
  }
};

/// How much slower than the default an earlier winner may look, and still be taken for noise.
inline constexpr double kBenefitOfDoubt = 1.02;

/// Decides which schedule holds one task. The default holds it first, and a candidate takes over
/// only by looking faster in a screening and then winning a final.
///
/// All the running jobs that have the task enter their candidates here. Whichever asks first does
/// the opening, or a final.
class Contest {
 public:
  struct Entry {
    Attempt attempt;
    double score = 1;  ///< Its time over the default's.
  };

  /// What follows from one result.
  struct Sequel {
    std::optional<Attempt> next = {};
    std::optional<double> score = {};  ///< Of a timed candidate: its time over the default's.
    std::optional<db::WinnerRecord> winner = {};
  };

  Contest(TaskBrief brief, db::Setting setting);

  const TaskBrief& brief() const { return brief_; }

  /// Whether the stored winner's timings still count, so that opening it takes no trial.
  bool is_timed() const { return default_time_.count() > 0; }

  /// Whether a rival has raced its default, or there is none to try. Until then it is not tuned.
  bool is_searched() const { return is_searched_; }

  /// The shared winner as it is stored, or about to be. Null unless it is searched.
  const db::WinnerRecord* winner() const { return is_searched_ && stored_ ? &*stored_ : nullptr; }

  /// Makes it so. Returns the winner to store, if that is news.
  std::optional<db::WinnerRecord> count_as_searched();

  /// Whether it is ready for new candidates.
  bool is_open() const { return stage_ == Stage::open; }
  bool is_unopened() const { return stage_ == Stage::unopened; }
  bool is_opening() const { return stage_ == Stage::opening; }

  /// The first attempt. It must be unopened.
  Attempt take_opening();

  /// Takes back an opening or a final that its job will not finish.
  void take_back(Attempt attempt);

  /// Whether one of that job's candidates is in a final, or has one to come.
  bool owes_final_to(Handle job) const;

  /// The task stays as it is, for this reason.
  void give_up(std::string reason);
  bool has_given_up() const { return stage_ == Stage::given_up; }

  Sequel built(Attempt attempt);
  Sequel timed(Attempt attempt, const wire::Result& result, const std::string& worker);
  Sequel failed(const Attempt& attempt, const wire::Result& result);

  /// A final for the best candidate that looks faster than the holder, unless one is under way.
  std::optional<Attempt> take_final();

  /// Schedules that passed the check, some perhaps twice: the holder, the default, and then the
  /// fastest of the rest.
  std::vector<Entry> finalists() const;

  /// Fills in an order to time `attempt` against the holder of this moment.
  void write_order(Attempt& attempt, wire::Measure& order) const;

  /// Long enough for any fair candidate, and short enough that a hung one costs little.
  Seconds timeout() const;

  /// For making the inputs and the reference, which a worker may have to do before any candidate.
  Seconds setup_timeout() const;

  Milliseconds default_time() const { return default_time_; }
  Milliseconds best_time() const { return default_time_ * holder_.score; }

  /// Without what depends on the job.
  db::TaskProgress progress() const;

 private:
  enum class Stage { unopened, opening, open, given_up };

  bool is_promising(double score) const;
  Sequel after_baseline();
  Sequel after_restoring(Entry stored);
  Sequel disturbed(Attempt attempt, const wire::Result& result);
  Sequel failed_for_good(const Attempt& attempt, const wire::Result& result);
  Sequel open_another_way(const Attempt& attempt, const wire::Result& result);
  bool calibrate(const Attempt& attempt, const wire::Result& result, const std::string& worker);
  db::WinnerRecord crown(Entry entry);
  db::WinnerRecord drop_stored_winner();
  void remember(const Entry& entry);

  TaskBrief brief_;
  db::Setting setting_;
  Milliseconds default_time_{0};
  bool is_default_time_rough_ = false;  ///< It was taken without the timing lock.
  Levels levels_;
  bool is_searched_ = false;
  Attempt default_;
  Entry holder_;
  std::optional<Entry> restored_;  ///< The stored winner that it began with.
  std::optional<db::WinnerRecord> stored_;
  std::multimap<double, Attempt> contenders_;  ///< The best screened, by score.
  std::vector<Entry> leaders_;                 ///< The fastest few that were timed, in order.
  std::optional<Handle> final_for_;            ///< The finder of the candidate that is in a final.
  Stage stage_ = Stage::unopened;
  std::string note_;
  std::string first_failure_;  ///< These two are for a guest's default.
  Seconds patience_{3};
};

using Contests = Commons<Contest>;

}  // namespace tunefarm::coordinator
