#pragma once

#include <string>
#include <vector>

#include "compiler/ir/loops.h"
#include "compiler/ir/target.h"

/// Lowered kernels to machine code or PTX. No LLVM type appears in this header.
namespace tunefarm {

/// An ELF object file that defines `symbol` as the kernel's abi::Kernel. Thread-safe.
std::string compile_kernel(const Kernel& kernel, const InstructionSet& instructions,
                           const std::string& symbol);

/// What `compile_kernel` makes, for people to read.
struct Listings {
  std::string llvm_ir;
  std::string assembly;
};
Listings list_kernel(const Kernel& kernel, const InstructionSet& instructions,
                     const std::string& symbol);

/// One launch. Its parameters are a pointer for each of `slots`, the kernel's sizes, and its
/// `maps`.
struct PtxEntry {
  struct Map : TensorMap {
    std::size_t slot = 0;
    Expr offset = 0;  ///< Of its buffer in that slot, in bytes.
  };

  std::string name;
  std::vector<std::size_t> slots;  ///< Among the kernel's buffers, its prepared data and workspace.
  Expr blocks;
  BlockNeeds needs;
  std::vector<Map> maps = {};
};

struct Ptx {
  std::string text = {};
  std::vector<PtxEntry> prepare;
  std::vector<PtxEntry> run;
};

/// These take a kernel that was lowered for `gpu`. Thread-safe.
Ptx compile_kernel(const Kernel& kernel, const Gpu& gpu);
Listings list_kernel(const Kernel& kernel, const Gpu& gpu);

/// An ELF object file from assembler text.
std::string assemble(const std::string& source, Architecture architecture);

/// Where a library finds what its objects lack.
enum class Imports : std::uint8_t {
  none,
  any_glibc,  ///< In the C and C++ libraries, as glibc 2.28 has them.
  own_glibc,  ///< In this process's C and C++ libraries, or whatever else the loader has.
  named,      ///< In the libraries that are among the objects, which may be only names.
};

struct LinkOptions {
  std::string exports;  ///< The symbols to export, in the syntax of a version script.
  Imports imports = Imports::none;
  std::string alias_of = {};  ///< If set, `exports` is one new name for this symbol.
  bool stays_loaded = false;  ///< Even after `dlclose`.
};

/// A shared library from object files. It touches no file and needs no development package.
std::string link_library(std::vector<std::string> objects, const LinkOptions& options);

}  // namespace tunefarm
