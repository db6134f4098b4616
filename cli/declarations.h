#pragma once

#include "cli/model.h"
#include "client/client.h"

namespace tunefarm::cli {

/// Runs each form of a declared intrinsic on seeded operands, in the sandbox, against the stage
/// that describes it. Throws InputError if it fails, or if neither `farm` nor this machine can run
/// it.
void test_declaration(const Model& model, const std::shared_ptr<const Intrinsic>& intrinsic,
                      const Target& target, Client* farm);

}  // namespace tunefarm::cli
