#include "integrations/onnxruntime/plugin/options.h"

#include <dlfcn.h>

#include <cstdlib>

#include "compiler/onnx/dimensions.h"
#include "engine/checks/notebook.h"
#include "engine/winners/export_file.h"
#include "engine/wording.h"
#include "support/basics.h"
#include "support/text.h"

namespace tunefarm::provider {
namespace {

using Entries = std::unordered_map<std::string, std::string>;

/// The provider's entries among a session's. It remembers which were asked for.
class Given {
 public:
  explicit Given(const Entries& session) {
    constexpr std::string_view kPrefix = "ep.tunefarmexecutionprovider.";
    for (const auto& [name, value] : session) {
      if (name.starts_with(kPrefix)) {
        entries_[name.substr(kPrefix.size())] = value;
      }
    }
  }

  std::string text(const std::string& name) {
    known_.push_back(name);
    return entries_.contains(name) ? entries_.at(name) : "";
  }

  std::string choice(const std::string& name, const std::vector<std::string>& choices) {
    std::string value = text(name);
    if (!value.empty() && !contains(choices, value)) {
      throw InputError("the option {} is '{}', and may be {}", name, printable(value),
                       join(choices, ", "));
    }
    return value;
  }

  bool flag(const std::string& name, bool otherwise = false) {
    const std::string value = choice(name, {"1", "true", "True", "0", "false", "False"});
    return value.empty() ? otherwise : contains(std::string_view("1tT"), value[0]);
  }

  std::int64_t count(const std::string& name, std::int64_t most) {
    const std::string value = text(name);
    const std::int64_t number = parse_integer(value).value_or(0);
    if (!value.empty() && (number < 1 || number > most)) {
      throw InputError("the option {} is '{}', which is no whole number from 1 to {}", name,
                       printable(value), most);
    }
    return number;
  }

  void refuse_the_rest() {
    std::ranges::sort(known_);
    for (const auto& [name, value] : entries_) {
      if (!contains(known_, name)) {
        throw InputError("there is no option '{}'; the options are: {}", printable(name),
                         join(known_, ", "));
      }
    }
  }

 private:
  Entries entries_;
  std::vector<std::string> known_;
};

std::map<std::string, std::string> dims_in(const std::string& text) {
  std::map<std::string, std::string> dims;
  for (const std::string& entry : split_text(text, ",")) {
    const std::size_t sign = entry.find('=');
    if (sign == std::string::npos) {
      throw InputError("the option dims is '{}'; write it as 'batch=1,seq=1..512'",
                       printable(text));
    }
    dims[trimmed(entry.substr(0, sign))] = trimmed(entry.substr(sign + 1));
  }
  parse_dimensions(dims);
  return dims;
}

/// Those of the Python package, if this code is in one. Otherwise the engine looks for them.
Path packaged_programs() {
  Dl_info own{};
  const char* chosen = std::getenv("TUNEFARM_BIN");
  if ((chosen != nullptr && *chosen != 0) ||
      ::dladdr(reinterpret_cast<void*>(&packaged_programs), &own) == 0) {
    return {};
  }
  const Path folder = Path(own.dli_fname).parent_path() / "programs/bin";
  return is_directory(folder) ? canonical(folder) : Path();
}

Path cache_named(const std::string& given) {
  if (!given.empty()) {
    return given == "off" ? Path() : absolute(Path(given));
  }
  try {
    return engine::cache_folder() / "onnxruntime";
  } catch (const Error&) {  // A service may have no home.
    return {};
  }
}

TuneSettings job_in(Given& given, const Hardware& hardware) {
  const std::string budget = given.text("budget");
  const std::string priority = given.choice("priority", {"low", "normal", "high"});
  return {.hardware = hardware,
          .budget = budget.empty() ? Seconds(0) : engine::parse_duration("budget", budget),
          .trials = given.count("trials", 1'000'000'000),
          .priority = priority == "low" ? Priority::low
                                        : (priority == "high" ? Priority::high : Priority::normal)};
}

}  // namespace

Options options_of(const OrtSessionOptions& session) {
  OrtKeyValuePairs* pairs = nullptr;
  Ort::ThrowOnError(Ort::GetApi().GetSessionOptionsConfigEntries(&session, &pairs));
  Entries entries = Ort::KeyValuePairs(pairs).GetKeyValuePairs();
  Given given(entries);
  const Hardware hardware{given.text("target"), static_cast<int>(given.count("threads", 1024)),
                          given.text("device")};
  const TuneSettings job = job_in(given, hardware);
  Options options{
      .farm = {given.text("farm"), given.text("key"), given.text("state"), packaged_programs()},
      .model = {.dims = dims_in(given.text("dims")),
                .precision = given.choice("precision", {"f32", "tf32", "f16", "bf16"}),
                .no_winograd = given.flag("no_winograd"),
                .schedules = given.text("schedules")},
      .compile = {.hardware = hardware,
                  .strict = given.flag("strict"),
                  .allow_nearest = given.flag("allow_nearest", true),
                  .queue_missing = given.flag("queue_missing") ? std::optional(job) : std::nullopt},
      .tune = given.flag("tune") ? std::optional(job) : std::nullopt,
      .cache = cache_named(given.text("cache")),
      .context = {.is_written = entries["ep.context_enable"] == "1",
                  .is_embedded = entries["ep.context_embed_mode"] == "1",
                  .model = entries["ep.context_file_path"],
                  .node_prefix = entries["ep.context_node_name_prefix"],
                  .is_trusted = given.flag("trust_context")},
      .replaced = ReplacedWeights(session)};
  given.refuse_the_rest();
  if (!options.model.schedules.empty()) {
    engine::read_export(options.model.schedules);  // Later, its faults would pass for a node's.
  }
  return options;
}

}  // namespace tunefarm::provider
