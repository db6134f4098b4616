#pragma once

#include <optional>
#include <string>
#include <vector>

#include "compiler/ir/target.h"
#include "compiler/schedule/hand.h"
#include "compiler/space/sketch.h"

namespace tunefarm {

/// For each decision of a space, the number of the option taken.
using Point = std::vector<std::size_t>;

/// The schedules worth trying for one task on one target. Every point of it is a legal schedule,
/// unless a person had a hand in it.
class Space {
 public:
  struct Decision {
    std::string name;      ///< With its sketch's subject, if there are several.
    std::size_t unit = 0;  ///< The place of that sketch.
    Sketch::Decision choice;
  };

  /// That of the task's default.
  Space(const Task& task, const Target& target);
  explicit Space(Sketches sketches);

  const std::vector<Decision>& decisions() const { return decisions_; }

  /// How many options each decision has.
  std::vector<std::size_t> shape() const;

  Schedule schedule(const Point& point) const;

  /// The analytic estimate. It only ranks the points of this space.
  double cycles(const Point& point) const;

  /// The best point by that estimate for each register tile, best first. The first is the default.
  std::vector<Point> ranked() const;

  /// "tile=6x2 row_blocks=4 ...", as trials store it.
  std::string describe(const Point& point) const;

  /// `point`, but with those of `decisions` that this space has. They may be another's.
  Point overlaid(Point point, const std::string& decisions) const;

  /// How much of them that keeps: from 0, to 1 if they are a point of this space.
  double likeness(const std::string& decisions) const;

 private:
  /// The part of `point` that each sketch takes.
  std::vector<Sketch::Picks> picks_of(const Point& point) const;
  std::string label(std::size_t decision, std::size_t option) const;

  /// For each decision, the option that `labels` name, if any.
  std::vector<std::optional<std::size_t>> options_in(const std::vector<std::string>& labels) const;

  /// Changes one or two decisions at a time, never `fixed`, for as long as the estimate falls.
  Point descend(Point point, std::size_t fixed) const;

  Sketches sketches_;
  std::vector<Decision> decisions_;
};

/// All that the search looks through: the default's first, and then the others of plain tiles, of a
/// chain's fused form, of Winograd's method and of each intrinsic that fits. If the task requires
/// an intrinsic there is only that one's, and InputError if it has none.
std::vector<Space> spaces_for(const Task& task, const Target& target);

/// The points that a hand schedule leaves open. `schedule` throws TextError for some illegal ones.
Space hand_space(const Task& task, const HandSchedule& hand);

/// What a task is compiled with until something is measured to be faster.
Schedule default_schedule(const Task& task, const Target& target);

/// What stands in for a default that uses Winograd's method. It is seldom run, so its code is
/// short.
Schedule direct_schedule(Task task, const Target& target);

}  // namespace tunefarm
