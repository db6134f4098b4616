#include "engine/output_path.h"

#include <unistd.h>

#include <algorithm>

#include "support/advice.h"
#include "support/error.h"

namespace tunefarm::engine {

void check_output(const Path& output, const std::vector<Path>& read, const Path& model) {
  namespace fs = std::filesystem;
  std::error_code ignored;
  const auto is_output = [&](const Path& file) { return fs::equivalent(output, file, ignored); };
  if (!output.has_filename() || fs::is_directory(output, ignored)) {
    throw InputError("{} needs the name of a file, not '{}'", advice::option("output"),
                     output.string());
  }
  if (is_output(model) || std::ranges::any_of(read, is_output)) {
    throw InputError("{} would overwrite {}", advice::option("output", output.string()),
                     is_output(model) ? "the model itself" : "a file that this command reads");
  }
  const Path folder = fs::absolute(output).parent_path();
  make_folder(folder);
  if (!fs::is_other(output, ignored) && ::access(folder.c_str(), W_OK) != 0) {
    throw Error("cannot write {}: {}", output.string(), errno_text(errno));
  }
}

}  // namespace tunefarm::engine
