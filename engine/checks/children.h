#pragma once

#include <tunefarm/farm.h>

#include <stop_token>

#include "compiler/ir/target.h"
#include "worker/child.h"

/// The engine runs generated code in the same confined children as a worker does.
namespace tunefarm::engine {

/// The GPU to run on, if the target has one. Throws InputError if this machine cannot run it.
std::optional<Role::Gpu> device_for(const Target& target);

/// A kernel runs on any number of threads, and more than there are cores would only wait.
std::string on_at_most(int threads, Target target);

/// Throws StoppedError.
wire::Result performed(Child& child, const wire::Item& item, const std::stop_token& stop);

}  // namespace tunefarm::engine
