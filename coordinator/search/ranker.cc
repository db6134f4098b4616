#include "coordinator/search/ranker.h"

#include <xgboost/c_api.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <ranges>

#include "support/error.h"

namespace tunefarm::coordinator {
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

double excess_of(const Space& space, const Point& point, double least_cycles) {
  return std::log((space.cycles(point) + 1) / (least_cycles + 1));
}

}  // namespace

/// A row for each point. A trait that the point lacks is a missing value.
class Ranker::Table {
 public:
  explicit Table(const Ranker& ranker) : ranker_(ranker) {}

  void add(const Space& space, const Point& point, double least_cycles) {
    const double excess = excess_of(space, point, least_cycles);
    priors_.push_back(static_cast<float>(-kTrustInEstimate * excess));
    const std::size_t row = cells_.size();
    cells_.resize(row + ranker_.column_count_, NAN);
    cells_[row] = static_cast<float>(excess);
    const std::vector<Traits> traits = space.traits(point);
    for (std::size_t part = 0; part < std::min(traits.size(), ranker_.columns_.size()); ++part) {
      for (const auto& [name, value] : traits[part]) {
        if (const auto column = ranker_.columns_[part].find(name);
            column != ranker_.columns_[part].end()) {
          cells_[row + column->second] = static_cast<float>(value);
        }
      }
    }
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

void Ranker::learn(const std::vector<Lesson>& lessons) {
  booster_.reset();
  auto useful = lessons | std::views::filter([](const Lesson& lesson) {
                  return lesson.scores.size() >= kFewestPoints;
                });
  for (const Lesson& lesson : useful) {
    const std::vector<Traits> traits = lesson.space->traits(lesson.scores.begin()->first);
    columns_.resize(std::max(columns_.size(), traits.size()));
    for (std::size_t part = 0; part < traits.size(); ++part) {
      for (const Trait& trait : traits[part]) {
        column_count_ += columns_[part].emplace(trait.name, column_count_).second ? 1 : 0;
      }
    }
  }
  Table table(*this);
  std::vector<float> speeds;
  std::vector<unsigned> groups;
  std::vector<float> weights;
  for (const auto& [space, scores, weight] : useful) {
    const auto cycles = [&](const Point& point) { return space->cycles(point); };
    const double least = cycles(std::ranges::min(scores | std::views::keys, {}, cycles));
    for (const auto& [point, score] : scores) {
      table.add(*space, point, least);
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

std::vector<float> Ranker::merits(const Space& space, double least_cycles,
                                  const std::vector<Point>& points) const {
  Table table(*this);
  for (const Point& point : points) {
    table.add(space, point, least_cycles);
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

}  // namespace tunefarm::coordinator
