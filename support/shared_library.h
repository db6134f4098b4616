#pragma once

#include <memory>

#include "support/file.h"

namespace tunefarm {

/// A library opened with `dlopen`. Its functions throw Error with the loader's own words.
class SharedLibrary {
 public:
  explicit SharedLibrary(const Path& path);

  /// The function or object called `symbol`, good for as long as this object.
  template <typename Symbol>
  Symbol* find(const char* symbol) const {
    return reinterpret_cast<Symbol*>(address_of(symbol));
  }

 private:
  void* address_of(const char* symbol) const;

  std::unique_ptr<void, int (*)(void*)> handle_;
};

}  // namespace tunefarm
