#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cmath>
#include <cstring>

#include "compiler/foreign/artifacts.h"
#include "measure/guests/stand.h"
#include "measure/machine.h"
#include "support/shared_library.h"

namespace tunefarm::measure {
namespace {

void set_openmp_threads(int threads) {
  if (void* set = ::dlsym(RTLD_DEFAULT, "omp_set_num_threads")) {
    reinterpret_cast<void (*)(int)>(set)(threads);
  }
}

/// Each argument is aligned for any vector. Poison fills the rest of its last line, and then comes
/// a guard page.
class CpuStand : public Stand {
 public:
  CpuStand(const foreign::Kernel& kernel, int threads) : kernel_(kernel), threads_(threads) {
    for (const foreign::Argument& argument : kernel.arguments) {
      const Buffer& buffer = buffers_.emplace_back(round_up(argument.bytes(), 64));
      std::fill(buffer.data() + argument.bytes(), buffer.data() + buffer.size(), kPoison);
      addresses_.push_back(buffer.data());
    }
  }

  Timer load(const std::string& artifact) override {
    struct Loaded {
      Descriptor file;  // The loader knows libraries by their path.
      SharedLibrary library{file.path()};
    };
    const auto loaded = std::make_shared<Loaded>(memory_file(artifact));
    auto* entry = loaded->library.find<foreign::GuestEntry>(foreign::kGuestEntry);
    return [this, loaded, entry] {
      set_openmp_threads(threads_);
      const auto started = Clock::now();
      const Milliseconds own(entry(addresses_.data()));
      return std::isfinite(own.count()) && own.count() > 0 ? own
                                                           : Milliseconds(Clock::now() - started);
    };
  }

  void set(std::size_t argument, std::string_view bytes) override {
    std::memcpy(addresses_[argument], bytes.data(), bytes.size());
  }

  std::string_view get(std::size_t argument) override {
    const Buffer& buffer = buffers_[argument];
    const std::int64_t bytes = kernel_.arguments[argument].bytes();
    if (std::count(buffer.data() + bytes, buffer.data() + buffer.size(), kPoison) !=
        buffer.size() - bytes) {
      throw WrongOutput("the kernel wrote past the end of argument {}", argument);
    }
    return {reinterpret_cast<const char*>(buffer.data()), static_cast<std::size_t>(bytes)};
  }

 private:
  static constexpr std::byte kPoison{0xff};

  const foreign::Kernel& kernel_;
  int threads_;
  std::vector<Buffer> buffers_;
  std::vector<void*> addresses_;
};

}  // namespace

std::unique_ptr<Stand> cpu_stand(const foreign::Kernel& kernel, int threads) {
  return std::make_unique<CpuStand>(kernel, threads);
}

void load_openmp() {
  ::setenv("KMP_AFFINITY", "disabled", 1);
  ::setenv("KMP_BLOCKTIME", "2",
           1);  // Milliseconds that its threads spin, while others want the cores.
  if (::dlopen("libomp.so.5", RTLD_NOW | RTLD_GLOBAL) != nullptr) {
    reinterpret_cast<int (*)()>(::dlsym(RTLD_DEFAULT, "omp_get_max_threads"))();
    // It would remove this at its exit, and a child is killed.
    ::shm_unlink(fmt::format("/__KMP_REGISTERED_LIB_{}_{}", ::getpid(), ::getuid()).c_str());
  }
}

}  // namespace tunefarm::measure
