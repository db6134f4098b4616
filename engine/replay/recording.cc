#include "engine/replay/recording.h"

#include <zlib.h>

#include <array>
#include <nlohmann/json.hpp>

#include "support/error.h"
#include "support/text.h"

namespace tunefarm::engine {
namespace {

std::string unzipped(const Path& path) {
  constexpr std::size_t kMostBytes = 1 << 30;
  const std::unique_ptr<gzFile_s, int (*)(gzFile)> file(::gzopen(path.c_str(), "rbe"), ::gzclose);
  if (!file) {
    throw InputError("{}", errno_text(errno));
  }
  std::string text;
  std::array<char, 1 << 16> piece{};
  for (int size = 0; (size = ::gzread(file.get(), piece.data(), piece.size())) > 0;) {
    if (text.append(piece.data(), size).size() > kMostBytes) {
      throw InputError("it holds over {} MiB", kMostBytes >> 20);
    }
  }
  if (int code = Z_OK; ::gzerror(file.get(), &code), code != Z_OK) {
    throw InputError("{}", code == Z_ERRNO ? errno_text(errno) : "it is cut off or damaged");
  }
  return text;
}

/// While Kernel Tuner runs, its file ends in the comma after the last entry.
nlohmann::json parse_cache(std::string text) {
  text = trimmed(text);
  if (text.ends_with(',')) {
    text.replace(text.size() - 1, 1, "}}");
  }
  for (const std::string_view word : {": NaN", ": Infinity"}) {  // As Python writes them.
    for (auto at = text.find(word); at != std::string::npos; at = text.find(word, at)) {
      text.replace(at, word.size(), fmt::format("{:{}}", ":null", word.size()));
    }
  }
  return nlohmann::json::parse(text);
}

std::string label_in_cache(const nlohmann::json& value) {
  if (value.is_structured()) {
    throw InputError("a parameter's value must be a number or a string");
  }
  return value.is_number() ? fmt::format("{}", value.get<double>())
                           : join(split_text(value.dump(), " "), "%20");
}

Recording recording_from(const nlohmann::json& cache) {
  Recording recording;
  for (const std::string name : cache.at("tune_params_keys")) {
    search::Decision& decision = recording.decisions.emplace_back(name);
    std::ranges::transform(cache.at("tune_params").at(name), std::back_inserter(decision.options),
                           label_in_cache);
  }
  for (const auto& [key, entry] : cache.at("cache").items()) {
    search::Point point;
    for (auto& [name, options] : recording.decisions) {
      const std::string label = label_in_cache(entry.at(name));
      point.push_back(std::ranges::find(options, label) - options.begin());
      if (point.back() == options.size()) {  // A later run had more values.
        options.push_back(label);
      }
    }
    const auto time = entry.find("time");
    const bool ran = time != entry.end() && time->is_number() && *time > 0;
    recording.entries[point] = {
        key, ran ? std::optional(Milliseconds(time->get<double>())) : std::nullopt};
  }
  const auto has_time = [](const auto& entry) { return entry.second.time.has_value(); };
  if (std::ranges::none_of(recording.entries, has_time)) {
    throw InputError("it holds no configuration whose \"time\" is a number");
  }
  return recording;
}

}  // namespace

Recording read_recording(const Path& path) {
  return about(path.string(), [&] {
    try {
      return recording_from(parse_cache(unzipped(path)));
    } catch (const nlohmann::json::exception& error) {
      throw InputError("it is not a cache file of Kernel Tuner's: {}", printable(error.what()));
    }
  });
}

}  // namespace tunefarm::engine
