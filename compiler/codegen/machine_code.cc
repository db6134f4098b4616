#include <llvm-c/Transforms/PassBuilder.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/Verifier.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Pass.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/Target/TargetMachine.h>

#include <memory>

#include "compiler/codegen/codegen.h"
#include "compiler/codegen/functions.h"
#include "support/error.h"

namespace tunefarm {
namespace {

constexpr const char* kTriple = "x86_64-unknown-linux-gnu";

/// Vectors, unrolling and address arithmetic come out of lowering as they should be. All that is
/// left is to put accumulators in registers, and to share and hoist what repeats.
constexpr const char* kPasses = "function(sroa,early-cse,simplifycfg,loop-mssa(licm),early-cse)";

const llvm::Target& x86() {
  static const llvm::Target* const target = [] {
    LLVMInitializeX86TargetInfo();
    LLVMInitializeX86Target();
    LLVMInitializeX86TargetMC();
    LLVMInitializeX86AsmPrinter();
    LLVMInitializeX86AsmParser();
    std::string ignored;
    return llvm::TargetRegistry::lookupTarget(kTriple, ignored);
  }();
  ensure(target != nullptr, "LLVM has the x86 target");
  return *target;
}

/// The back end's passes without loop strength reduction, which takes two fifths of the time to
/// save a shift or two in each unrolled tile. Its own switch is a global that the linker resets.
class BackEndPasses : public llvm::legacy::PassManager {
 public:
  void add(llvm::Pass* pass) override {
    std::unique_ptr<llvm::Pass> owned(pass);
    if (owned->getPassName() != "Loop Strength Reduction") {
      PassManager::add(owned.release());
    }
  }
};

/// A module and the machine that it is for.
class Unit {
 public:
  explicit Unit(std::string_view cpu)
      : machine_(x86().createTargetMachine(kTriple, cpu, "", {}, llvm::Reloc::PIC_)),
        module_("tunefarm", context_) {
    module_.setTargetTriple(kTriple);
    module_.setDataLayout(machine_->createDataLayout());
  }

  Unit(const Kernel& kernel, const InstructionSet& instructions, const std::string& symbol)
      : Unit(instructions.name) {
    codegen::define_kernel(module_, kernel, instructions, symbol);
    const std::string bits = std::to_string(8 * instructions.vector_bytes);
    for (llvm::Function& function : module_) {
      if (!function.isDeclaration()) {  // Left alone, LLVM splits 512-bit vectors in two.
        function.addFnAttr("prefer-vector-width", bits);
        function.addFnAttr("min-legal-vector-width", bits);
      }
    }
    std::string complaints;
    llvm::raw_string_ostream stream(complaints);
    const bool broken = llvm::verifyModule(module_, &stream);
    ensure(!broken, "the generated LLVM IR is valid\n" + complaints);
    optimize();
  }

  llvm::Module& module() { return module_; }

  std::string emit(llvm::CodeGenFileType type) {
    llvm::SmallString<0> bytes;
    llvm::raw_svector_ostream stream(bytes);
    BackEndPasses passes;
    ensure(!machine_->addPassesToEmitFile(passes, stream, nullptr, type), "LLVM emits x86 code");
    passes.run(module_);
    return std::string(bytes);
  }

 private:
  // The C interface to the pass builder spares the build its very heavy C++ header.
  void optimize() {
    const std::unique_ptr<LLVMOpaquePassBuilderOptions, decltype(&LLVMDisposePassBuilderOptions)>
        options(LLVMCreatePassBuilderOptions(), LLVMDisposePassBuilderOptions);
    auto* machine = reinterpret_cast<LLVMTargetMachineRef>(machine_.get());
    ensure(LLVMRunPasses(llvm::wrap(&module_), kPasses, machine, options.get()) == nullptr,
           "LLVM knows our passes");
  }

  std::unique_ptr<llvm::TargetMachine> machine_;
  llvm::LLVMContext context_;
  llvm::Module module_;
};

}  // namespace

std::string compile_kernel(const Kernel& kernel, const InstructionSet& instructions,
                           const std::string& symbol) {
  return Unit(kernel, instructions, symbol).emit(llvm::CodeGenFileType::ObjectFile);
}

Listings list_kernel(const Kernel& kernel, const InstructionSet& instructions,
                     const std::string& symbol) {
  Unit unit(kernel, instructions, symbol);
  Listings listings;
  llvm::raw_string_ostream stream(listings.llvm_ir);
  unit.module().print(stream, nullptr);
  listings.assembly = unit.emit(llvm::CodeGenFileType::AssemblyFile);
  return listings;
}

std::string assemble(const std::string& source) {
  Unit unit("x86-64");
  unit.module().setModuleInlineAsm(source);
  return unit.emit(llvm::CodeGenFileType::ObjectFile);
}

}  // namespace tunefarm
