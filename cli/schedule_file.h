#pragma once

#include <string>
#include <vector>

#include "protocol/message.h"
#include "support/file.h"

/// Winners as sorted text, with their tasks. docs/formats.md describes it.
namespace tunefarm::cli {

std::string schedule_file_text(std::vector<wire::Winner> winners);

/// Throws InputError, which names the line.
std::vector<wire::Winner> parse_schedule_file(const std::string& text);
std::vector<wire::Winner> read_schedule_file(const Path& path);

}  // namespace tunefarm::cli
