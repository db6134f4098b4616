#include "worker/lodge.h"

#include "support/error.h"
#include "support/log.h"

namespace tunefarm {
namespace {

wire::Result failed_transfer(const wire::Item& item, const Error& error) {
  // An object file is the candidate's own, and arguments are its task's.
  wire::Result result =
      failure(item.has_build() ? wire::BUILD_FAILED : wire::CRASHED, error.what());
  result.set_item(item.id());
  result.set_in_setup(!item.has_build());
  return result;
}

}  // namespace

std::optional<wire::Result> Lodge::provide_for(const wire::Item& item, const FarmCall& farm) try {
  for (const wire::Blob& wanted : item.blobs()) {
    auto held = std::ranges::find(blobs_, wanted.name(), &wire::Blob::name);
    if (held == blobs_.end()) {
      std::string bytes = fetch_blob(wanted.name(), farm);
      log::debug("fetched {} bytes of data", bytes.size());
      held = blobs_.insert(blobs_.end(), wanted);
      held->set_bytes(std::move(bytes));
    }
    blobs_.splice(blobs_.begin(), blobs_, held);
    used_at_ = Clock::now();
  }
  constexpr std::int64_t kLeastCharge = 1 << 20;  // So that the list stays short.
  std::int64_t bytes = -kLeastCharge * item.blobs_size();
  blobs_.remove_if([&](const wire::Blob& blob) {
    return (bytes += kLeastCharge + std::ssize(blob.bytes())) > kMostBlobBytes;
  });
  return std::nullopt;
} catch (const Error& error) {
  return failed_transfer(item, error);
}

wire::Item Lodge::with_blobs(wire::Item item) const {
  for (wire::Blob& wanted : *item.mutable_blobs()) {
    const auto held = std::ranges::find(blobs_, wanted.name(), &wire::Blob::name);
    wanted = held == blobs_.end() ? wanted : *held;
  }
  return item;
}

/// The child keeps the blobs of its first item.
std::optional<wire::Result> Lodge::perform_for_guest(const wire::Item& item,
                                                     const std::function<bool()>& keep_waiting) {
  const bool is_new = std::exchange(guest_key_, item.guest()) != item.guest() || !guest_;
  Child& guest = is_new ? guest_.emplace(program_, role_.on_crash, role_.gpu, kGuestFlag) : *guest_;
  std::optional<wire::Result> result =
      guest.perform(is_new ? with_blobs(item) : item, keep_waiting);
  if (!result || result->outcome() != wire::OK) {
    guest_.reset();
  }
  used_at_ = Clock::now();
  return result;
}

std::optional<wire::Result> Lodge::perform(const wire::Item& item, const FarmCall& farm,
                                           const std::function<bool()>& keep_waiting) {
  if (item.guest().empty()) {
    return child_.perform(with_blobs(item), keep_waiting);
  }
  std::optional<wire::Result> result = perform_for_guest(item, keep_waiting);
  try {
    for (int i = 0; result && i < result->outputs_size(); ++i) {
      if (wire::Blob& output = *result->mutable_outputs(i); !output.name().empty()) {
        send_blob(output.name(), std::exchange(*output.mutable_bytes(), {}), farm);
      }
    }
  } catch (const Error& error) {
    return failed_transfer(item, error);
  }
  return result;
}

void Lodge::tidy() {
  if (Clock::now() - used_at_ > std::chrono::minutes(5)) {
    guest_.reset();
    blobs_.clear();
  }
}

}  // namespace tunefarm
