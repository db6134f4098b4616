// A Kernel as text, and back.

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "compiler/foreign/kernel.h"
#include "support/hash.h"
#include "support/lines.h"
#include "support/text.h"

namespace tunefarm::foreign {
namespace {

using Json = nlohmann::json;

constexpr std::array kLanguages{"C", "C++", "CUDA"};
constexpr std::int64_t kMostValues = 10'000;
constexpr std::int64_t kMostIterations = 1000;

Json json_for(const Contents& contents) {
  return contents.blob.empty()
             ? Json(std::vector<std::uint8_t>(contents.each.begin(), contents.each.end()))
             : Json(contents.blob);
}

Contents contents_from(const Json& json) {
  if (json.is_string()) {
    return is_key(json) ? Contents{json} : throw InputError("data is named by its hash");
  }
  const std::vector<std::uint8_t> each = json;
  return {.each = {each.begin(), each.end()}};
}

Json json_for(const Argument& argument) {
  return {{"type", name_of(argument.type)},
          {"count", argument.count},
          {"by_value", argument.by_value},
          {"symbol", argument.symbol},
          {"contents", json_for(argument.contents)},
          {"answer", argument.answer ? json_for(*argument.answer) : Json()},
          {"absolute", argument.absolute},
          {"relative", argument.relative}};
}

Argument argument_from(const Json& json) {
  const std::string name = json.at("type");
  const std::optional<Type> type = type_named(name);
  if (!type) {
    throw InputError("there is no type {}", printable(name));
  }
  const Json answer = json.value("answer", Json());
  return {*type,
          std::clamp<std::int64_t>(json.at("count"), 0, kMostBytes + 1),
          json.value("by_value", false),
          json.value("symbol", ""),
          contents_from(json.at("contents")),
          answer.is_null() ? std::nullopt : std::optional(contents_from(answer)),
          json.value("absolute", 0.0),
          json.value("relative", 0.0)};
}

/// Without repeats.
Parameter parameter_from(const std::string& name, const std::string& values) {
  if (!is_identifier(name)) {
    throw InputError("'{}' cannot name a parameter, since it is no identifier", printable(name));
  }
  return about("the values of " + name, [&] {
    const Datum given = Formula(values, {}).evaluate({});
    Parameter parameter{name, {}};
    std::set<std::string> seen;
    for (const Datum& value : given.list()) {
      if (value.is_list() || std::ssize(parameter.values) == kMostValues) {
        throw InputError("they may be up to {} numbers or strings", kMostValues);
      }
      if (seen.insert(value.literal()).second) {
        parameter.values.push_back(value);
      }
    }
    return parameter;
  });
}

void check_kernel(const Kernel& kernel) {
  std::int64_t bytes = 0;
  for (const Argument& argument : kernel.arguments) {
    bytes += argument.bytes() * (argument.answer ? 2 : 1);
  }
  if (bytes > kMostBytes) {
    throw InputError("a kernel's arguments and answers may have up to {} MiB in all",
                     kMostBytes >> 20);
  }
  if (kernel.iterations < 1 || kernel.iterations > kMostIterations) {
    throw InputError("iterations may be from 1 to {}", kMostIterations);
  }
  std::set<std::string> names;
  for (const auto& [name, values] : kernel.parameters) {
    if (!names.insert(name).second) {
      throw InputError("two parameters are called {}", name);
    }
    if (values.empty() && kernel.object.empty()) {
      throw InputError("the parameter {} has no values", name);
    }
  }
  for (const auto& [name, value] : kernel.defines) {
    if (!is_identifier(name)) {
      throw InputError("'{}' cannot be defined, since it is no identifier", printable(name));
    }
  }
}

Kernel kernel_from(const Json& json) {
  const auto list = [&](const char* name) { return json.value(name, Json::array()); };
  const auto language = std::ranges::find(kLanguages, json.at("language").get<std::string>());
  if (language == kLanguages.end()) {
    throw InputError("a kernel's language must be one of {}", join(kLanguages, ", "));
  }
  Kernel kernel{.name = json.at("name"),
                .size = json.value("size", ""),
                .language = static_cast<Kernel::Language>(language - kLanguages.begin()),
                .sources = json.at("sources"),
                .headers = json.value("headers", Json::object()),
                .options = list("options"),
                .object = json.value("object", ""),
                .iterations = json.value("iterations", std::int64_t{7})};
  for (const Json& parameter : list("parameters")) {
    kernel.parameters.push_back(parameter_from(parameter.at(0), parameter.at(1)));
  }
  const std::vector<std::string> names = kernel.parameter_names();
  kernel.source = Formula(json.value("source", "0"), names);
  kernel.shared_bytes = Formula(json.value("shared_bytes", "0"), names);
  for (const Json& text : list("restrictions")) {
    about("a restriction", [&] { kernel.restrictions.emplace_back(text, names); });
  }
  for (const Json& define : list("defines")) {
    kernel.defines.emplace_back(define.at(0), Formula(define.at(1), names));
  }
  for (std::size_t axis = 0; axis < 3 && kernel.language == Kernel::Language::cuda; ++axis) {
    kernel.grid[axis] = Formula(json.at("grid").at(axis), names);
    kernel.block[axis] = Formula(json.at("block").at(axis), names);
  }
  std::ranges::transform(list("arguments"), std::back_inserter(kernel.arguments), argument_from);
  check_kernel(kernel);
  return kernel;
}

}  // namespace

std::string to_text(const Kernel& kernel) {
  const auto each = [](const auto& items, auto to_json) {
    Json all = Json::array();
    std::ranges::transform(items, std::back_inserter(all), to_json);
    return all;
  };
  const auto parameter = [](const Parameter& one) {
    return Json::array({one.name, Datum(one.values).literal()});
  };
  const auto define = [](const auto& one) { return Json::array({one.first, one.second.text()}); };
  const Json json{
      {"name", kernel.name},
      {"size", kernel.size},
      {"language", kLanguages.at(static_cast<std::size_t>(kernel.language))},
      {"sources", kernel.sources},
      {"source", kernel.source.text()},
      {"headers", kernel.headers},
      {"options", kernel.options},
      {"parameters", each(kernel.parameters, parameter)},
      {"restrictions", each(kernel.restrictions, &Formula::text)},
      {"defines", each(kernel.defines, define)},
      {"object", kernel.object},
      {"grid", each(kernel.grid, &Formula::text)},
      {"block", each(kernel.block, &Formula::text)},
      {"shared_bytes", kernel.shared_bytes.text()},
      {"arguments", each(kernel.arguments, [](const Argument& one) { return json_for(one); })},
      {"iterations", kernel.iterations}};
  return fmt::format("kernel 1 {}\n{}\n", kernel.label(),
                     json.dump(-1, ' ', true, Json::error_handler_t::replace));
}

Kernel parse_kernel(std::string_view text) try {
  if (!take_line(text).starts_with("kernel 1 ")) {
    throw InputError("that is not a kernel, or it is from a newer release");
  }
  const auto is_shallow = [](int depth, Json::parse_event_t, Json&) { return depth <= 5; };
  return kernel_from(Json::parse(take_line(text), is_shallow));
} catch (const Json::exception& error) {
  throw InputError("the kernel's description is malformed: {}", printable(error.what()));
}

}  // namespace tunefarm::foreign
