#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/farm.h"
#include "cli/model.h"
#include "compiler/schedule/schedule.h"

namespace tunefarm::cli {

enum class Source { tuned, nearest, hand, fallback };

/// As people and JSON have it: the last is "default".
const char* name_of(Source source);

/// The schedule that one task is compiled with, and where it came from.
struct Selection {
  Schedule schedule;
  Source source = Source::fallback;
  std::string note = {};  ///< Why it is not tuned, or what to know about its winner.
  std::optional<wire::Winner> winner = {};  ///< If it is tuned.
};

/// For each task, its winner for exactly this target, or else its default. With a `device`, only
/// that one's winners count. Without, this machine's are preferred.
std::vector<Selection> select_schedules(const Model& model, const Winners& winners,
                                        const std::string& device);

/// Puts the model's hand schedules in their tasks' places. One with open decisions gives way to a
/// winner. Throws InputError if one does not fit `target`.
void take_hand_schedules(const Model& model, const Target& target,
                         std::vector<Selection>& selections);

/// Compiles the model to `options.output`, and writes listings to `options.emit` if that is set.
void write_library(const Options& options, const Model& model,
                   const std::vector<Selection>& selections, const Target& target);

/// "wrote model.so for x86-64-v3 threads=2: 14 tasks tuned, 2 on defaults".
std::string library_summary(const Options& options, const std::vector<Selection>& selections,
                            const Target& target);

}  // namespace tunefarm::cli
