#include <algorithm>
#include <ranges>

#include "compiler/graph/handoffs.h"
#include "compiler/graph/rewrites.h"
#include "compiler/ir/links.h"
#include "compiler/ir/sizes.h"
#include "compiler/ir/window.h"
#include "support/basics.h"

namespace tunefarm {
namespace {

/// A smaller tensor stays in any second-level cache, beside those before and after it.
constexpr std::int64_t kLeastPassingBytes = 256 << 10;

/// Each link makes a candidate slower to build, and a change to one harder to see.
constexpr int kMostLinks = 3;

class Chainer {
 public:
  Chainer(const Task& program, std::vector<FusedGroup>& groups)
      : program_(program),
        handoffs_(program, groups),
        constants_(constants_of(program)),
        largest_(usual_ranges(program.sizes)),
        typical_(typical_ranges(program)) {
    for (const Input& input : program.inputs) {
      weights_.emplace(input.name, input.constant ? most_bytes(input, {}) : 0);
    }
    for (const Stage& stage : program.stages) {
      weights_.emplace(stage.name,
                       constants_.contains(stage.name) ? most_bytes(stage.tensor(), {}) : 0);
    }
  }

  /// Takes in the links that lead up to `last`, back to where the data is narrow again.
  void extend(FusedGroup& last) {
    std::vector<FusedGroup*> links{&last};
    std::int64_t weights = weight_bytes(last);
    std::int64_t widest = 0;
    std::size_t worthwhile = 1;
    while (links.size() < kMostLinks && !rounds_operands(*links.back())) {
      FusedGroup* earlier = link_before(*links.back());
      if (earlier == nullptr || bytes(*earlier, largest_) < kLeastPassingBytes ||
          bytes(*earlier, largest_) < 2 * bytes(last, largest_) ||
          2 * bytes(*earlier, largest_) < bytes(*links.back(), largest_)) {
        break;
      }
      links.push_back(earlier);
      weights += weight_bytes(*earlier);
      widest = std::max(widest, bytes(*earlier, typical_));
      worthwhile = widest > weights ? links.size() : worthwhile;  // Each strip reads all of those.
    }
    links.resize(worthwhile);
    if (links.size() == 1 || !can_be_link(last) || !has_strips(last) || !comes_apart_again(links)) {
      return;
    }
    for (FusedGroup* link : links | std::views::drop(1)) {
      handoffs_.join(*link, last);
    }
  }

 private:
  static std::int64_t bytes(const FusedGroup& group, const Ranges& sizes) {
    return most_bytes(group.stages.back()->tensor(), sizes);
  }

  /// A single row, such as an image's means, cannot be cut. And each of its points would take the
  /// check through a whole plane of every link.
  bool has_strips(const FusedGroup& last) const {
    const auto is_long = [&](const Axis& axis) { return most_points({axis}, largest_) > 1; };
    return std::ranges::count_if(last.stages.back()->axes, is_long) > 1;
  }

  /// Whether sketches would find these same links, the last first. Then one after another they
  /// run just as they do unchained.
  static bool comes_apart_again(const std::vector<FusedGroup*>& links) {
    Task chain{{}, {}, {}, {links[0]->stages.back()->name}};
    for (const FusedGroup* link : links | std::views::reverse) {
      std::ranges::transform(link->stages, std::back_inserter(chain.stages),
                             [](const Stage* stage) { return *stage; });
    }
    return std::ranges::equal(
        links_of(chain), links | std::views::reverse, {},
        [](const Task& link) { return link.stages.size(); },
        [](const FusedGroup* link) { return link->stages.size(); });
  }

  std::int64_t weight_bytes(const FusedGroup& group) const {
    std::int64_t total = 0;
    for (const Stage* stage : group.stages) {
      for (const std::string& source : sources_of(*stage)) {
        total += weights_.at(source);
      }
    }
    return total;
  }

  /// Such a link can only come first. The check cannot be strict about a value that is computed and
  /// then rounded to bfloat16.
  bool rounds_operands(const FusedGroup& group) const {
    return program_.precision == Type::bfloat16 &&
           std::ranges::any_of(group.stages, [&](const Stage* stage) {
             return can_narrow(*stage, program_.sizes, constants_);
           });
  }

  /// Winograd's method gains more than fusion does.
  bool can_be_link(const FusedGroup& group) const {
    const auto slides = [&](const Stage* stage) {
      return sliding_window_of(program_, *stage).has_value();
    };
    return !group.constant && std::ranges::any_of(group.stages, &Stage::reduces) &&
           std::ranges::none_of(group.stages, slides);
  }

  /// The group whose result only `group` reads, and reduces. Of several, the largest.
  FusedGroup* link_before(const FusedGroup& group) const {
    FusedGroup* found = nullptr;
    for (const Stage* stage : group.stages) {
      for (const std::string& name : sources_of(*stage)) {
        FusedGroup* giver = handoffs_.giver(name, group);
        if (giver != nullptr && (stage->reduces() || moves_data(*stage)) &&
            (found == nullptr || bytes(*giver, largest_) > bytes(*found, largest_))) {
          found = giver;
        }
      }
    }
    return found != nullptr && can_be_link(*found) ? found : nullptr;
  }

  const Task& program_;
  Handoffs handoffs_;
  std::set<std::string> constants_;
  Ranges largest_;
  Ranges typical_;
  std::map<std::string, std::int64_t> weights_;  ///< The bytes of each tensor, if it is constant.
};

}  // namespace

std::vector<FusedGroup> chain_groups(const Task& program, std::vector<FusedGroup> groups) {
  Chainer chainer(program, groups);
  for (FusedGroup& group : groups | std::views::reverse) {
    if (!group.stages.empty()) {
      chainer.extend(group);
    }
  }
  std::erase_if(groups, [](const FusedGroup& group) { return group.stages.empty(); });
  return groups;
}

}  // namespace tunefarm
