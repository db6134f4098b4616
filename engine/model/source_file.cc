#include "engine/model/source_file.h"

#include <fstream>

#include "support/basics.h"

namespace tunefarm::engine {

SourceFile::SourceFile(const Path& file)
    : path(file),
      text(read_file(file, 1 << 20)),
      sections(blame([&] { return parse_task_file(text); })) {}

bool is_source(const Path& file) {
  const std::array kWords{"task", "schedule", "intrinsic"};
  const std::string ending = file.extension().string();
  if (ending.size() > 1 && contains(kWords, ending.substr(1))) {
    return true;
  }
  std::error_code ignored;
  std::string start(std::filesystem::is_regular_file(file, ignored) ? 1 << 16 : 0, '\n');
  if (!start.empty()) {  // A pipe can be read only once.
    std::ifstream(file, std::ios::binary).read(start.data(), std::ssize(start));
  }
  try {
    return contains(kWords, Tokens(start, "task").peek());
  } catch (const TextError&) {
    return false;
  }
}

}  // namespace tunefarm::engine
