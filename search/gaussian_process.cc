#include "search/gaussian_process.h"

#include <cmath>

namespace tunefarm::search {
namespace {

/// Beside the kernel's own variance of 1.
constexpr float kUsualNoise = 0.01F;
constexpr float kLeastNoise = 1e-3F;
constexpr float kVarianceOfMean = 1;

/// Of a weight's logarithm: around its usual one, and in one step of the walk.
constexpr float kSpread = 1.5F;
constexpr float kStride = 1.5F;

/// The likeliest scale of the kernel. One more value, a tenth off, keeps it from 0.
float variance_of(const Eigen::VectorXf& whitened) {
  return (whitened.squaredNorm() + 0.01F) / static_cast<float>(whitened.size() + 1);
}

}  // namespace

GaussianProcess::GaussianProcess(std::vector<Feature> features)
    : features_(std::move(features)), usual_(features_.size() + 1) {
  std::ranges::transform(features_, usual_.begin(), &Feature::usual_weight);
  usual_.tail(1) = kUsualNoise;
  weights_ = usual_;
}

void GaussianProcess::add_feature(Sums& sums, Eigen::Index feature, float weight, const Rows& a,
                                  const Rows& b) const {
  const Feature::Kind kind = features_[feature].kind;
  const auto ours = a.col(feature).array();
  for (Eigen::Index other = 0; other < b.rows(); ++other) {
    const float theirs = b(other, feature);
    if (kind == Feature::Kind::trend) {
      sums.trends.col(other) += weight * theirs * ours;
    } else {  // Labels are whole numbers.
      sums.distances.col(other) += weight * (ours - theirs).square().min(1);
    }
  }
}

GaussianProcess::Sums GaussianProcess::sums_for(const Rows& a, const Rows& b) const {
  const Eigen::ArrayXXf zeros = Eigen::ArrayXXf::Zero(a.rows(), b.rows());
  Sums sums{zeros, zeros};
  for (Eigen::Index feature = 0; feature < a.cols(); ++feature) {
    add_feature(sums, feature, weights_[feature], a, b);
  }
  return sums;
}

Eigen::MatrixXf GaussianProcess::covariance(const Sums& sums) {
  const Eigen::ArrayXXf reach = (3 * sums.distances.max(0)).sqrt().min(30);
  return (1 + reach) * (-reach).exp() + sums.trends + kVarianceOfMean;
}

Eigen::LLT<Eigen::MatrixXf> GaussianProcess::factorise(const Sums& sums) const {
  Eigen::MatrixXf among = covariance(sums);
  among.diagonal().array() += kLeastNoise + weights_[weights_.size() - 1];
  return among.llt();
}

float GaussianProcess::log_belief(const Sums& sums, const Values& values) const {
  const Eigen::LLT<Eigen::MatrixXf> factor = factorise(sums);
  if (factor.info() != Eigen::Success) {
    return -std::numeric_limits<float>::infinity();
  }
  const float misfit = std::log(variance_of(factor.matrixL().solve(values)));
  return -0.5F * static_cast<float>(values.size() + 1) * misfit -
         factor.matrixLLT().diagonal().array().log().sum() -
         0.5F * ((weights_ / usual_).log() / kSpread).square().sum();
}

void GaussianProcess::adapt(const Rows& rows, const Values& values, int steps,
                            std::mt19937_64& random) {
  Sums sums = sums_for(rows, rows);
  float belief = log_belief(sums, values);
  for (int step = 0; step < steps; ++step) {
    const auto moved = std::uniform_int_distribution<Eigen::Index>(0, rows.cols())(random);
    const float before = weights_[moved];
    weights_[moved] *= std::exp(std::normal_distribution<float>(0, kStride)(random));
    Sums tried = sums;
    if (moved < rows.cols()) {
      add_feature(tried, moved, weights_[moved] - before, rows, rows);
    }
    const float now = log_belief(tried, values);
    if (now + std::exponential_distribution<float>()(random) > belief) {
      belief = now;
      sums = std::move(tried);
    } else {
      weights_[moved] = before;
    }
  }
}

void GaussianProcess::condition(Rows rows, const Values& values) {
  rows_ = std::move(rows);
  factor_ = factorise(sums_for(rows_, rows_));
  coefficients_ = factor_.solve(values);
  variance_ = variance_of(factor_.matrixL().solve(values));
}

void GaussianProcess::expect(const Rows& rows) {
  rows_.conservativeResize(rows_.rows() + rows.rows(), Eigen::NoChange);
  rows_.bottomRows(rows.rows()) = rows;
  coefficients_.conservativeResizeLike(Values::Zero(rows_.rows()));
  factor_ = factorise(sums_for(rows_, rows_));
}

GaussianProcess::Forecast GaussianProcess::forecast(const Rows& rows) const {
  Eigen::ArrayXf doubt = Eigen::ArrayXf::Constant(rows.rows(), 1 + kVarianceOfMean);
  for (Eigen::Index feature = 0; feature < rows.cols(); ++feature) {
    if (features_[feature].kind == Feature::Kind::trend) {
      doubt += weights_[feature] * rows.col(feature).array().square();
    }
  }
  Eigen::MatrixXf across = covariance(sums_for(rows, rows_));
  const Values mean = across * coefficients_;
  factor_.matrixU().solveInPlace<Eigen::OnTheRight>(across);
  doubt -= across.rowwise().squaredNorm().array();
  return {mean, (variance_ * doubt.max(1e-6F)).sqrt()};
}

}  // namespace tunefarm::search
