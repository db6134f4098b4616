#include "compiler/foreign/configurations.h"

#include <algorithm>
#include <bit>
#include <functional>
#include <numeric>

#include "support/basics.h"
#include "support/text.h"

namespace tunefarm::foreign {
namespace {

/// Steps of formulas, of which a core takes about 50 million a second.
constexpr std::int64_t kStepsToList = 40'000'000;
constexpr std::int64_t kStepsToSearch = 60'000'000;
constexpr std::int64_t kStepsToDraw = 5'000;

}  // namespace

/// Goes through a group's solutions, depth first.
class Configurations::Walk {
 public:
  /// With `random`, it starts each parameter's values at a random one.
  Walk(const Configurations& all, const Group& group, std::int64_t steps,
       std::mt19937_64* random = nullptr)
      : all_(all),
        group_(group),
        most_steps_(steps),
        random_(random),
        values_(all.parameters_.size()) {}

  /// Adds up to `most` to `solutions`. Returns whether those are all.
  bool list(std::vector<std::uint16_t>& solutions, std::size_t most) {
    found_ = &solutions;
    wanted_ = most;
    return descend(0);
  }

 private:
  bool descend(Names known) {
    if (path_.size() == group_.members.size()) {
      found_->insert(found_->end(), path_.begin(), path_.end());
      return --wanted_ > 0;
    }
    const std::size_t member = group_.members[path_.size()];
    const std::vector<Datum>& values = all_.parameters_[member].values;
    const Names own = Names{1} << member;
    const auto may_hold = [&](const Formula& restriction) {
      return (restriction.reads() & own) == 0 ||
             restriction.may_hold(values_, known | own, all_.spans_, steps_);
    };
    const std::size_t first = random_ == nullptr ? 0 : (*random_)() % values.size();
    bool goes_on = true;
    for (std::size_t tried = 0; tried < values.size() && goes_on; ++tried) {
      values_[member] = values[path_.emplace_back((first + tried) % values.size())];
      goes_on = ++steps_ < most_steps_ &&
                (!std::ranges::all_of(group_.restrictions, may_hold) || descend(known | own));
      path_.pop_back();
    }
    return goes_on;
  }

  const Configurations& all_;
  const Group& group_;
  std::int64_t most_steps_;
  std::mt19937_64* random_;
  Configuration values_;
  std::vector<std::uint16_t> path_;
  std::vector<std::uint16_t>* found_ = nullptr;
  std::size_t wanted_ = 0;
  std::int64_t steps_ = 0;
};

void Configurations::Group::copy(std::size_t solution, Picks& picks) const {
  for (std::size_t i = 0; i < members.size(); ++i) {
    picks[members[i]] = solutions[solution * members.size() + i];
  }
}

Configurations::Configurations(const Kernel& kernel)
    : parameters_(kernel.parameters), restrictions_(kernel.restrictions) {
  for (const Parameter& parameter : parameters_) {
    Span& span = spans_.emplace_back(Span::of(parameter.values.at(0)));
    for (const Datum& value : parameter.values) {
      span = span.with(Span::of(value));
    }
  }
  form_groups();
  for (Group& group : groups_) {
    solve(group);
    if (group.solutions.empty()) {
      blame(group);
    }
    const bool is_countable =
        count_ && group.is_complete && real(*count_) * real(group.size()) < 1e18;
    count_ = is_countable ? std::optional<std::int64_t>(*count_ * group.size()) : std::nullopt;
  }
}

/// Those of the narrowest restrictions are settled first.
void Configurations::form_groups() {
  std::vector<Formula> sorted = restrictions_;
  std::ranges::stable_sort(sorted, {},
                           [](const Formula& one) { return std::popcount(one.reads()); });
  for (const Formula& restriction : sorted) {
    if (restriction.reads() == 0 && !restriction.evaluate({}).truth()) {
      throw InputError("nothing satisfies the restriction {}", restriction.quoted());
    }
  }
  Names placed = 0;
  for (std::size_t founder = 0; founder < parameters_.size(); ++founder) {
    if ((placed >> founder & 1) != 0) {
      continue;
    }
    Group& group = groups_.emplace_back(Group{{founder}});
    placed |= Names{1} << founder;
    const auto is_tied = [&](const Formula& one) { return (one.reads() & placed) != 0; };
    for (auto next = sorted.begin();
         (next = std::ranges::find_if(sorted, is_tied)) != sorted.end();) {
      for (Names fresh = next->reads() & ~placed; fresh != 0; fresh &= fresh - 1) {
        group.members.push_back(std::countr_zero(fresh));
      }
      placed |= next->reads();
      group.restrictions.push_back(*next);
      sorted.erase(next);
    }
  }
}

void Configurations::solve(Group& group) const {
  constexpr std::size_t kMostListed = 1 << 20;
  constexpr std::int64_t kRestarts = 200;
  group.is_complete = Walk(*this, group, kStepsToList).list(group.solutions, kMostListed);
  std::mt19937_64 random;  // NOLINT(cert-msc51-cpp): every run must find the same.
  for (int restart = 0; restart < kRestarts && !group.is_complete && group.solutions.empty();
       ++restart) {
    Walk(*this, group, kStepsToSearch / kRestarts, &random).list(group.solutions, 1);
  }
}

/// Drops each restriction without which there is clearly still no solution.
void Configurations::blame(Group group) const {
  const std::int64_t steps = kStepsToList / std::ssize(group.restrictions);
  for (std::size_t left = group.restrictions.size(); left-- > 0 && group.is_complete;) {
    Group eased = group;
    eased.restrictions.erase(eased.restrictions.begin() + static_cast<std::ptrdiff_t>(left));
    if (Walk(*this, eased, steps).list(eased.solutions, 1)) {
      group = std::move(eased);
    }
  }
  throw InputError(
      "{} satisfies the restriction{} {}",
      group.is_complete ? "no configuration" : "none of millions of configurations tried",
      group.restrictions.size() == 1 ? "" : "s",
      join(group.restrictions, " and ", std::mem_fn(&Formula::quoted)));
}

std::optional<Configurations::Picks> Configurations::numbered(std::int64_t number) const {
  Picks picks(parameters_.size());
  auto rest = static_cast<std::size_t>(number);
  for (const Group& group : groups_) {
    group.copy(rest % group.size(), picks);
    rest /= group.size();
  }
  return rest == 0 ? std::optional(picks) : std::nullopt;
}

Configurations::Picks Configurations::draw(std::mt19937_64& random) const {
  Picks picks(parameters_.size());
  for (const Group& group : groups_) {
    Group drawn{group.members};
    if (!group.is_complete) {
      Walk(*this, group, kStepsToDraw, &random).list(drawn.solutions, 1);
    }
    drawn.solutions.empty() ? group.copy(random() % group.size(), picks) : drawn.copy(0, picks);
  }
  return picks;
}

Configuration Configurations::values_of(const Picks& picks) const {
  Configuration values;
  values.reserve(picks.size());
  for (const Parameter& parameter : parameters_) {
    values.push_back(parameter.values[picks[values.size()]]);
  }
  return values;
}

}  // namespace tunefarm::foreign
