// The commands that use a compiled model: run and bench.

#include <cstring>
#include <limits>
#include <map>
#include <random>

#include "cli/commands.h"
#include "cli/json.h"
#include "cli/loaded_model.h"
#include "support/error.h"
#include "support/text.h"

namespace tunefarm::cli {
namespace {

Array blank(const TunefarmTensorInfo& info) {
  return Array::zeros(info.dtype, {info.shape, info.shape + info.ndim});
}

Array seeded(const TunefarmTensorInfo& info) {
  Array array = blank(info);
  std::mt19937 random(array.bytes.size());
  std::uniform_real_distribution<float> uniform(-1, 1);
  for (std::size_t at = 0; info.dtype.code == kDLFloat && at < array.bytes.size();
       at += sizeof(float)) {
    const float value = uniform(random);
    std::memcpy(&array.bytes[at], &value, sizeof value);
  }
  return array;
}

Array read_array(const Path& path) {
  const std::string file = read_file(path, std::numeric_limits<std::int64_t>::max());
  try {
    return parse_npy(file);
  } catch (const InputError& error) {
    throw InputError("{}: {}", path.string(), error.what());
  }
}

/// The files that --input gives, by input. Both a name and a path may hold '='.
std::map<std::string, Path> input_files(const Options& options, const LoadedModel& model) {
  std::map<std::string, Path> files;
  for (const std::string& flag : options.inputs) {
    std::optional<std::string> name;
    for (const TunefarmTensorInfo& input : model.inputs()) {
      if (flag.starts_with(std::string(input.name) + "=")) {
        name = std::max(name, std::optional<std::string>(input.name));
      }
    }
    if (!name) {
      throw InputError("--input {}: give NAME=FILE.npy, where the model's inputs are: {}",
                       printable(flag), join(model.inputs(), ", ", [](const auto& input) {
                         return "'" + printable(input.name) + "'";
                       }));
    }
    if (!files.emplace(*name, flag.substr(name->size() + 1)).second) {
      throw InputError("--input gives '{}' twice", printable(*name));
    }
  }
  return files;
}

/// A model with all its tensors.
class Session {
 public:
  Session(const Options& options, bool seed_the_rest) : model_(options.model, options.threads) {
    const std::map<std::string, Path> files = input_files(options, model_);
    for (const TunefarmTensorInfo& input : model_.inputs()) {
      if (!files.contains(input.name) && !seed_the_rest) {
        throw InputError("the model's input '{0}' is missing; add --input {0}=FILE.npy",
                         printable(input.name));
      }
      inputs_.push_back(files.contains(input.name) ? read_array(files.at(input.name))
                                                   : seeded(input));
    }
    std::ranges::transform(model_.outputs(), std::back_inserter(outputs_), blank);
    std::ranges::transform(inputs_, std::back_inserter(input_views_), &Array::view);
    std::ranges::transform(outputs_, std::back_inserter(output_views_), &Array::view);
  }

  const LoadedModel& model() const { return model_; }
  const std::vector<Array>& outputs() const { return outputs_; }

  Milliseconds run() const {
    const auto started = Clock::now();
    model_.run(input_views_, output_views_);
    return Clock::now() - started;
  }

 private:
  LoadedModel model_;
  std::vector<Array> inputs_;
  std::vector<Array> outputs_;
  std::vector<DLTensor> input_views_;
  std::vector<DLTensor> output_views_;
};

}  // namespace

void run(const Options& options) {
  const Session session(options, false);
  session.run();
  Json written = Json::array();
  for (const Array& output : session.outputs()) {
    const char* name = session.model().outputs()[written.size()].name;
    const Path path = options.output / fmt::format("{}.npy", written.size());
    write_file(path, to_npy(output));
    written.push_back({{"name", name}, {"shape", output.shape}, {"file", path.string()}});
    if (!options.json) {
      print_line(fmt::format("wrote {}: '{}' {}", path.string(), name, bracketed(output.shape)));
    }
  }
  if (options.json) {
    print_json({{"outputs", written}});
  }
}

void bench(const Options& options) {
  const Session session(options, true);
  for (Milliseconds warming(0); warming < Milliseconds(50);) {
    warming += session.run();
  }
  std::vector<Milliseconds> times;
  Milliseconds total(0);
  while (options.runs > 0 ? std::ssize(times) < options.runs
                          : times.size() < 5 || total < Seconds(1)) {
    total += times.emplace_back(session.run());
  }
  const auto [fastest, slowest] = std::ranges::minmax(times);
  if (options.json) {
    print_json({{"median_ms", median(times).count()},
                {"min_ms", fastest.count()},
                {"max_ms", slowest.count()},
                {"runs", times.size()},
                {"threads", session.model().threads()}});
  } else {
    print_line(fmt::format("{} ms (median of {} on {}; {} to {})", time_text(median(times)),
                           counted(std::ssize(times), "run"),
                           counted(session.model().threads(), "thread"), time_text(fastest),
                           time_text(slowest)));
  }
}

}  // namespace tunefarm::cli
