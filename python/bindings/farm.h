#pragma once

#include <tunefarm/farm.h>

#include "python/bindings/shared.h"

namespace tunefarm::python {

/// An Observer, and the means to stop what it observes.
struct Watch {
  std::function<void(double, nb::str)> on_progress;
  std::function<void(nb::str)> on_note;
  std::stop_source source = {};

  Observer observer() const {
    return {[this](const Progress& now) {
              const nb::gil_scoped_acquire held;
              on_progress(now.share, text_of(now.text));
            },
            [this](const std::string& note) {
              const nb::gil_scoped_acquire held;
              on_note(text_of(note));
            },
            source.get_token()};
  }
};

/// A Farm whose services can be stopped while other threads run.
struct ClosableFarm {
  std::optional<Farm> farm;

  /// Calls `method` on a copy, with no GIL held, even while the last copy ends.
  template <typename Method>
  auto call(Method method) const {
    if (!farm) {
      throw InputError("the farm is closed");
    }
    std::optional<Farm> copy = farm;
    const nb::gil_scoped_release others_may_run;
    return method(*std::exchange(copy, std::nullopt));
  }

  void close() {
    std::optional<Farm> last = std::exchange(farm, std::nullopt);
    const nb::gil_scoped_release others_may_run;
    last.reset();
  }
};

void bind_kernels(nb::module_& module);

}  // namespace tunefarm::python
