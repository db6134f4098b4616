#pragma once

#include "support/error.h"

namespace tunefarm::engine {

/// Ends a call whose caller has asked for a stop.
class Stopped : public Error {
 public:
  Stopped() : Error("stopped, as the caller asked") {}
};

}  // namespace tunefarm::engine
