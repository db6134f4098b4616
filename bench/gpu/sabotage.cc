// Stands in front of libcuda.so.1, through TUNEFARM_CUDA_DRIVER, and adds faults to order.
//
// If SABOTAGE names a folder, then each kernel that is loaded, other than the first one that any
// process loaded, takes one file out of it. That file's PTX goes at the start of its last entry.

#include <cuda.h>
#include <dlfcn.h>

#include <cstdlib>
#include <set>
#include <string>

#include "support/file.h"

namespace tunefarm {
namespace {

std::string sabotaged(std::string ptx, const Path& folder) {
  const Path spared = folder.string() + ".spared";
  if (!std::filesystem::exists(spared)) {
    write_file(spared, ptx);
  }
  const std::set<Path> faults(std::filesystem::directory_iterator(folder), {});
  if (!faults.empty() && ptx != read_if_present(spared)) {
    const std::size_t entry = ptx.rfind(".entry ") + std::string_view(".entry ").size();
    ptx.insert(ptx.find('{', entry) + 1, ".reg .b64 %first; ld.param.u64 %first, [" +
                                             ptx.substr(entry, ptx.find('(', entry) - entry) +
                                             "_param_0];" + read_if_present(*faults.begin()));
    std::filesystem::remove(*faults.begin());
  }
  return ptx;
}

}  // namespace
}  // namespace tunefarm

CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  auto* load =
      reinterpret_cast<decltype(&cuModuleLoadData)>(::dlsym(RTLD_NEXT, "cuModuleLoadData"));
  const char* folder = std::getenv("SABOTAGE");
  const auto* text = static_cast<const char*>(image);
  return folder == nullptr || *text == '\177'
             ? load(module, image)
             : load(module, tunefarm::sabotaged(text, folder).c_str());
}
