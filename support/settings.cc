#include "support/settings.h"

#include <cstdlib>
#include <map>

#include "support/basics.h"
#include "support/file.h"
#include "support/flags.h"
#include "support/lines.h"
#include "support/log.h"
#include "support/text.h"

namespace tunefarm {
namespace {

using Values = std::map<std::string, std::string>;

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

/// What stands in quotes, or else before a comment.
std::string unquoted(const std::string& text) {
  if (!text.starts_with('"') && !text.starts_with('\'')) {
    return trimmed(text.substr(0, std::min(text.find(" #"), text.find("\t#"))));
  }
  const std::size_t end = text.find(text[0], 1);
  if (end == std::string::npos || !lines_of(text.substr(end + 1)).empty()) {
    throw InputError("the quotes do not enclose the value");
  }
  return text.substr(1, end - 1);
}

std::string section_named(const std::string& line) {
  const std::string heading = unquoted(line);
  std::string name = spelled(trimmed(heading.substr(1, heading.size() - 2)), std::tolower, '-');
  if (!heading.ends_with(']') || !contains(kSections, name)) {
    throw InputError("{} is not a section; they are [{}]", printable(heading),
                     join(kSections, "], ["));
  }
  return name;
}

/// What a configuration file says to one service. No value ever appears in a complaint.
Values read_section(const std::string& text, const std::string& wanted,
                    const std::vector<std::string>& known) {
  std::map<std::string, Values> sections;
  std::string section;
  for (const Line& line : lines_of(text)) {
    about(fmt::format("line {}", line.number), [&] {
      if (line.text.starts_with(';')) {
        return;
      }
      if (line.text.starts_with('[')) {
        section = section_named(line.text);
        return;
      }
      const std::size_t equals = line.text.find('=');
      if (equals == std::string::npos) {
        throw InputError("expected NAME = VALUE, or a [section]");
      }
      const std::string name = spelled(trimmed(line.text.substr(0, equals)), std::tolower, '-');
      if (section.empty() && !contains(kShared, name)) {
        throw InputError("'{}' needs a section, such as [{}]; above them stand only {}",
                         printable(name), wanted, join(kShared, ", "));
      }
      if (section == wanted && !contains(known, name)) {
        throw InputError("[{}] has no setting '{}'; it has {}", wanted, printable(name),
                         join(known, ", "));
      }
      const std::string value = unquoted(trimmed(line.text.substr(equals + 1)));
      if (!sections[section].emplace(name, value).second) {
        throw InputError("'{}' is set twice", printable(name));
      }
    });
  }
  sections[wanted].merge(sections[""]);
  return sections[wanted];
}

std::string variable_for(const std::string& name) {
  return "TUNEFARM_" + spelled(name, std::toupper, '_');
}

/// Gives each setting that no flag gave its value from the environment, or else from the file.
void fall_back(const CLI::App& app, const std::vector<Setting>& settings, std::string file,
               const std::string& section) {
  if (const char* named = std::getenv("TUNEFARM_CONFIG"); file.empty() && named != nullptr) {
    file = named;
  }
  std::vector<std::string> known;
  std::ranges::transform(settings, std::back_inserter(known), &Setting::name);
  const std::string text = file.empty() ? "" : read_file(file, 1 << 20);
  const Values written = about(file, [&] { return read_section(text, section, known); });
  for (const Setting& setting : settings) {
    if (app.count("--" + setting.name) > 0) {
      continue;
    }
    if (const char* value = std::getenv(variable_for(setting.name).c_str())) {
      *setting.value = value;
    } else if (written.contains(setting.name)) {
      *setting.value = written.at(setting.name);
    }
  }
}

}  // namespace

bool configure(const ServiceName& service, std::vector<Setting> settings, int argc, char** argv) {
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
    return false;
  }
  if (flags_only->count() == 0) {
    fall_back(app, settings, file, service.section);
  }
  for (const Setting& setting : settings) {
    if (setting.required && setting.value->empty()) {
      throw InputError("--{} is required, or else {}\n  see '{} --help'", setting.name,
                       variable_for(setting.name), service.program);
    }
  }
  log::start(service.program, style);
  return true;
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
