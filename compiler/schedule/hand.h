#pragma once

#include <span>
#include <string>
#include <vector>

#include "compiler/ir/target.h"
#include "compiler/ir/tokens.h"
#include "compiler/schedule/loop_plan.h"

namespace tunefarm {

/// A schedule as a person writes it. A loop may go by the end of its name, and decisions may be
/// left open:
///
///   let width = {16, 32}
///   split j by $width
///   split i by ?
///   {unroll i.inner, }
class HandSchedule {
 public:
  struct Decision {
    std::string name;
    std::vector<std::string> labels;  ///< Of its options, without spaces.
  };
  using Picks = std::span<const std::size_t>;  ///< For each decision, the option taken.

  /// Reads one section.
  explicit HandSchedule(Tokens& tokens);

  /// How the key of its task starts. It is empty if there is only one task that it can be for.
  std::string task_key;

  /// What a `?` can be depends on the task.
  std::vector<Decision> decisions(const Task& task) const;

  /// With every loop's full name. Throws TextError, at the word that is at fault.
  Schedule steps(const Task& task, Picks picks) const;

  /// The same, if they can also be lowered for `target`.
  Schedule checked_steps(const Task& task, Picks picks, const Target& target) const;

  /// Those of the first picks that can. If none of a few hundred can, throws for the very first.
  Schedule first_legal_steps(const Task& task, const Target& target) const;

  /// Those of the very first picks, as far as they can be applied.
  Schedule steps_before_fault(const Task& task) const;

  /// Why each listed choice that goes with none of some picks of the others cannot be applied.
  std::vector<TextError> idle_choices(const Task& task) const;

  bool is_open() const { return !open_.empty(); }
  std::string text() const;

 private:
  struct Word {
    std::string text;
    Position position;
    std::optional<std::size_t> decision = {};  ///< Whose option stands here.
  };
  using Words = std::vector<Word>;
  struct Open {
    std::string name;
    bool is_named = false;
    std::vector<Words> options = {};  ///< None for a `?`.
    std::string loop = {};            ///< The one that a `?` splits.
  };
  struct Written {
    Step step;
    Words words;
  };

  void read_let(Tokens& tokens);
  Words read_line(Tokens& tokens);
  static Open read_options(Tokens& tokens, std::string name);
  static std::vector<Words> options_of(const Open& open, const Task& task);
  static std::string text_of(const Words& words);
  static Step parse(const Words& words);
  static Position position_of(const Words& words, std::string_view complaint);

  std::vector<Written> settle(const Task& task, Picks picks) const;
  /// Adds each to `applied` once it has been.
  void apply(const Task& task, Picks picks, Schedule& applied) const;

  std::vector<Open> open_;
  std::vector<Words> lines_;
};

}  // namespace tunefarm
