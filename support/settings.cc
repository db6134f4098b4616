#include "support/settings.h"

#include <cstdlib>
#include <sstream>

#include "support/basics.h"
#include "support/file.h"
#include "support/flags.h"
#include "support/lines.h"
#include "support/log.h"
#include "support/text.h"

namespace tunefarm {
namespace {

using Values = Configuration::Values;

const std::vector<std::string> kSections{"coordinator", "builder", "measure", "up"};

/// What may stand above the first section, for each service that has such a setting.
const std::vector<std::string> kShared{"farm", "log-format", "log-level", "timing-lock"};

/// `name` in one case, with one kind of separator.
std::string spelled(std::string name, int (*in_case)(int), char separator) {
  for (char& c : name) {
    c = c == '-' || c == '_' ? separator : static_cast<char>(in_case(static_cast<std::uint8_t>(c)));
  }
  return name;
}

/// CLI11 would start a comment at any '#', even within quotes or a path.
std::string without_comment(const std::string& line) {
  const std::size_t value = std::min(line.find_first_not_of("= \t", line.find('=')), line.size());
  return trimmed(line.substr(0, line[value] == '"' || line[value] == '\''
                                    ? line.find('#', line.find(line[value], value + 1))
                                    : std::min(line.find(" #"), line.find("\t#"))));
}

/// A section, as the item's parent, or else a name with its one value.
CLI::ConfigItem item_in(const std::string& line) {
  CLI::ConfigBase format;  // With no lists and no nesting, since no line holds a '\n'.
  format.comment('\n')->arrayBounds('\n', '\n')->arrayDelimiter('\n')->parentSeparator('\n');
  std::istringstream text(line);
  const std::vector<CLI::ConfigItem> items = format.from_config(text);
  if (items.empty() || (items[0].parents.empty() && !contains(line, '='))) {
    throw InputError("expected NAME = VALUE, or a [section]");
  }
  if (!items[0].inputs.empty() && items[0].inputs[0].find_first_of("\"'") == 0) {
    throw InputError("the quotes do not enclose the value");
  }
  return items[0];
}

/// Checks the names in the `wanted` one. No value ever appears in a complaint.
std::map<std::string, Values> read_sections(const std::string& text, const std::string& wanted,
                                            const std::vector<std::string>& known) {
  std::map<std::string, Values> sections;
  std::string section;
  for (const Line& line : lines_of(text)) {
    about(fmt::format("line {}", line.number), [&] {
      if (line.text.starts_with(';')) {
        return;
      }
      const CLI::ConfigItem item = item_in(without_comment(line.text));
      if (!item.parents.empty()) {
        section = spelled(trimmed(item.parents[0]), std::tolower, '-');
        if (!contains(kSections, section)) {
          throw InputError("[{}] is not a section; they are [{}]", printable(item.parents[0]),
                           join(kSections, "], ["));
        }
        return;
      }
      const std::string name = spelled(item.name, std::tolower, '-');
      if (section.empty() && !contains(kShared, name)) {
        throw InputError("'{}' needs a section, such as [{}]; above them stand only {}",
                         printable(name), wanted.empty() ? "builder" : wanted, join(kShared, ", "));
      }
      if (!section.empty() && section == wanted && !contains(known, name)) {
        throw InputError("[{}] has no setting '{}'; it has {}", wanted, printable(name),
                         join(known, ", "));
      }
      if (!sections[section].emplace(name, item.inputs.at(0)).second) {
        throw InputError("'{}' is set twice", printable(name));
      }
    });
  }
  return sections;
}

std::string variable_for(const std::string& name) {
  return "TUNEFARM_" + spelled(name, std::toupper, '_');
}

}  // namespace

std::string Configuration::usual_file() {
  const char* named = std::getenv("TUNEFARM_CONFIG");
  return named == nullptr ? "" : named;
}

Configuration::Configuration(const std::string& file, std::string section,
                             const std::vector<std::string>& known, Values flags)
    : section_(std::move(section)), flags_(std::move(flags)) {
  const std::string text = file.empty() ? "" : read_file(file, 1 << 20);
  sections_ = about(file, [&] { return read_sections(text, section_, known); });
}

std::vector<std::string> Configuration::find_all(const std::string& name,
                                                 const std::string& service) const {
  std::vector<std::string> found;
  if (flags_.contains(name)) {
    found.push_back(flags_.at(name));
  }
  // CLI11's own lookup skips an empty variable, and ranks a variable below the file.
  if (const char* value = std::getenv(variable_for(name).c_str())) {
    found.emplace_back(value);
  }
  for (const std::string& section : {service.empty() ? section_ : service, section_, {}}) {
    if (sections_.contains(section) && sections_.at(section).contains(name)) {
      found.push_back(sections_.at(section).at(name));
    }
  }
  return found;
}

std::optional<std::string> Configuration::find(const std::string& name,
                                               const std::string& service) const {
  const std::vector<std::string> found = find_all(name, service);
  return found.empty() ? std::nullopt : std::optional(found.front());
}

std::optional<Configuration> configure(const ServiceName& service, std::vector<Setting> settings,
                                       int argc, char** argv) {
  log::Style style;
  settings.push_back({"log-format", &style.format, "FORMAT", "text, or json for an object a line"});
  settings.push_back({"log-level", &style.level, "LEVEL", "debug, info or warning"});
  CLI::App app(service.description, service.program);
  for (const Setting& setting : settings) {
    app.add_option("--" + setting.name, *setting.value, setting.help)
        ->type_name(setting.kind)
        ->capture_default_str();
  }
  std::string file;
  app.add_option("--config", file, "A file of settings")->type_name("FILE");
  const CLI::Option* flags_only = app.add_flag(kFlagsOnly)->group("");
  app.footer(fmt::format(
      "A flag such as --log-format can also be the variable TUNEFARM_LOG_FORMAT, or the line\n"
      "'log-format = json' under [{}] in the --config file. They count in that order.",
      service.section));
  if (!parse_flags(app, argc, argv)) {
    return std::nullopt;
  }
  std::vector<std::string> known;
  Values flags;
  for (const Setting& setting : settings) {
    known.push_back(setting.name);
    if (flags_only->count() > 0 || app.count("--" + setting.name) > 0) {
      flags.emplace(setting.name, *setting.value);
    }
  }
  if (file.empty() && flags_only->count() == 0) {
    file = Configuration::usual_file();
  }
  Configuration told(file, service.section, known, flags);
  for (const Setting& setting : settings) {
    *setting.value = told.find(setting.name).value_or(*setting.value);
    if (setting.required && setting.value->empty()) {
      throw InputError("--{} is required, or else {}\n  see '{} --help'", setting.name,
                       variable_for(setting.name), service.program);
    }
  }
  log::start(service.program, style);
  return told;
}

std::int64_t whole_number(const std::string& name, const std::string& value, std::int64_t least,
                          std::int64_t most) {
  const std::int64_t number = parse_integer(value).value_or(least - 1);
  if (number < least || number > most) {
    throw InputError("--{}: '{}' is not a whole number from {} to {}", name, printable(value),
                     least, most);
  }
  return number;
}

}  // namespace tunefarm
