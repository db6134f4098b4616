#pragma once

#include <Eigen/Cholesky>
#include <Eigen/Core>
#include <random>
#include <vector>

namespace tunefarm::search {

/// Regression with error bars. Two rows are alike as far as their features are near, by a Matérn
/// 3/2 kernel. How much each feature counts is learned.
class GaussianProcess {
 public:
  using Rows = Eigen::MatrixXf;  ///< With a column for each feature.
  using Values = Eigen::VectorXf;

  struct Feature {
    enum class Kind {
      number,  ///< From 0 to 1.
      label,   ///< Two are equal, or else 1 apart.
      trend,   ///< The values may rise in proportion to it.
    };

    Kind kind = Kind::number;
    float usual_weight = 1;
  };

  struct Forecast {
    Values mean;
    Values deviation;
  };

  explicit GaussianProcess(std::vector<Feature> features);

  /// Moves the weights and the noise by `steps` steps of a Metropolis walk through those that
  /// explain the data. A few trials allow many explanations, and the walk keeps trying others.
  void adapt(const Rows& rows, const Values& values, int steps, std::mt19937_64& random);

  /// Takes the data that forecasts go by.
  void condition(Rows rows, const Values& values);

  /// Adds rows whose values are to come. They lower the doubt around them, and move no mean.
  void expect(const Rows& rows);

  Forecast forecast(const Rows& rows) const;

 private:
  /// What the features add up to, for each pair of rows.
  struct Sums {
    Eigen::ArrayXXf distances;
    Eigen::ArrayXXf trends;
  };

  void add_feature(Sums& sums, Eigen::Index feature, float weight, const Rows& a,
                   const Rows& b) const;
  Sums sums_for(const Rows& a, const Rows& b) const;
  static Eigen::MatrixXf covariance(const Sums& sums);
  Eigen::LLT<Eigen::MatrixXf> factorise(const Sums& sums) const;
  float log_belief(const Sums& sums, const Values& values) const;

  std::vector<Feature> features_;
  Eigen::ArrayXf usual_;    ///< Each feature's weight, and then the noise.
  Eigen::ArrayXf weights_;  ///< Likewise.
  Rows rows_;
  Eigen::LLT<Eigen::MatrixXf> factor_;
  Values coefficients_;
  float variance_ = 1;
};

}  // namespace tunefarm::search
