#include "compiler/foreign/kernel.h"

#include <algorithm>
#include <set>

#include "support/hash.h"
#include "support/lines.h"
#include "support/text.h"

namespace tunefarm::foreign {
namespace {

constexpr std::string_view kConfigurationHeading = "configuration 1";

}  // namespace

std::vector<std::string> Kernel::parameter_names() const {
  std::vector<std::string> names(parameters.size());
  std::ranges::transform(parameters, names.begin(), &Parameter::name);
  return names;
}

bool Kernel::allows(const Configuration& configuration) const {
  std::int64_t steps = 0;
  return std::ranges::all_of(restrictions, [&](const Formula& restriction) {
    return restriction.may_hold(configuration, ~Names{0}, {}, steps);
  });
}

std::string Kernel::label() const {
  constexpr std::size_t kLongest = 200;
  return printable(join(split_text(name + "@" + size, " \t\n,"), "").substr(0, kLongest));
}

std::vector<std::string> Kernel::blobs() const {
  std::set<std::string> names;
  for (const Argument& argument : arguments) {
    names.insert({argument.contents.blob, argument.answer.value_or(Contents()).blob});
  }
  names.erase("");
  return {names.begin(), names.end()};
}

std::optional<std::string> Kernel::object_of(const Configuration& configuration) const {
  const std::size_t place =
      std::ranges::find(parameters, object, &Parameter::name) - parameters.begin();
  return place < parameters.size() ? std::optional(configuration.at(place).string()) : std::nullopt;
}

Contents contents_of(std::string bytes, std::int64_t element_bytes, Blobs& blobs) {
  const std::string_view all = bytes;
  const auto step = std::min<std::size_t>(element_bytes, all.size());
  if (all.substr(step) == all.substr(0, all.size() - step)) {
    return {.each = bytes.substr(0, step)};
  }
  const std::string name = content_hash(all);
  blobs[name] = std::move(bytes);
  return {name};
}

std::string repeated(const std::string& bytes, std::int64_t size) {
  if (size > 0 && (bytes.empty() || size % std::ssize(bytes) != 0)) {
    throw InputError("{} bytes of data do not fill an array of {}", bytes.size(), size);
  }
  std::string all;
  all.reserve(size);
  for (all.append(bytes, 0, size); std::ssize(all) < size;) {
    all.append(all, 0, size - all.size());
  }
  return all;
}

bool is_kernel(std::string_view text) {
  return text.starts_with("kernel ");
}

std::string to_text(const Kernel& kernel, const Configuration& configuration) {
  std::string text = std::string(kConfigurationHeading) + "\n";
  for (std::size_t i = 0; i < configuration.size(); ++i) {
    text += fmt::format("{} = {}\n", kernel.parameters.at(i).name, configuration[i].literal());
  }
  return text;
}

std::vector<Configuration> parse_configurations(const Kernel& kernel, std::string_view text) {
  const std::vector<Line> lines = lines_of(text);
  std::vector<Configuration> all;
  auto line = std::ranges::find(lines, kConfigurationHeading, &Line::text);
  while (line != lines.end() && line->text == kConfigurationHeading) {
    Configuration& configuration = all.emplace_back();
    for (const Parameter& parameter : kernel.parameters) {
      ++line;
      if (line == lines.end() || line->word() != parameter.name || !line->rest().starts_with('=')) {
        throw InputError("a configuration has no value for {}", parameter.name);
      }
      configuration.push_back(Formula(line->rest().substr(1), {}).evaluate({}));
    }
    ++line;
  }
  if (line != lines.end()) {
    throw InputError("the kernel has no parameter {}", printable(line->word()));
  }
  return all;
}

Configuration parse_configuration(const Kernel& kernel, std::string_view text) {
  std::vector<Configuration> all = parse_configurations(kernel, text);
  return all.size() == 1 ? std::move(all[0]) : throw InputError("that is not a configuration");
}

}  // namespace tunefarm::foreign
