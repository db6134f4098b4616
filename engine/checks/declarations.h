#pragma once

#include "engine/checks/checker.h"
#include "engine/winners/selection.h"

namespace tunefarm::engine {

/// Runs each form of a declared intrinsic on seeded operands, in the sandbox, against the stage
/// that describes it. Throws InputError if it fails, or if it cannot be run.
void test_declaration(const Imported& model, const std::shared_ptr<const Intrinsic>& intrinsic,
                      const Target& target, const Checker& checker);

/// Does that for the declared intrinsics that a schedule calls, and then checks the schedule
/// itself, unless it is a winner, which has been checked or is about to be.
void test_untried_intrinsics(const Imported& model, const Target& target, const Checker& checker,
                             std::vector<Selection>& selections);

}  // namespace tunefarm::engine
