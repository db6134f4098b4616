#include "compiler/codegen/functions.h"

#include <llvm/IR/Module.h>

#include "compiler/codegen/expressions.h"
#include "runtime/kernel_abi.h"
#include "support/error.h"

namespace tunefarm::codegen {
namespace {

using llvm::Value;

// The kernel's own memories stand among the buffers, under names that no tensor can have.
const std::string kWorkspace = ".workspace";
const std::string kPrepared = ".prepared";
const std::string kThread = ".thread";

/// Emits the statements of one LLVM function.
class FunctionEmitter {
 public:
  FunctionEmitter(llvm::Module& module, const Kernel& kernel, const InstructionSet& instructions)
      : module_(module),
        kernel_(kernel),
        instructions_(instructions),
        builder_(module.getContext()) {}

  /// Defines an abi::Function that runs `body`.
  llvm::Function* define_entry(const std::string& name, const Block& body) {
    llvm::Type* pointer = builder_.getPtrTy();
    begin(name, llvm::FunctionType::get(builder_.getInt32Ty(), {pointer, pointer, pointer, pointer},
                                        false));
    unsigned slot = 0;
    for (const Tensor& buffer : kernel_.buffers) {
      names_.buffers[buffer.name] = load_slot(function_->getArg(0), slot++, pointer);
    }
    names_.buffers[kPrepared] = load_slot(function_->getArg(0), slot, pointer);
    slot = 0;
    for (const Size& size : kernel_.sizes) {
      names_.variables[size.name] = load_slot(function_->getArg(1), slot++, builder_.getInt64Ty());
    }
    names_.ranges = ranges_of(kernel_.sizes);
    names_.buffers[kWorkspace] = function_->getArg(2);
    context_ = function_->getArg(3);
    emit(body);
    builder_.CreateRet(builder_.getInt32(0));
    return function_;
  }

 private:
  void begin(const llvm::Twine& name, llvm::FunctionType* type) {
    function_ = llvm::Function::Create(type, llvm::Function::InternalLinkage, name, module_);
    function_->setDoesNotThrow();
    function_->addFnAttr("no-builtins");
    builder_.SetInsertPoint(new_block("entry"));
  }

  llvm::BasicBlock* new_block(const llvm::Twine& name) {
    return llvm::BasicBlock::Create(module_.getContext(), name, function_);
  }

  /// Pointers and variables both take 8 bytes, so one array of slots holds either.
  Value* slot_address(Value* slots, unsigned slot) {
    return builder_.CreateConstGEP1_32(builder_.getInt64Ty(), slots, slot);
  }

  Value* load_slot(Value* slots, unsigned slot, llvm::Type* type) {
    return builder_.CreateLoad(type, slot_address(slots, slot));
  }

  Value* stack_memory(std::int64_t bytes) {
    Builder at_entry(&function_->getEntryBlock(), function_->getEntryBlock().begin());
    llvm::AllocaInst* memory =
        at_entry.CreateAlloca(llvm::ArrayType::get(builder_.getInt8Ty(), bytes));
    memory->setAlignment(llvm::Align(64));
    return memory;
  }

  Value* value_of(const Expr& expr) {
    return Expressions(builder_, names_, instructions_).emit(expr);
  }

  void emit(const Block& block) {
    for (const Statement& statement : block) {
      std::visit([this](const auto& node) { emit(node); }, statement.node());
    }
  }

  void emit(const Store& store) { Expressions(builder_, names_, instructions_).emit(store); }

  void emit(const Fetch& fetch) { Expressions(builder_, names_, instructions_).emit(fetch); }

  void emit(const If& branch) {
    llvm::BasicBlock* then = new_block("then");
    llvm::BasicBlock* otherwise = new_block("otherwise");
    llvm::BasicBlock* joined = new_block("joined");
    builder_.CreateCondBr(value_of(branch.condition), then, otherwise);
    for (const auto& [start, body] :
         {std::pair(then, &branch.then), std::pair(otherwise, &branch.otherwise)}) {
      builder_.SetInsertPoint(start);
      emit(*body);
      builder_.CreateBr(joined);
    }
    builder_.SetInsertPoint(joined);
  }

  void emit(const Allocate& allocation) {
    const auto within = [&](const std::string& memory) {
      return builder_.CreateConstGEP1_64(builder_.getInt8Ty(), names_.buffers.at(memory),
                                         allocation.offset);
    };
    Value*& pointer = names_.buffers[allocation.buffer.name];
    switch (allocation.scope) {
      case Scope::registers:
      case Scope::stack:
        pointer = stack_memory(allocation.bytes);
        break;
      case Scope::thread:
        pointer = within(kThread);
        break;
      case Scope::workspace:
        pointer = within(kWorkspace);
        break;
      case Scope::prepared:
        pointer = within(kPrepared);
        break;
    }
    emit(allocation.body);
    names_.buffers.erase(allocation.buffer.name);
  }

  void emit_body(const For& loop, Value* step) {
    names_.variables[loop.variable] = step;
    names_.depths[loop.variable] = static_cast<int>(names_.variables.size());
    names_.ranges[loop.variable] = {0, range_of(loop.extent, names_.ranges).high - 1};
    emit(loop.body);
    names_.variables.erase(loop.variable);
  }

  void emit(const For& loop) {
    if (loop.kind == LoopKind::parallel) {
      emit_parallel(loop);
      return;
    }
    ensure(loop.kind == LoopKind::serial, "lowering has unrolled and vectorized");
    Value* extent = value_of(loop.extent);
    llvm::BasicBlock* before = builder_.GetInsertBlock();
    llvm::BasicBlock* head = new_block(loop.variable);
    builder_.CreateBr(head);
    builder_.SetInsertPoint(head);
    llvm::PHINode* step = builder_.CreatePHI(builder_.getInt64Ty(), 2);
    step->addIncoming(builder_.getInt64(0), before);
    emit_body(loop, step);
    Value* next = builder_.CreateAdd(step, builder_.getInt64(1), "", true, true);
    step->addIncoming(next, builder_.GetInsertBlock());
    llvm::BasicBlock* after = new_block("done");
    builder_.CreateCondBr(builder_.CreateICmpNE(next, extent), head, after);
    builder_.SetInsertPoint(after);
  }

  /// Moves the body to an abi::LoopBody, and passes it every name in scope through a closure.
  void emit_parallel(const For& loop) {
    ensure(context_ != nullptr, "parallel loops are not nested");
    llvm::Type* pointer = builder_.getPtrTy();
    llvm::Type* integer = builder_.getInt64Ty();
    FunctionEmitter inner(module_, kernel_, instructions_);
    inner.begin(function_->getName() + ".step",
                llvm::FunctionType::get(builder_.getVoidTy(), {pointer, integer, integer}, false));
    inner.names_ = names_;

    const auto slots = std::ssize(names_.variables) + std::ssize(names_.buffers);
    Value* closure = stack_memory(8 * slots);
    unsigned slot = 0;
    for (auto* captured : {&inner.names_.variables, &inner.names_.buffers}) {
      for (auto& [name, value] : *captured) {
        builder_.CreateStore(value, slot_address(closure, slot));
        value = inner.load_slot(inner.function_->getArg(0), slot++, value->getType());
      }
    }
    inner.define_step(loop);

    auto* parallel_for =
        llvm::FunctionType::get(builder_.getVoidTy(), {pointer, pointer, pointer, integer}, false);
    builder_.CreateCall(parallel_for, load_slot(context_, 0, pointer),
                        {context_, inner.function_, closure, value_of(loop.extent)});
  }

  void define_step(const For& loop) {
    Value* own_offset = builder_.CreateAdd(
        builder_.CreateMul(function_->getArg(2), builder_.getInt64(kernel_.thread_bytes)),
        builder_.getInt64(kernel_.workspace_bytes));
    names_.buffers[kThread] =
        builder_.CreateGEP(builder_.getInt8Ty(), names_.buffers.at(kWorkspace), own_offset);
    emit_body(loop, function_->getArg(1));
    builder_.CreateRetVoid();
  }

  llvm::Module& module_;
  const Kernel& kernel_;
  const InstructionSet& instructions_;
  Builder builder_;
  llvm::Function* function_ = nullptr;
  Value* context_ = nullptr;
  Names names_;
};

}  // namespace

void define_kernel(llvm::Module& module, const Kernel& kernel, const InstructionSet& instructions,
                   const std::string& symbol) {
  Builder builder(module.getContext());
  llvm::Constant* fields = llvm::ConstantStruct::getAnon({
      builder.getInt64(abi::kVersion),
      builder.getInt64(kernel.prepared_bytes),
      builder.getInt64(kernel.workspace_bytes),
      builder.getInt64(kernel.thread_bytes),
      FunctionEmitter(module, kernel, instructions)
          .define_entry(symbol + ".prepare", kernel.prepare),
      FunctionEmitter(module, kernel, instructions).define_entry(symbol + ".run", kernel.run),
  });
  auto* global =
      llvm::cast<llvm::GlobalVariable>(module.getOrInsertGlobal(symbol, fields->getType()));
  global->setInitializer(fields);
  global->setConstant(true);
}

}  // namespace tunefarm::codegen
