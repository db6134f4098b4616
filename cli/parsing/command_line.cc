#include "cli/parsing/command_line.h"

#include "support/flags.h"
#include "support/text.h"

namespace tunefarm::cli {

CLI::Option* Flags::plain(CLI::Option* option, const std::string& kind) {
  // An empty value is most likely an unset variable, and must not pass for the default.
  const auto not_empty = [](const std::string& text) -> std::string {
    return text.empty() ? "it is empty" : "";
  };
  return option->type_name(kind)->allow_extra_args(false)->check(not_empty);
}

CLI::Validator Flags::up_to(std::int64_t most) {
  const auto check = [most](const std::string& text) {
    const std::int64_t value = parse_integer(text).value_or(0);
    return value >= 1 && value <= most
               ? ""
               : fmt::format("'{}' is not a whole number from 1 to {}", text, most);
  };
  return {check, ""};
}

CLI::Option* Flags::each(const std::string& name, const std::string& kind, const std::string& help,
                         const std::function<void(const std::string&)>& take) const {
  const auto take_all = [take](const auto& values) { std::ranges::for_each(values, take); };
  return plain(command_->add_option_function<std::vector<std::string>>(name, take_all, help), kind);
}

CommandLine::CommandLine()
    : app_("Tunes ONNX models for your CPU or GPU, and compiles them to shared libraries.",
           "tunefarm") {
  app_.require_subcommand(0, 1);
  app_.footer(
      "Start with:  tunefarm tune model.onnx -o model.so\n"
      "Exit status: 0 done, 1 the work failed, 2 the input or the usage is wrong.");
}

Flags CommandLine::add(const std::string& name, const std::string& description, bool& json,
                       std::function<void()> run) {
  actions_.emplace(name, std::move(run));
  const Flags flags(*app_.add_subcommand(name, description));
  flags->footer("");
  flags->add_flag("--json", json, "Print one JSON object on standard output");
  return flags;
}

void CommandLine::execute(int argc, char** argv) {
  if (argc > 1 && argv[1][0] != '-' && !actions_.contains(argv[1])) {
    throw InputError("there is no command '{}'\n  see 'tunefarm --help'", printable(argv[1]));
  }
  if (!parse_flags(app_, argc, argv)) {
    return;
  }
  if (app_.get_subcommands().empty()) {
    throw InputError("a command is needed\n\n{}", app_.help());
  }
  actions_.at(app_.get_subcommands()[0]->get_name())();
}

}  // namespace tunefarm::cli
