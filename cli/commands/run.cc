// The commands that use a compiled model: run and bench.

#include <cstdlib>

#include "cli/commands/commands.h"
#include "cli/parsing/shared_flags.h"
#include "cli/printing/json.h"
#include "engine/running/npy.h"
#include "engine/running/profile.h"
#include "engine/site/gpus.h"
#include "support/process.h"

namespace tunefarm::cli {
namespace {

/// Makes the models that this process loads from now on run on the emulator.
void use_emulator() {
  const Path folder = own_program().parent_path();
  const Path installed = folder.parent_path() / "lib/tunefarm/libtunefarm-emulator.so";
  const Path library = exists(installed) ? installed : folder / installed.filename();
  if (!exists(library)) {
    throw Error("{} is missing: it is built only where CMake finds the CUDA Toolkit's cuda.h",
                library.string());
  }
  ::setenv(runtime::cuda::kDriverVariable, library.c_str(), 1);
  ::unsetenv("CUDA_VISIBLE_DEVICES");  // It is about the real ones.
}

struct LibraryCommand : Subcommand {
  Path path;
  std::vector<std::string> input_flags;
  LoadSettings loading;

  void declare_library(Flags flags, const std::string& input_help) {
    flags.option("MODEL", path, "", "A library from 'tunefarm compile' or 'tunefarm tune -o'")
        ->required();
    flags.option("--input", input_flags, "NAME=FILE.npy", input_help)->allow_extra_args();
    flags.count("--threads", loading.threads, 1024,
                "Threads to run on (default: those it was compiled for)");
  }

  Executable load() const try {
    return Executable::load(path, loading);
  } catch (const NoGpuError& error) {
    const bool is_emulated = engine::is_emulator(engine::local_gpu_name());
    throw Error("{}{}", error.what(),
                is_emulated ? "" : "\n  'tunefarm run --emulate' needs no GPU");
  }

  /// Both a name and a path may hold '='.
  std::map<std::string, Array> read_inputs(const Executable& executable) const {
    std::map<std::string, Array> arrays;
    for (const std::string& flag : input_flags) {
      std::optional<std::string> name;
      for (const TensorInfo& input : executable.inputs()) {
        name = flag.starts_with(input.name + "=") ? std::max(name, {input.name}) : name;
      }
      if (!name) {
        throw InputError("--input {}: give NAME=FILE.npy, where the model's inputs are: {}",
                         printable(flag), join(executable.inputs(), ", ", [](const auto& input) {
                           return "'" + printable(input.name) + "'";
                         }));
      }
      if (arrays.contains(*name)) {
        throw InputError("--input gives '{}' twice", printable(*name));
      }
      arrays.emplace(*name, engine::read_npy(flag.substr(name->size() + 1)));
    }
    return arrays;
  }
};

struct RunCommand : LibraryCommand {
  Path folder;
  bool emulates = false;

  void declare(Flags flags) {
    declare_library(flags, "One for each input");
    flags.output(folder, "DIR", "Where to write 0.npy, 1.npy and so on")->required();
    flags->add_flag("--emulate", emulates,
                    "Run a CUDA library on the emulator, which checks every access");
  }

  void run() const {
    if (emulates) {
      use_emulator();
    }
    const Executable executable = load();
    std::map<std::string, Array> given = read_inputs(executable);
    std::vector<DLTensor> inputs;
    for (const TensorInfo& input : executable.inputs()) {
      if (!given.contains(input.name)) {
        throw InputError("the model's input '{0}' is missing; add --input {0}=FILE.npy",
                         printable(input.name));
      }
      inputs.push_back(given.at(input.name).view());
    }
    if (emulates && executable.gpu().empty()) {
      throw InputError("--emulate is for CUDA libraries, and {} was compiled for a CPU",
                       path.string());
    }
    Json written = Json::array();
    for (const Array& output : executable.run(inputs)) {
      const std::string& name = executable.outputs()[written.size()].name;
      const Path file = folder / fmt::format("{}.npy", written.size());
      write_file(file, engine::to_npy(output));
      written.push_back({{"name", name}, {"shape", output.shape}, {"file", file.string()}});
      if (!json) {
        print_line(fmt::format("wrote {}: '{}' {}", file.string(), name, bracketed(output.shape)));
      }
    }
    if (json) {
      print_json({{"outputs", written}});
    }
  }
};

const char* bound_of(const engine::TaskProfile& task) {
  return task.is_compute_bound ? "compute" : "memory";
}

Json profile_json(const std::vector<engine::TaskProfile>& tasks) {
  Json all = Json::array();
  for (const engine::TaskProfile& task : tasks) {
    all.push_back({{"key", task.key},
                   {"summary", task.summary},
                   {"uses", task.uses},
                   {"ms", task.time.count()},
                   {"total_ms", task.total_time().count()},
                   {"flops", task.flops},
                   {"bytes", task.bytes},
                   {"bound", bound_of(task)},
                   {"roofline_share", task.roofline_share}});
  }
  return all;
}

void print_profile(const std::vector<engine::TaskProfile>& tasks) {
  Milliseconds total(0);
  for (const engine::TaskProfile& task : tasks) {
    total += task.total_time();
  }
  Table table({"key", "uses", "share", "ms", "GFLOP/s", "of roofline", "task"}, 1);
  for (const engine::TaskProfile& task : tasks) {
    table.add({short_key(task.key), std::to_string(task.uses),
               fmt::format("{:.1f}%", 100 * (task.total_time() / total)), time_text(task.time),
               fmt::format("{:.1f}", task.flops / task.time.count() / 1e6),
               fmt::format("{:.0f}% {:7}", 100 * task.roofline_share, bound_of(task)),
               task.summary});
  }
  table.print();
  print_line(fmt::format("the tasks add up to {} ms", time_text(total)));
}

struct BenchCommand : LibraryCommand {
  std::map<std::string, std::string> dims;
  std::int64_t runs = 0;
  bool profiles = false;

  void declare(Flags flags) {
    declare_library(flags, "Inputs not given are seeded");
    declare_dims(flags, dims,
                 "A size for seeded inputs (default: the largest that it was tuned for)");
    flags->add_flag("--profile", profiles,
                    "Also time each task, against what the machine can do at best");
    flags.count("--runs", runs, 100'000'000, "How many runs to time (default: a second's worth)");
  }

  void run() const {
    const Executable executable = load();
    const engine::Session session(executable, read_inputs(executable), dims);
    const std::string gpu = executable.gpu();
    if (engine::is_emulator(gpu)) {
      throw InputError("the model is on the {}, whose times would say nothing about a GPU", gpu);
    }
    const std::vector<Milliseconds> times = session.time(runs);
    const auto [fastest, slowest] = std::ranges::minmax(times);
    const auto tasks = profiles ? profile(session, std::min<std::int64_t>(std::ssize(times), 1000))
                                : std::vector<engine::TaskProfile>();
    if (profiles && !json) {
      print_profile(tasks);
    }
    const std::string sizes = join(session.sizes(), "", [](const auto& size) {
      return fmt::format(", {}={}", size.first, size.second);
    });
    print_result(json,
                 {{"median_ms", median(times).count()},
                  {"min_ms", fastest.count()},
                  {"max_ms", slowest.count()},
                  {"runs", times.size()},
                  {"threads", executable.threads()},
                  {"gpu", gpu.empty() ? Json() : Json(gpu)},
                  {"sizes", session.sizes()},
                  {"tasks", profiles ? profile_json(tasks) : Json()}},
                 fmt::format("{} ms (median of {} on {}{}; {} to {})", time_text(median(times)),
                             counted(std::ssize(times), "run"),
                             gpu.empty() ? counted(executable.threads(), "thread")
                                         : gpu + ", with the copies to and from it",
                             sizes, time_text(fastest), time_text(slowest)));
  }
};

}  // namespace

void add_run_commands(CommandLine& line) {
  line.add<RunCommand>("run", "Run a compiled model on .npy files");
  line.add<BenchCommand>("bench", "Time a compiled model");
}

}  // namespace tunefarm::cli
