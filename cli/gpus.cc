#include "cli/gpus.h"

#include <cstdlib>

#include "cli/commands.h"
#include "cli/json.h"
#include "support/error.h"
#include "support/process.h"
#include "support/text.h"

namespace tunefarm::cli {

namespace cuda = runtime::cuda;

std::vector<cuda::Device> local_gpus(const std::string& name) try {
  const std::vector<cuda::Device> all = cuda::devices();
  std::vector<cuda::Device> found = all;
  std::erase_if(found, [&](const cuda::Device& gpu) { return !name.empty() && gpu.name != name; });
  if (found.empty()) {
    throw InputError("there is no device '{}'; this machine's GPUs are: {}", printable(name),
                     join(all, ", ", std::mem_fn(&cuda::Device::name)));
  }
  return found;
} catch (const cuda::NoGpu& error) {
  throw InputError(
      "{}\n  without a GPU, 'tunefarm compile --target cuda:sm_80' makes an untuned library, and "
      "'tunefarm tune --farm' uses a farm's",
      error.what());
}

std::vector<int> gpus_for(const Gpu& gpu, const std::string& name) {
  const std::vector<cuda::Device> all = local_gpus(name);
  std::vector<int> chosen;
  std::string model;
  for (const cuda::Device& device : all) {
    if (gpu.runs_on(device.level, device.shared_bytes) && (model.empty() || device.name == model)) {
      model = device.name;
      chosen.push_back(device.ordinal);
    }
  }
  if (chosen.empty()) {
    throw InputError(
        "this machine's GPU ({}, sm_{}) cannot time code for {}\n"
        "  use --target cuda, or 'tunefarm compile' for an untuned library",
        all[0].name, all[0].level, gpu.name());
  }
  return chosen;
}

Gpu architecture_of(const cuda::Device& device) {
  return gpu_for(device.name, device.level, device.shared_bytes);
}

std::string local_gpu_name() try {
  return cuda::device(0).name;
} catch (const std::runtime_error&) {
  return "";
}

bool is_emulator(const std::string& device) {
  return device.starts_with(cuda::kEmulatorName);
}

void use_emulator() {
  const Path folder = own_program().parent_path();
  const Path installed = folder.parent_path() / "lib/tunefarm/libtunefarm-emulator.so";
  const Path library =
      std::filesystem::exists(installed) ? installed : folder / installed.filename();
  if (!std::filesystem::exists(library)) {
    throw Error("{} is missing: it is built only where CMake finds the CUDA Toolkit's cuda.h",
                library.string());
  }
  ::setenv(cuda::kDriverVariable, library.c_str(), 1);
  ::unsetenv("CUDA_VISIBLE_DEVICES");  // It is about the real ones.
}

void gpus(const Options& options) {
  Json listed = Json::array();
  Table table({"gpu", "target", "driver", "name"}, 3);
  for (const cuda::Device& device : local_gpus("")) {
    const bool is_too_old = device.level < all_gpus().front().level;
    const std::string target = is_too_old ? "too old" : architecture_of(device).name();
    listed.push_back({{"gpu", device.ordinal},
                      {"name", device.name},
                      {"target", is_too_old ? Json() : Json(target)},
                      {"driver", device.driver},
                      {"emulated", device.is_emulated()}});
    table.add({std::to_string(device.ordinal), target, device.driver, device.name});
  }
  if (options.json) {
    print_json({{"gpus", listed}});
  } else {
    table.print();
  }
}

}  // namespace tunefarm::cli
