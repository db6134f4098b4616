#include <embedded/completion.h>

#include "cli/commands.h"
#include "cli/json.h"
#include "support/text.h"

namespace tunefarm::cli {

void completion(const Options& options) {
  const std::string script =
      (options.name == "zsh" ? "autoload -U +X bashcompinit && bashcompinit\n" : "") +
      trimmed(options.name == "fish" ? embedded::completion::fish : embedded::completion::bash);
  print_result(options, {{"script", script}}, script);
}

}  // namespace tunefarm::cli
