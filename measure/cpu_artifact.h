#pragma once

#include <string>

#include "runtime/kernel_abi.h"
#include "support/error.h"
#include "support/file.h"
#include "support/shared_library.h"

namespace tunefarm::measure {

/// A builder's shared object, loaded from memory.
struct CpuArtifact {
  explicit CpuArtifact(const std::string& bytes)
      : file(memory_file(bytes)),
        library(file.path()),
        code(library.find<const abi::Kernel>(abi::kArtifactSymbol)) {
    if (code->version != abi::kVersion) {
      throw Error("the artifact has ABI version {}, not {}", code->version, abi::kVersion);
    }
  }

  Descriptor file;  ///< Stays open, since the loader knows libraries by their path.
  SharedLibrary library;
  const abi::Kernel* code;
};

}  // namespace tunefarm::measure
