#include "compiler/foreign/artifacts.h"
#include "measure/fenced_memory.h"
#include "measure/guests/stand.h"
#include "runtime/cuda/module.h"
#include "runtime/encoding.h"

namespace tunefarm::measure {
namespace {

class GpuStand : public Stand {
 public:
  GpuStand(const foreign::Kernel& kernel, int ordinal)
      : kernel_(kernel), context_(cuda::device(ordinal)), slots_(kernel.arguments.size()) {
    for (std::size_t i = 0; i < slots_.size(); ++i) {
      const foreign::Argument& argument = kernel.arguments[i];
      Slot& slot = slots_[i];
      slot.bytes.resize(argument.bytes());
      if (!argument.by_value && argument.symbol.empty()) {
        slot.address = slot.memory.emplace(context_, argument.bytes(), stream_.get()).address();
      }
      if (argument.symbol.empty()) {
        parameters_.push_back(slot.memory ? static_cast<void*>(&slot.address) : slot.bytes.data());
      }
    }
  }

  Timer load(const std::string& artifact) override {
    const auto launch = runtime::decode<foreign::GuestLaunch>(artifact);
    const auto module =
        std::make_shared<cuda::Owned>(cuda::load_module(context_, launch.cubin, launch.ptx));
    fill_symbols(module->get());
    const cuda::KernelCall call{cuda::function_in(module->get(), launch.entry, launch.shared_bytes),
                                launch.grid, launch.block, launch.shared_bytes, parameters_.data()};
    return [this, module, call] {
      return Milliseconds(
          timer_.time(stream_.get(), [&] { cuda::on_stream(stream_.get())(call); }));
    };
  }

  void set(std::size_t argument, std::string_view bytes) override {
    if (Slot& slot = slots_[argument]; slot.memory) {
      cuda::upload(slot.address, bytes.data(), std::ssize(bytes), stream_.get());
    } else {
      std::ranges::copy(bytes, slot.bytes.begin());
    }
  }

  std::string_view get(std::size_t argument) override {
    Slot& slot = slots_[argument];
    if (slot.memory) {
      cuda::download(slot.bytes.data(), slot.address, std::ssize(slot.bytes), stream_.get());
      slot.memory->check_fences(fmt::format("argument {}", argument), stream_.get());
    }
    return slot.bytes;
  }

 private:
  struct Slot {
    std::string bytes;  ///< On the host.
    std::optional<FencedMemory> memory;
    cuda::Address address = 0;
  };

  void fill_symbols(cuda::Handle module) const {
    for (std::size_t i = 0; i < slots_.size(); ++i) {
      const std::string& symbol = kernel_.arguments[i].symbol;
      if (symbol.empty()) {
        continue;
      }
      cuda::Address address = 0;
      std::size_t room = 0;
      if (cuda::api().cuModuleGetGlobal_v2(&address, &room, module, symbol.c_str()) != 0 ||
          room < slots_[i].bytes.size()) {
        throw InputError("the kernel has no variable {} with room for {} bytes", symbol,
                         slots_[i].bytes.size());
      }
      cuda::upload(address, slots_[i].bytes.data(), std::ssize(slots_[i].bytes), stream_.get());
    }
  }

  const foreign::Kernel& kernel_;
  cuda::Context context_;
  cuda::Context::Scope current_{context_};
  cuda::Owned stream_ = cuda::make_stream(context_, cuda::kNonBlockingStream);
  cuda::Timer timer_{context_};
  std::vector<Slot> slots_;
  std::vector<void*> parameters_;
};

}  // namespace

std::unique_ptr<Stand> gpu_stand(const foreign::Kernel& kernel, int ordinal) {
  return std::make_unique<GpuStand>(kernel, ordinal);
}

}  // namespace tunefarm::measure
