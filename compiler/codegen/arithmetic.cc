#include "compiler/codegen/arithmetic.h"

#include <numbers>

#include "support/error.h"

namespace tunefarm::codegen {
namespace {

using llvm::Value;

Value* number(Value* like, std::int64_t value) {
  return llvm::ConstantInt::getSigned(like->getType(), value);
}

Value* real(Value* like, double value) {
  return llvm::ConstantFP::get(like->getType(), value);
}

/// Division that rounds down and never traps: see floor_div.
Value* floor_divide(Builder& builder, Value* a, Value* b) {
  Value* zero = number(a, 0);
  Value* would_trap = builder.CreateICmpULE(builder.CreateAdd(b, number(b, 1)), number(b, 1));
  Value* divisor = builder.CreateSelect(would_trap, number(b, 1), b);
  Value* quotient = builder.CreateSDiv(a, divisor);
  Value* inexact = builder.CreateICmpNE(builder.CreateMul(quotient, divisor), a);
  Value* negative = builder.CreateICmpSLT(builder.CreateXor(a, divisor), zero);
  Value* rounded_up = builder.CreateZExt(builder.CreateAnd(inexact, negative), a->getType());
  return builder.CreateSelect(would_trap, builder.CreateMul(a, b),
                              builder.CreateSub(quotient, rounded_up));
}

Value* integer_binary(Builder& builder, Op op, Value* a, Value* b) {
  switch (op) {
    case Op::add:
      return builder.CreateAdd(a, b);
    case Op::sub:
      return builder.CreateSub(a, b);
    case Op::mul:
      return builder.CreateMul(a, b);
    case Op::div:
      return floor_divide(builder, a, b);
    case Op::mod:
      return builder.CreateSelect(
          builder.CreateICmpEQ(b, number(b, 0)), number(b, 0),
          builder.CreateSub(a, builder.CreateMul(floor_divide(builder, a, b), b)));
    case Op::min:
      return builder.CreateBinaryIntrinsic(llvm::Intrinsic::smin, a, b);
    case Op::max:
      return builder.CreateBinaryIntrinsic(llvm::Intrinsic::smax, a, b);
    case Op::less:
      return builder.CreateICmpSLT(a, b);
    case Op::less_equal:
      return builder.CreateICmpSLE(a, b);
    case Op::equal:
      return builder.CreateICmpEQ(a, b);
    case Op::logical_and:
      return builder.CreateAnd(a, b);
    case Op::logical_or:
      return builder.CreateOr(a, b);
    default:
      throw InternalError("the code generator lacks an operation on integers");
  }
}

/// The first select is one x86 instruction and keeps a NaN in `a`. The second folds away when `b`
/// is a constant, as it is in an activation.
Value* real_extreme(Builder& builder, Op op, Value* a, Value* b) {
  Value* second_wins = op == Op::min ? builder.CreateFCmpOLT(b, a) : builder.CreateFCmpOGT(b, a);
  return builder.CreateSelect(builder.CreateFCmpUNO(b, b), b,
                              builder.CreateSelect(second_wins, b, a));
}

Value* real_binary(Builder& builder, Op op, Value* a, Value* b) {
  switch (op) {
    case Op::add:
      return builder.CreateFAdd(a, b);
    case Op::sub:
      return builder.CreateFSub(a, b);
    case Op::mul:
      return builder.CreateFMul(a, b);
    case Op::div:
      return builder.CreateFDiv(a, b);
    case Op::min:
    case Op::max:
      return real_extreme(builder, op, a, b);
    case Op::less:
      return builder.CreateFCmpOLT(a, b);
    case Op::less_equal:
      return builder.CreateFCmpOLE(a, b);
    case Op::equal:
      return builder.CreateFCmpOEQ(a, b);
    default:
      throw InternalError("the code generator lacks an operation on floats");
  }
}

/// e^x is 2^n * e^r, where n is the integer nearest x / ln 2 and |r| <= ln 2 / 2. On that range the
/// Taylor series to r^7 is within 8e-9. NaN flows through every step.
Value* exponential(Builder& builder, Value* x) {
  x = real_extreme(builder, Op::min, real_extreme(builder, Op::max, x, real(x, -104)), real(x, 89));

  // Adding 1.5 * 2^23 rounds to an integer, and leaves that integer in the low bits.
  Value* shifter = real(x, 0x1.8p23);
  Value* shifted = emit_multiply_add(builder, x, real(x, std::numbers::log2e), shifter);
  Value* n = builder.CreateFSub(shifted, shifter);

  constexpr double kLn2High = 0x1.62ep-1;  // Short enough that n times it is exact.
  Value* r = emit_multiply_add(builder, n, real(x, -kLn2High), x);
  r = emit_multiply_add(builder, n, real(x, kLn2High - std::numbers::ln2), r);

  double factorial = 5040;
  Value* result = real(x, 1 / factorial);
  for (int power = 7; power > 0; --power) {
    factorial /= power;
    result = emit_multiply_add(builder, result, r, real(x, 1 / factorial));
  }

  // 2^n may be past the range of a float when the result is not, so it is applied in halves.
  llvm::Type* bits = x->getType()->getWithNewType(builder.getInt32Ty());
  Value* exponent =
      builder.CreateSub(builder.CreateBitCast(shifted, bits), builder.CreateBitCast(shifter, bits));
  Value* half = builder.CreateAShr(exponent, 1);
  for (Value* part : {half, builder.CreateSub(exponent, half)}) {
    Value* power = builder.CreateShl(builder.CreateAdd(part, number(part, 127)), 23);
    result = builder.CreateFMul(result, builder.CreateBitCast(power, x->getType()));
  }
  return result;
}

bool is_real(const Value* value) {
  return value->getType()->isFPOrFPVectorTy();
}

}  // namespace

llvm::Type* value_type(Builder& builder, Type type, int lanes) {
  llvm::Type* element = builder.getFloatTy();
  if (!is_float(type)) {
    element = builder.getIntNTy(type == Type::boolean ? 1 : 8 * bytes_of(type));
  }
  return lanes == 1 ? element : llvm::FixedVectorType::get(element, lanes);
}

Value* emit_binary(Builder& builder, Op op, Value* a, Value* b) {
  return is_real(a) ? real_binary(builder, op, a, b) : integer_binary(builder, op, a, b);
}

Value* emit_unary(Builder& builder, Op op, Value* x) {
  return op == Op::exp ? exponential(builder, x)
                       : builder.CreateUnaryIntrinsic(llvm::Intrinsic::sqrt, x);
}

Value* emit_cast(Builder& builder, Value* x, llvm::Type* to) {
  if (to->isIntOrIntVectorTy(1)) {
    return is_real(x) ? builder.CreateFCmpUNE(x, real(x, 0))
                      : builder.CreateICmpNE(x, number(x, 0));
  }
  if (is_real(x)) {
    return builder.CreateIntrinsic(llvm::Intrinsic::fptosi_sat, {to, x->getType()}, {x});
  }
  const bool is_signed = !x->getType()->isIntOrIntVectorTy(1);
  if (to->isFPOrFPVectorTy()) {
    return is_signed ? builder.CreateSIToFP(x, to) : builder.CreateUIToFP(x, to);
  }
  return builder.CreateIntCast(x, to, is_signed);
}

Value* emit_multiply_add(Builder& builder, Value* a, Value* b, Value* c) {
  return builder.CreateIntrinsic(llvm::Intrinsic::fmuladd, {a->getType()}, {a, b, c});
}

}  // namespace tunefarm::codegen
