#pragma once

#include <llvm/IR/IRBuilder.h>

#include "compiler/ir/expr.h"

/// The IR's operations as LLVM instructions. Each works on scalars and on vectors.
namespace tunefarm::codegen {

using Builder = llvm::IRBuilder<>;

/// An integer of the same type and lanes as `like`.
inline llvm::Value* number(llvm::Value* like, std::int64_t value) {
  return llvm::ConstantInt::getSigned(like->getType(), value);
}

/// The type of a value. A boolean is one bit here, and one byte in memory. A half is its bits.
llvm::Type* value_type(Builder& builder, Type type, int lanes);

llvm::Value* emit_binary(Builder& builder, Op op, Type operands, llvm::Value* a, llvm::Value* b);
llvm::Value* emit_cast(Builder& builder, llvm::Value* x, Type from, Type to);
llvm::Value* emit_multiply_add(Builder& builder, llvm::Value* a, llvm::Value* b, llvm::Value* c);

}  // namespace tunefarm::codegen
