#include "compiler/onnx/operators.h"

#include "cli/commands.h"
#include "cli/json.h"

namespace tunefarm::cli {

/// The text is a Markdown table, and docs/operators.md holds it.
void operators(const Options& options) {
  Json listed = Json::array();
  std::string table = "| operator | from opset | types | note |\n|---|---|---|---|";
  for (const auto& [name, kind] : importer::all_operators()) {
    const std::string_view types = importer::types_text(kind.takes);
    listed.push_back(
        {{"name", name}, {"since", kind.since}, {"types", types}, {"note", kind.note}});
    table += fmt::format("\n| {} | {} | {} | {} |", name, kind.since, types, kind.note);
  }
  if (options.json) {
    print_json({{"newest_opset", importer::kNewestOpset}, {"operators", listed}});
  } else {
    print_line(table);
  }
}

}  // namespace tunefarm::cli
