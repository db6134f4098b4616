#include "search/strategy.h"

namespace tunefarm::search {
namespace {

/// The problem's own, which open its search.
class Favourites final : public Strategy {
 public:
  bool has_turn(const Survey& survey) const override { return survey.is_opening(); }

  std::optional<Candidate> next(Survey& survey) override {
    return survey.take_first(survey.favourites());
  }
};

}  // namespace

std::unique_ptr<Strategy> favourites() {
  return std::make_unique<Favourites>();
}

}  // namespace tunefarm::search
