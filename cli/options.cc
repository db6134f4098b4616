#include "cli/options.h"

#include <unistd.h>

#include <charconv>
#include <map>

#include "support/error.h"
#include "support/text.h"

namespace tunefarm::cli {

std::map<std::string, std::string> dims_of(const Options& options) {
  std::map<std::string, std::string> texts;
  for (const std::string& flag : options.dimensions) {
    const std::size_t equals = flag.rfind('=');
    if (equals == std::string::npos || equals == 0) {
      throw InputError(
          "--dim {}: give a dimension's name and its size, as in --dim batch=8 or --dim seq=1..512",
          printable(flag));
    }
    if (!texts.emplace(flag.substr(0, equals), flag.substr(equals + 1)).second) {
      throw InputError("--dim gives '{}' twice", printable(flag.substr(0, equals)));
    }
  }
  return texts;
}

Seconds parse_duration(std::string_view flag, const std::string& text) {
  const std::map<std::string, double> units{{"", 1},     {"ms", 1e-3}, {"s", 1},    {"m", 60},
                                            {"min", 60}, {"h", 3600},  {"d", 86400}};
  double amount = 0;
  const char* end = text.data() + text.size();
  const auto unit = units.find({std::from_chars(text.data(), end, amount).ptr, end});
  if (unit == units.end() || !(amount > 0) || amount > 1e9) {
    throw InputError("{}: '{}' is not a positive time such as 30s, 5m, 1h or 7d", flag,
                     printable(text));
  }
  return Seconds(amount * unit->second);
}

void check_output_path(const Options& options) {
  namespace fs = std::filesystem;
  const Path& path = options.output;
  std::error_code ignored;
  if (!path.has_filename() || fs::is_directory(path, ignored)) {
    throw InputError("-o needs the name of a file, not '{}'", path.string());
  }
  if (fs::equivalent(path, options.model, ignored)) {
    throw InputError("-o {} would overwrite the model itself", path.string());
  }
  std::vector<Path> inputs = options.intrinsics;
  inputs.insert(inputs.end(), {options.schedules, options.key});
  for (const auto* flags : {&options.hand_schedules, &options.constants}) {
    for (const std::string& flag : *flags) {  // FILE, or NAME=FILE.
      inputs.insert(inputs.end(), {flag, flag.substr(flag.find('=') + 1)});
    }
  }
  if (std::ranges::any_of(
          inputs, [&](const Path& input) { return fs::equivalent(path, input, ignored); })) {
    throw InputError("-o {} would overwrite a file that this command reads", path.string());
  }
  const Path folder = fs::absolute(path).parent_path();
  make_folder(folder);
  if (!fs::is_other(path, ignored) && ::access(folder.c_str(), W_OK) != 0) {
    throw Error("cannot write {}: {}", path.string(), errno_text(errno));
  }
}

}  // namespace tunefarm::cli
