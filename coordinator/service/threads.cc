#include "coordinator/service/threads.h"

#include <sys/eventfd.h>

#include "support/error.h"

namespace tunefarm::coordinator {

Background::Background(const char* name) {
  ::pthread_setname_np(thread_.native_handle(), name);
}

void Background::post(Errand errand) {
  const std::scoped_lock lock(mutex_);
  errands_.push_back(std::move(errand));
  posted_.notify_one();
}

void Background::serve(const std::stop_token& token) {
  std::unique_lock lock(mutex_);
  while (posted_.wait(lock, token, [&] { return !errands_.empty(); }) && !token.stop_requested()) {
    const Errand errand = std::move(errands_.front());
    errands_.pop_front();
    lock.unlock();
    errand();
    lock.lock();
  }
}

Inbox::Inbox() : signal_(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
  if (!signal_) {
    throw Error("cannot create an eventfd: {}", errno_text(errno));
  }
}

void Inbox::post(Errand errand) {
  const std::scoped_lock lock(mutex_);
  errands_.push_back(std::move(errand));
  ::eventfd_write(signal_.get(), 1);
}

std::deque<Errand> Inbox::take() {
  const std::scoped_lock lock(mutex_);
  eventfd_t ignored = 0;
  ::eventfd_read(signal_.get(), &ignored);
  return std::exchange(errands_, {});
}

}  // namespace tunefarm::coordinator
