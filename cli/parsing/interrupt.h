#pragma once

#include <thread>

#include "support/process.h"

namespace tunefarm::cli {

/// Catches the signals that ask for a stop, and passes them on to the engine as its token.
class Interrupt {
 public:
  Interrupt() { catch_stop_signals(); }

  std::stop_token token() const { return source_.get_token(); }

 private:
  std::stop_source source_;
  std::jthread watcher_{[this](const std::stop_token& ended) {
    for (; !ended.stop_requested(); std::this_thread::sleep_for(Seconds(0.05))) {
      if (stop_signal() != 0) {
        source_.request_stop();
      }
    }
  }};
};

}  // namespace tunefarm::cli
