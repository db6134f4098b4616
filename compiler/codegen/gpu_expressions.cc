// The members of Expressions that only a GPU needs.

#include <llvm/IR/IntrinsicsNVPTX.h>

#include "compiler/codegen/expressions.h"

namespace tunefarm::codegen {

using llvm::Value;
namespace intrinsic = llvm::Intrinsic;

bool Expressions::is_small_index(const Expr& expr) const {
  if (!dialect_.gpu || expr.type() != Type::int64 || expr.lanes() > 1) {
    return false;
  }
  const Range range = range_of(expr, names_.ranges);
  return range.low >= lowest(Type::int32) && range.high <= highest(Type::int32);
}

Value* Expressions::emit_low_half(const Expr& expr) {
  const Op op = expr.op();
  const bool wraps = op == Op::add || op == Op::sub || op == Op::mul;
  const bool compares = op == Op::div || op == Op::mod || op == Op::min || op == Op::max;
  if (!wraps && !(compares && is_small_index(expr[0]) && is_small_index(expr[1]))) {
    return builder_.CreateTrunc(emit_node(expr), builder_.getInt32Ty());
  }
  Value* a = emit_low_half(expr[0]);
  return emit_operation(expr, Type::int32, a, emit_low_half(expr[1]));
}

Value* Expressions::emit_exchange(const Expr& expr) {
  const auto shuffle = [&](Value* word) {
    constexpr std::uint32_t kAllLanes = 0xffffffff;
    return builder_.CreateIntrinsic(
        intrinsic::nvvm_shfl_sync_bfly_i32, {},
        {builder_.getInt32(kAllLanes), builder_.CreateZExtOrTrunc(word, builder_.getInt32Ty()),
         builder_.getInt32(expr[1].integer()), builder_.getInt32(Gpu::kWarp - 1)});
  };
  Value* value = emit(expr[0]);
  llvm::Type* integer = builder_.getIntNTy(8 * bytes_of(expr.type()));
  Value* bits = builder_.CreateBitCast(value, integer);
  Value* theirs = builder_.CreateZExtOrTrunc(shuffle(bits), integer);
  if (bytes_of(expr.type()) == 8) {
    Value* high = builder_.CreateZExt(shuffle(builder_.CreateLShr(bits, 32)), integer);
    theirs = builder_.CreateOr(theirs, builder_.CreateShl(high, 32));
  }
  return builder_.CreateBitCast(theirs, value->getType());
}

void Expressions::emit_asynchronous(const Store& store) {
  const bool conditional = store.value.op() == Op::select;
  const Expr& source = conditional ? store.value[1] : store.value;
  const std::int64_t bytes = source.lanes() * bytes_of(source.type());
  std::vector<Value*> arguments{address(store.buffer, source.type(), store.indices[0]),
                                address(source.name(), source.type(), source[0])};
  if (conditional) {  // It reads no bytes then, and fills in zeros. The address stays valid anyway.
    Value* reads = emit(store.value[0]);
    arguments[1] = builder_.CreateSelect(reads, arguments[1], names_.buffers.at(source.name()));
    arguments.push_back(
        builder_.CreateSelect(reads, builder_.getInt32(bytes), builder_.getInt32(0)));
  }
  // Only whole vectors can pass the first-level cache by.
  static const std::map<std::int64_t, std::pair<intrinsic::ID, intrinsic::ID>> kCopies{
      {4,
       {intrinsic::nvvm_cp_async_ca_shared_global_4,
        intrinsic::nvvm_cp_async_ca_shared_global_4_s}},
      {8,
       {intrinsic::nvvm_cp_async_ca_shared_global_8,
        intrinsic::nvvm_cp_async_ca_shared_global_8_s}},
      {16,
       {intrinsic::nvvm_cp_async_cg_shared_global_16,
        intrinsic::nvvm_cp_async_cg_shared_global_16_s}}};
  const auto [plain, sized] = kCopies.at(bytes);
  builder_.CreateIntrinsic(conditional ? sized : plain, {}, arguments);
}

}  // namespace tunefarm::codegen
