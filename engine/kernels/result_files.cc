#include "engine/kernels/result_files.h"

#include <fstream>
#include <numeric>

#include "compiler/foreign/instance.h"
#include "support/text.h"

namespace tunefarm::engine {
namespace {

using Ordered = nlohmann::ordered_json;

Ordered value_json(const foreign::Datum& value) {
  if (value.is_string() || !value.is_whole()) {
    return value.is_string() ? Ordered(value.string()) : Ordered(value.number());
  }
  return contains(std::array{"True", "False"}, value.literal()) ? Ordered(value.truth())
                                                                : Ordered(value.whole());
}

Ordered samples_json(const KernelTrial& trial) {
  Ordered samples = Ordered::array();
  std::ranges::transform(trial.samples, std::back_inserter(samples), &Milliseconds::count);
  return samples;
}

double benchmark_ms(const KernelTrial& trial) {
  return std::reduce(trial.samples.begin(), trial.samples.end()).count();
}

}  // namespace

Ordered configuration_json(const foreign::Kernel& kernel,
                           const foreign::Configuration& configuration) {
  Ordered values = Ordered::object();
  for (std::size_t i = 0; i < configuration.size(); ++i) {
    values[kernel.parameters[i].name] = value_json(configuration[i]);
  }
  return values;
}

Ordered cache_json(const foreign::Kernel& kernel, const TunedKernel& tuned) {
  Ordered parameters = Ordered::object();
  for (const auto& [name, values] : kernel.parameters) {
    std::ranges::transform(values, std::back_inserter(parameters[name] = Ordered::array()),
                           value_json);
  }
  Ordered sizes = Ordered::array();
  for (const std::string& size : split_text(kernel.size, "x")) {
    const std::optional<std::int64_t> number = parse_integer(size);
    sizes.push_back(number ? Ordered(*number) : Ordered(size));
  }
  Ordered::object_t entries;
  for (const KernelTrial& trial : tuned.trials) {
    Ordered entry = configuration_json(kernel, trial.configuration);
    if (trial.outcome == "ok") {
      entry.update({{"time", trial.time.count()}, {"times", samples_json(trial)}});
    } else {
      const char* word =
          trial.outcome == "build_failed" ? "CompilationFailedConfig" : "RuntimeFailedConfig";
      entry.update({{"time", word},
                    {"__error__", word},
                    {"outcome", trial.outcome},
                    {"reason", trial.reason}});
    }
    entry.update({{"compile_time", trial.build_time.count()},
                  {"verification_time", 0},
                  {"benchmark_time", benchmark_ms(trial)},
                  {"strategy_time", 0},
                  {"framework_time", 0},
                  {"timestamp", trial.timestamp}});
    entries.emplace_back(join(trial.configuration, ",", std::mem_fn(&foreign::Datum::text)),
                         std::move(entry));
  }
  return {{"tuner", "tunefarm"},
          {"device_name", tuned.device},
          {"kernel_name", kernel.name},
          {"problem_size", sizes},
          {"tune_params_keys", kernel.parameter_names()},
          {"tune_params", parameters},
          {"objective", "time"},
          {"cache", std::move(entries)}};
}

Ordered t4_json(const foreign::Kernel& kernel, const TunedKernel& tuned) {
  const std::map<std::string, const char*> invalidities{
      {"ok", "correct"},        {"build_failed", "compile"}, {"timed_out", "timeout"},
      {"wrong", "correctness"}, {"illegal", "runtime"},      {"crashed", "runtime"}};
  Ordered results = Ordered::array();
  for (const KernelTrial& trial : tuned.trials) {
    const bool is_ok = trial.outcome == "ok";
    const Ordered measurement =
        is_ok ? Ordered{{"name", "time"}, {"value", trial.time.count()}, {"unit", "ms"}}
              : Ordered{{"name", "reason"}, {"value", trial.reason}, {"unit", ""}};
    results.push_back({{"timestamp", trial.timestamp},
                       {"configuration", configuration_json(kernel, trial.configuration)},
                       {"times",
                        {{"compilation_time", trial.build_time.count()},
                         {"benchmark", benchmark_ms(trial)},
                         {"runtimes", samples_json(trial)}}},
                       {"invalidity", invalidities.at(trial.outcome)},
                       {"correctness", is_ok ? 1 : 0},
                       {"measurements", Ordered::array({measurement})},
                       {"objectives", Ordered::array({"time"})}});
  }
  return {{"schema_version", "1.0.0"},
          {"metadata", {{"timeunit", "milliseconds"}}},
          {"results", std::move(results)}};
}

bool is_own_cache(const Path& path) {
  std::string first;
  std::getline(std::ifstream(path), first, ',');
  return first.ends_with(R"("tuner": "tunefarm")");
}

std::string header_text(const foreign::Kernel& kernel,
                        const foreign::Configuration& configuration) {
  return "/* The fastest configuration that tunefarm found. Include it before the kernel. "
         "*/\n#pragma once\n\n" +
         definitions_for(kernel, configuration);
}

}  // namespace tunefarm::engine
