#pragma once

#include <optional>
#include <string>
#include <vector>

#include "client/client.h"
#include "compiler/ir/target.h"

namespace tunefarm::cli {

struct Verdicts {
  std::string where;  ///< "here" or "by a worker". Empty if neither could check.
  std::vector<std::string> objections;
};

/// Has `farm` check the cases, if it is given and can. Otherwise this machine does, in the same
/// confined children as a worker's.
Verdicts check_anywhere(const wire::Check& request, const Target& target, Client* farm);

}  // namespace tunefarm::cli
