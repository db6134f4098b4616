#pragma once

#include <memory>
#include <string>

#include "compiler/schedule/task_file.h"
#include "support/file.h"

namespace tunefarm::engine {

/// A task, schedule or intrinsic file that the user named.
struct SourceFile {
  /// Throws InputError.
  explicit SourceFile(const Path& file);

  /// Runs `work`, and says where in the file its complaint belongs.
  template <typename Work>
  auto blame(Work work) const {
    try {
      return work();
    } catch (const TextError& error) {
      throw error.in_file(path.string(), text);
    } catch (const InputError& error) {
      throw InputError("{}: {}", path.string(), error.what());
    }
  }

  Path path;
  std::string text;
  TaskFile sections;
};

using SharedSourceFile = std::shared_ptr<const SourceFile>;

/// Whether `file` is meant as one of those, by its name or its first word.
bool is_source(const Path& file);

}  // namespace tunefarm::engine
