#include "support/shared_library.h"

#include <dlfcn.h>

#include "support/error.h"

namespace tunefarm {

SharedLibrary::SharedLibrary(const Path& path)
    : handle_(::dlopen(std::filesystem::absolute(path).c_str(), RTLD_NOW | RTLD_LOCAL), ::dlclose) {
  if (!handle_) {
    throw Error("{}", ::dlerror());
  }
}

void* SharedLibrary::address_of(const char* symbol) const {
  void* address = ::dlsym(handle_.get(), symbol);
  if (address == nullptr) {
    throw Error("it has no symbol {}", symbol);
  }
  return address;
}

}  // namespace tunefarm
