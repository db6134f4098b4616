#pragma once

#include "compiler/schedule/schedule.h"
#include "engine/winners/winners.h"

namespace tunefarm::engine {

/// The schedule that one task is compiled with, and where it came from.
struct Selection {
  Schedule schedule;
  Source source = Source::fallback;
  std::string note = {};  ///< Why it is not tuned, or what to know about its winner.
  std::optional<wire::Winner> winner = {};  ///< If it is tuned.
  Milliseconds default_time{0};             ///< If it is on its default, and that was timed.
  bool checked = false;         ///< This code generator's code for it gave the task's right result.
  std::string check_note = {};  ///< Why it could not be checked.
};

/// For each task, its winner for exactly this target, or else its default.
std::vector<Selection> select_schedules(const Winners& winners);

/// Puts the model's hand schedules in their tasks' places. One with open decisions gives way to a
/// winner, and the note of any other says if it has lost to that. Throws InputError if one does not
/// fit the target.
void take_hand_schedules(const Winners& winners, std::vector<Selection>& selections,
                         const Observer& observer);

/// All of that, for the caller.
Planned planned(const Winners& winners, const std::vector<Selection>& selections);

}  // namespace tunefarm::engine
