#include "search/speed_model.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>
#include <ranges>

#include "support/text.h"

namespace tunefarm::search {
namespace {

using Kind = GaussianProcess::Feature::Kind;
using Speeds = std::map<Point, float>;

/// A fit's time grows with the cube of these.
constexpr std::size_t kMostTrials = 160;
constexpr std::size_t kMostPending = 32;

constexpr int kStepsOfWalk = 24;

/// Kernels have more cliffs and spikes than the model believes, so its doubt counts for more.
constexpr float kBoldness = 2;

/// The roots of their shares of the best's speed. One that failed is as slow as the slowest.
Speeds speeds_of(const Survey::Scores& scores) {
  double best = std::numeric_limits<double>::infinity();
  double worst = 0;
  for (const std::optional<double>& score : scores | std::views::values) {
    best = std::min(best, score.value_or(best));
    worst = std::max(worst, score.value_or(worst));
  }
  Speeds speeds;
  for (const auto& [point, score] : scores) {
    speeds.emplace_hint(speeds.end(), point,
                        worst > 0 ? std::sqrt(best / score.value_or(worst)) : 0);
  }
  return speeds;
}

std::vector<Point> fastest_first(const Speeds& speeds) {
  std::multimap<float, const Point*, std::greater<>> sorted;
  for (const auto& [point, speed] : speeds) {
    sorted.emplace(speed, &point);
  }
  std::vector<Point> points;
  for (const Point* point : sorted | std::views::values) {
    points.push_back(*point);
  }
  return points;
}

/// Stretched to lie from 0 to 1. Nothing if they are all the same.
std::optional<std::vector<float>> stretched(std::vector<float> values) {
  const auto [low, high] = std::ranges::minmax(values);
  for (float& value : values) {
    value = (value - low) / (high - low);
  }
  return high > low ? std::optional(std::move(values)) : std::nullopt;
}

}  // namespace

float SpeedModel::Precedent::at(const Point& point) const {
  const auto found = speeds.find(point);
  return found == speeds.end() ? usual : found->second;
}

/// Any option may differ from all others. Numbers may also be alike for being near, or for what
/// hardware makes of them: whether they are powers of two, or multiples of a large one.
void SpeedModel::add_columns(std::size_t place, const Decision& decision, float share) {
  columns_.push_back({{Kind::label, 0.5F * share},
                      [=](const Point& point) { return static_cast<float>(point[place]); }});
  std::vector<float> numbers;
  std::vector<float> twos;
  std::vector<float> powers;
  for (const std::string& option : decision.options) {
    char* end = nullptr;
    numbers.push_back(std::strtof(option.c_str(), &end));
    if (*end != '\0' || !std::isfinite(numbers.back()) || decision.options.size() < 3) {
      return;
    }
    const auto whole = static_cast<std::uint64_t>(parse_integer(option).value_or(1));
    twos.push_back(static_cast<float>(whole == 0 ? 0 : std::countr_zero(whole)));
    powers.push_back(std::has_single_bit(whole) ? 1 : 0);
  }
  std::vector<float> ranks;
  std::vector<float> sorted = numbers;
  std::ranges::sort(sorted);
  for (const float number : numbers) {
    ranks.push_back(static_cast<float>(std::ranges::lower_bound(sorted, number) - sorted.begin()));
  }
  const bool are_all_powers = std::ranges::count(powers, 0) == 0;
  for (const auto& [figures, weight] :
       {std::pair(ranks, 2.0F), std::pair(twos, are_all_powers ? 0 : 0.5F),
        std::pair(powers, 0.5F)}) {
    if (const auto column = stretched(figures); column && weight > 0) {
      columns_.push_back({{Kind::number, weight * share},
                          [=, of = *column](const Point& point) { return of[point[place]]; }});
    }
  }
}

/// Their mean is the first guess. The trials then show which of them this device takes after.
void SpeedModel::add_precedents(const std::vector<Survey::Scores>& precedents) {
  constexpr std::size_t kProven = 48;
  const auto count = static_cast<float>(precedents.size());
  const auto all = std::make_shared<std::vector<Precedent>>();
  for (const Survey::Scores& scores : precedents) {
    Precedent& precedent = all->emplace_back(Precedent{speeds_of(scores)});
    for (const float speed : precedent.speeds | std::views::values) {
      precedent.usual += speed / static_cast<float>(scores.size());
    }
    const auto of = [all, number = all->size() - 1](const Point& point) {
      return (*all)[number].at(point);
    };
    columns_.push_back({{Kind::trend, 2 / count}, of});
    columns_.push_back({{Kind::number, 0.5F / count}, of});
  }
  const auto mean = [all, count](const Point& point) {
    float sum = 0;
    for (const Precedent& precedent : *all) {
      sum += precedent.at(point);
    }
    return sum / count;
  };
  prior_ = columns_.size();
  columns_.push_back({{Kind::trend, 1}, mean});
  Speeds together;
  for (const Precedent& precedent : *all) {
    const std::vector<Point> ranked = fastest_first(precedent.speeds);
    std::ranges::copy(ranked | std::views::take(kProven), std::back_inserter(proven_));
    for (const Point& point : ranked | std::views::take(16 * kProven)) {
      together.emplace(point, mean(point));
    }
  }
  const std::vector<Point> ranked = fastest_first(together);
  std::ranges::copy(ranked | std::views::take(2 * kProven), std::back_inserter(proven_));
}

SpeedModel::SpeedModel(const Survey& survey) {
  const std::vector<Decision>& decisions = survey.problem().decisions;
  const auto is_open = [](const Decision& decision) { return decision.options.size() > 1; };
  const auto open = static_cast<float>(std::ranges::count_if(decisions, is_open));
  for (std::size_t place = 0; place < decisions.size(); ++place) {
    if (is_open(decisions[place])) {
      add_columns(place, decisions[place], 0.25F / open);
    }
  }
  if (!survey.precedents().empty()) {
    add_precedents(survey.precedents());
  }
  std::vector<GaussianProcess::Feature> features;
  std::ranges::transform(columns_, std::back_inserter(features), &Column::feature);
  process_.emplace(std::move(features));
}

GaussianProcess::Rows SpeedModel::rows_for(const std::vector<Point>& points) const {
  GaussianProcess::Rows rows(points.size(), columns_.size());
  for (Eigen::Index column = 0; column < rows.cols(); ++column) {
    std::ranges::transform(points, rows.col(column).begin(), std::cref(columns_[column].of));
  }
  return rows;
}

void SpeedModel::learn(Survey& survey) {
  const Speeds speeds = speeds_of(survey.scores());
  std::vector<Point> points = fastest_first(speeds);
  if (points.size() > kMostTrials) {  // The fastest, and a sample of the rest.
    std::shuffle(points.begin() + kMostTrials / 2, points.end(), survey.random());
    points.resize(kMostTrials);
  }
  const GaussianProcess::Rows rows = rows_for(points);
  GaussianProcess::Values values(points.size());
  std::ranges::transform(points, values.begin(), [&](const Point& one) { return speeds.at(one); });
  record_ = points.empty() ? 1 : values[0];
  if (prior_) {
    values -= rows.col(*prior_);
  }
  const float level = points.empty() ? 0 : values.mean();
  values.array() -= level;
  record_ -= level;
  if (std::exchange(adapted_at_, speeds.size()) != speeds.size()) {
    process_->adapt(rows, values, kStepsOfWalk, survey.random());
  }
  process_->condition(rows, values);
  if (!survey.pending().empty()) {
    std::vector<Point> pending;
    std::ranges::sample(survey.pending(), std::back_inserter(pending), kMostPending,
                        survey.random());
    process_->expect(rows_for(pending));
  }
}

std::vector<float> SpeedModel::expected_gains(const std::vector<Point>& points) const {
  const GaussianProcess::Rows rows = rows_for(points);
  auto [means, deviations] = process_->forecast(rows);
  deviations *= kBoldness;
  std::vector<float> gains;
  for (Eigen::Index row = 0; row < rows.rows(); ++row) {
    const double lead =
        (means[row] + (prior_ ? rows(row, *prior_) : 0) - record_) / deviations[row];
    const double density = std::exp(-lead * lead / 2) / std::sqrt(2 * std::numbers::pi);
    const double chance = std::erfc(-lead / std::numbers::sqrt2) / 2;
    const double gain = deviations[row] * (density + lead * chance);
    gains.push_back(gain > 0 ? static_cast<float>(gain) : 0);
  }
  return gains;
}

}  // namespace tunefarm::search
