#pragma once

#include "search/gaussian_process.h"
#include "search/survey.h"

namespace tunefarm::search {

/// Learns how fast a problem's points are from its trials, and from its precedents.
///
/// It goes by speeds and not times, so slow points are all alike, and the detail is among the fast
/// ones. One that failed counts as the slowest.
class SpeedModel {
 public:
  /// It keeps the survey's problem and precedents as they are now.
  explicit SpeedModel(const Survey& survey);

  /// Takes the survey's scores, and the points that are under way. Its cost has a bound.
  void learn(Survey& survey);

  /// By how much each would beat the fastest so far, on average.
  std::vector<float> expected_gains(const std::vector<Point>& points) const;

  /// The fastest few of each precedent, and of them all together.
  const std::deque<Point>& proven_elsewhere() const { return proven_; }

 private:
  /// One figure of a point.
  struct Column {
    GaussianProcess::Feature feature;
    std::function<float(const Point&)> of;
  };

  struct Precedent {
    std::map<Point, float> speeds = {};
    float usual = 0;

    float at(const Point& point) const;
  };

  void add_columns(std::size_t place, const Decision& decision, float share);
  void add_precedents(const std::vector<Survey::Scores>& precedents);
  GaussianProcess::Rows rows_for(const std::vector<Point>& points) const;

  std::vector<Column> columns_;
  std::deque<Point> proven_;
  std::optional<GaussianProcess> process_;
  std::optional<Eigen::Index> prior_;  ///< The column of the precedents' mean speed.
  float record_ = 0;                   ///< The best speed so far.
  std::size_t adapted_at_ = 0;         ///< A count of scores.
};

}  // namespace tunefarm::search
