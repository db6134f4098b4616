#pragma once

#include "engine/kernels/kernels.h"
#include "support/file.h"

namespace tunefarm::engine {

/// A tuning problem in the T1 format, which Kernel Tuner and KTT share.
struct T1 {
  UserKernel user;
  std::vector<Path> files;  ///< That it was read from.
  Seconds budget{0};
  std::int64_t trials = 0;
  bool is_exhaustive = false;
  bool is_random = false;

  /// Another kernel, whose outputs are the answers. It takes the same arguments.
  std::optional<foreign::Kernel> reference = {};
  foreign::Configuration reference_configuration = {};
};

/// Throws InputError.
T1 read_t1(const Path& path);

/// Runs its reference kernel, if it has one. Each argument that this changes gets an answer.
void take_reference_answers(T1& t1, Site& site, const Hardware& hardware, const Observer& observer);

}  // namespace tunefarm::engine
