#pragma once

#include "compiler/codegen/expressions.h"

namespace tunefarm::codegen {

/// The variable for a thread's place in its warp. No size can have such a name.
inline constexpr const char* kLane = ".lane";

/// Emits one form of an intrinsic, whose source the module must have. Throws InputError if its
/// arguments do not fit the functions that it calls.
void emit_call(const Call& call, Builder& builder, Expressions& expressions);

}  // namespace tunefarm::codegen
