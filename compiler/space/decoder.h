#pragma once

#include "compiler/space/anatomy.h"

namespace tunefarm {

/// Of a unit whose panel is a stage of `task`, if that stage's codes can be packed in its place.
std::optional<Decoder> decoder_of(const Task& task, const Unit& unit);

}  // namespace tunefarm
