#include "coordinator/shares.h"

#include <algorithm>
#include <ranges>

namespace tunefarm::coordinator {

void Shares::join(Handle job, const std::string& owner, double weight) {
  accounts_.emplace(job, Account{.owner = owner, .weight = weight, .served = front_});
  set_rates();
}

void Shares::leave(Handle job) {
  accounts_.erase(job);
  set_rates();
}

void Shares::set_rates() {
  struct Owner {
    double heaviest = 0;
    double total = 0;
  };
  std::map<std::string, Owner> owners;
  for (const Account& account : accounts_ | std::views::values) {
    Owner& owner = owners[account.owner];
    owner = {std::max(owner.heaviest, account.weight), owner.total + account.weight};
  }
  largest_rate_ = 0;
  for (Account& account : accounts_ | std::views::values) {
    const Owner& owner = owners[account.owner];
    account.rate = owner.heaviest * account.weight / owner.total;
    largest_rate_ = std::max(largest_rate_, account.rate);
  }
}

Handle Shares::pick(const std::vector<Handle>& waiting) {
  constexpr Seconds kMostSaved(5);
  for (const Handle job : waiting) {
    Account& account = accounts_.at(job);
    account.served = std::max(account.served, front_ - kMostSaved.count() / account.rate);
  }
  const Handle chosen =
      std::ranges::min(waiting, {}, [&](Handle job) { return accounts_.at(job).served; });
  front_ = std::max(front_, accounts_.at(chosen).served);
  return chosen;
}

void Shares::charge(Handle job, Seconds time) {
  Account& account = accounts_.at(job);
  account.served += time.count() / account.rate;
}

}  // namespace tunefarm::coordinator
