#include "search/ranker.h"

#include <xgboost/c_api.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <numeric>
#include <ranges>

#include "support/error.h"

namespace tunefarm::search {
namespace {

constexpr int kTrees = 60;

/// An estimate that is a tenth higher starts at odds of about 2 to 1 against.
constexpr double kTrustInEstimate = 6;

constexpr std::array<std::pair<const char*, const char*>, 9> kParameters{{
    {"objective", "rank:pairwise"},
    {"num_pairsample", "4"},
    {"tree_method", "hist"},
    {"max_bin", "32"},
    {"max_depth", "5"},
    {"eta", "0.4"},
    {"colsample_bytree", "0.6"},
    {"nthread", "1"},  // The host's other cores are building.
    {"verbosity", "0"},
}};

/// A lesson with fewer points is mostly noise.
constexpr std::size_t kFewestPoints = 4;

void check_xgboost(int status) {
  if (status != 0) {
    throw Error("XGBoost failed: {}", XGBGetLastError());
  }
}

double excess_of(const Problem& problem, const Point& point, double least_estimate) {
  return std::log((problem.estimate(point) + 1) / (least_estimate + 1));
}

/// The number that an option starts with, or else one that stands for the word in every problem.
double number_for(const std::string& option) {
  double number = 0;
  const char* end = option.data() + option.size();
  const bool is_number = std::from_chars(option.data(), end, number).ec == std::errc();
  return is_number && std::abs(number) < 1e30 ? number
                                              : std::accumulate(option.begin(), option.end(), 0);
}

void for_each_figure(const Problem& problem, const Point& point, const Problem::AddTrait& add) {
  problem.traits(point, add);
  for (std::size_t i = 0; i < point.size(); ++i) {
    const auto& [name, options, part, topic] = problem.decisions[i];
    add({part, topic.empty() ? name : topic}, number_for(options[point[i]]));
  }
}

}  // namespace

/// A row for each point. A trait that the point lacks is a missing value.
class Ranker::Table {
 public:
  explicit Table(const Ranker& ranker) : ranker_(ranker) {}

  void add(const Problem& problem, const Point& point, double least_estimate) {
    const double excess = excess_of(problem, point, least_estimate);
    priors_.push_back(static_cast<float>(-kTrustInEstimate * excess));
    const std::size_t row = cells_.size();
    cells_.resize(row + ranker_.column_count_, NAN);
    cells_[row] = static_cast<float>(excess);
    const Columns& columns = ranker_.columns_;
    for_each_figure(problem, point, [&](Topic topic, double value) {
      if (topic.part < columns.size()) {
        if (const auto column = columns[topic.part].find(topic.name);
            column != columns[topic.part].end()) {
          cells_[row + column->second] = static_cast<float>(value);
        }
      }
    });
  }

  const std::vector<float>& priors() const { return priors_; }

  Handle matrix() const {
    DMatrixHandle made = nullptr;
    check_xgboost(XGDMatrixCreateFromMat_omp(cells_.data(), priors_.size(), ranker_.column_count_,
                                             NAN, &made, 1));
    const Handle matrix(made, XGDMatrixFree);
    check_xgboost(XGDMatrixSetFloatInfo(made, "base_margin", priors_.data(), priors_.size()));
    return matrix;
  }

 private:
  const Ranker& ranker_;
  std::vector<float> cells_;
  std::vector<float> priors_;
};

void Ranker::add_columns(const Lesson& lesson) {
  for_each_figure(*lesson.problem, lesson.scores.begin()->first, [&](Topic topic, double) {
    columns_.resize(std::max(columns_.size(), topic.part + 1));
    column_count_ += columns_[topic.part].emplace(topic.name, column_count_).second ? 1 : 0;
  });
}

void Ranker::learn(const std::vector<Lesson>& lessons) {
  booster_.reset();
  auto useful = lessons | std::views::filter([](const Lesson& lesson) {
                  return lesson.scores.size() >= kFewestPoints;
                });
  for (const Lesson& lesson : useful) {
    add_columns(lesson);
  }
  Table table(*this);
  std::vector<float> speeds;
  std::vector<unsigned> groups;
  std::vector<float> weights;
  for (const auto& [problem, scores, weight] : useful) {
    const double least = std::ranges::min(scores | std::views::keys |
                                          std::views::transform(std::cref(problem->estimate)));
    for (const auto& [point, score] : scores) {
      table.add(*problem, point, least);
      speeds.push_back(static_cast<float>(1 / std::clamp(score, 1e-6, 1e6)));  // A worker may lie.
    }
    groups.push_back(scores.size());
    weights.push_back(weight);
  }
  if (groups.empty()) {
    return;
  }
  const Handle matrix = table.matrix();
  DMatrixHandle examples = matrix.get();
  check_xgboost(XGDMatrixSetFloatInfo(examples, "label", speeds.data(), speeds.size()));
  check_xgboost(XGDMatrixSetUIntInfo(examples, "group", groups.data(), groups.size()));
  check_xgboost(XGDMatrixSetFloatInfo(examples, "weight", weights.data(), weights.size()));
  BoosterHandle made = nullptr;
  check_xgboost(XGBoosterCreate(&examples, 1, &made));
  Handle booster(made, XGBoosterFree);
  for (const auto& [name, value] : kParameters) {
    check_xgboost(XGBoosterSetParam(made, name, value));
  }
  for (int tree = 0; tree < kTrees; ++tree) {
    check_xgboost(XGBoosterUpdateOneIter(made, tree, examples));
  }
  booster_ = std::move(booster);
}

std::vector<float> Ranker::merits(const Problem& problem, double least_estimate,
                                  const std::vector<Point>& points) const {
  Table table(*this);
  for (const Point& point : points) {
    table.add(problem, point, least_estimate);
  }
  if (!has_learned() || points.empty()) {
    return table.priors();
  }
  constexpr int kRawMargins = 1;
  bst_ulong count = 0;
  const float* merits = nullptr;
  check_xgboost(
      XGBoosterPredict(booster_.get(), table.matrix().get(), kRawMargins, 0, 0, &count, &merits));
  return {merits, merits + count};
}

}  // namespace tunefarm::search
