#pragma once

#include <string>

/// A task and its schedule as a farm stores them, whether it is a tensor task or a user's kernel.
/// Both throw InputError.
namespace tunefarm {

/// Its hash is the task's key.
std::string canonical_task(const std::string& text);

std::string canonical_schedule(const std::string& task, const std::string& text);

}  // namespace tunefarm
