#pragma once

#include "protocol/message.h"

namespace tunefarm::coordinator {

/// What a measurement must be consistent with.
struct Plausibility {
  double flops = 0;
  int threads = 1;
  bool has_holder = false;
  Seconds timeout{0};
};

/// `result`, cut down to what the database takes, or a failure if it makes no sense.
wire::Result vet_build(const wire::Result& result);

/// The same, and a failure if it claims success with samples that no hardware could have given.
wire::Result vet(const wire::Result& reported, const Plausibility& limits);

/// The rest take a result that `vet` has passed.

Milliseconds median_time(const wire::Result& result);

/// The candidate's time over the holder's: the median over pairs of samples, which drift hits
/// alike. If the candidate has more samples, it is the ratio of the medians.
double versus_holder(const wire::Result& result);

/// Whether the candidate beat the holder by a margin, and in too many pairs for that to be luck.
bool is_confirmed_win(const wire::Result& result);

/// A candidate must take at most this much of the holder's time to replace it.
inline constexpr double kWinningRatio = 0.995;

}  // namespace tunefarm::coordinator
