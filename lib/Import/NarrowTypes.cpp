#include "NarrowTypes.h"

#include "rx/Analysis/Narrow.h"

namespace rx::import {
namespace {
using Kind = NarrowFormat::Kind;

Value shiftLeft(Arithmetic &b, Operand x, Operand by) { return b.binary<arith::ShLIOp>(x, by); }
Value shiftRight(Arithmetic &b, Operand x, Operand by) { return b.binary<arith::ShRUIOp>(x, by); }
Value mask(Arithmetic &b, Value x, int bits) { return b.binary<arith::AndIOp>(x, bits); }

Value zeroExtend(Arithmetic &b, Value x, Type element) {
  return b.convert(x, element, /*fromUnsigned=*/true);
}

/// The value of `index`, which is below 16, at each point of `shape`.
Value shiftsOf(Arithmetic &b, ArrayRef<int64_t> shape, AffineExpr index, Type element) {
  return b.convert(b.view(b.positions(16, 0), shape, index), element);
}

/// How the bits of an f32 or an f64 are laid out.
struct WideFloat {
  explicit WideFloat(Type type)
      : bits(type.isF64() ? 64 : 32), mantissaBits(type.isF64() ? 52 : 23),
        bias(type.isF64() ? 1023 : 127), word(IntegerType::get(type.getContext(), bits)) {}

  int bits, mantissaBits, bias;
  Type word;
};

Value encodePower(Arithmetic &b, Value x, const NarrowFormat &format, Rounding rounding) {
  // The smallest power is a normal number only in f64.
  WideFloat wide(b.getF64Type());
  Value magnitude = b.abs(b.convert(x, b.getF64Type()));
  Value limited = b.min(b.max(magnitude, format.decode(0)), format.decode(format.largestCode()));
  double unit = std::ldexp(1, wide.mantissaBits);
  std::array carries = {unit - 1, 0.0, unit / 2};
  Value raised =
      b.add(b.bitcast(limited, wide.word), carries[llvm::to_underlying(rounding.direction)]);
  Value code = b.sub(shiftRight(b, raised, wide.mantissaBits), wide.bias - format.bias);
  Value isValid = b.equal(limited, rounding.saturates ? limited : magnitude);
  return b.convert(b.select(isValid, code, format.largestCode() + 1), b.getI8Type());
}

/// The code of finite `magnitude`, as if the format's exponent had no upper limit.
Value roundMagnitude(Arithmetic &b, Value magnitude, const NarrowFormat &format) {
  WideFloat wide(elementOf(magnitude));
  int leastExponent = wide.bias + 1 - format.bias;
  Value exponent =
      b.max(shiftRight(b, b.bitcast(magnitude, wide.word), wide.mantissaBits), leastExponent);
  // The last place of this number is the format's, so adding it rounds as the format does.
  Value rounder =
      shiftLeft(b, b.add(exponent, wide.mantissaBits - format.mantissaBits), wide.mantissaBits);
  Value sum = b.add(magnitude, b.bitcast(rounder, elementOf(magnitude)));
  Value places = b.sub(b.bitcast(sum, wide.word), rounder);
  return b.add(shiftLeft(b, b.sub(exponent, leastExponent), format.mantissaBits), places);
}

} // namespace

Value fromLowBits(Arithmetic &b, Value x, const NarrowFormat &format) {
  int spare = static_cast<int>(elementOf(x).getIntOrFloatBitWidth()) - format.bits;
  if (spare > 0)
    x = format.kind == Kind::Signed ? b.binary<arith::ShRSIOp>(shiftLeft(b, x, spare), spare)
                                    : mask(b, x, (1 << format.bits) - 1);
  return b.convert(x, b.getI8Type());
}

Value unpack(Arithmetic &b, Value stored, const NarrowFormat &format, ArrayRef<int64_t> shape) {
  if (format.bits == 8)
    return stored;
  AffineExpr first = linearize(b.getContext(), b.dims(std::ssize(shape)), shape) * format.bits;
  Value word = b.view(stored, shape, first.floorDiv(8));
  if (8 % format.bits != 0) {
    Value last = b.view(stored, shape, (first + format.bits - 1).floorDiv(8));
    word = b.any(zeroExtend(b, word, b.getI16Type()),
                 shiftLeft(b, zeroExtend(b, last, b.getI16Type()), 8));
  }
  return fromLowBits(b, shiftRight(b, word, shiftsOf(b, shape, first % 8, elementOf(word))),
                     format);
}

Value pack(Arithmetic &b, Value elements, const NarrowFormat &format) {
  if (format.bits == 8)
    return elements;
  int64_t count = countOf(elements), bytes = llvm::divideCeilSigned(count * format.bits, 8);
  Value row = b.reshape(elements, count), packed;
  AffineExpr start = b.dim(0) * 8;
  for (int part = 0; part * format.bits < 8; ++part) {
    AffineExpr index = start.floorDiv(format.bits) + part;
    Value code = mask(b, b.view(row, bytes, index, count - 1 - index), (1 << format.bits) - 1);
    // A code may start in the byte before.
    AffineExpr shift = start % format.bits + 8 - part * format.bits;
    Value placed = shiftRight(b, shiftLeft(b, zeroExtend(b, code, b.getI16Type()), 8),
                              shiftsOf(b, bytes, shift, b.getI16Type()));
    packed = packed ? b.any(packed, placed) : placed;
  }
  return b.convert(packed, b.getI8Type());
}

static Value numbersOfCodes(Arithmetic &b, Value codes, const NarrowFormat &format) {
  Type f32 = b.getF32Type();
  WideFloat wide(f32);
  Value code = zeroExtend(b, codes, wide.word);
  if (format.kind == Kind::Power) {
    // Code 0 is a denormal, whose one set bit is the mantissa's highest.
    Value power = b.max(shiftLeft(b, code, wide.mantissaBits), 1 << (wide.mantissaBits - 1));
    return b.select(b.less(format.largestCode(), code), NAN, b.bitcast(power, f32));
  }
  if (format.kind == Kind::Ieee)
    return b.widen(b.bitcast(b.convert(shiftLeft(b, code, 8), b.getI16Type()), b.getF16Type()));
  // Put in an f32's place, normal and denormal codes alike are off by the difference in bias.
  Value magnitude = mask(b, code, format.signBit() - 1);
  Value tiny = b.bitcast(shiftLeft(b, magnitude, wide.mantissaBits - format.mantissaBits), f32);
  Value size = b.mul(tiny, std::ldexp(1, wide.bias - format.bias));
  if (format.kind == Kind::NanIsOnes)
    size = b.select(b.less(format.largestCode(), magnitude), NAN, size);
  else if (format.kind == Kind::NanIsMinusZero)
    size = b.select(b.equal(code, format.signBit()), NAN, size);
  Value sign = shiftLeft(b, mask(b, code, format.signBit()), wide.bits - format.bits);
  return b.bitcast(b.any(b.bitcast(size, wide.word), sign), f32);
}

Value decodeFloat(Arithmetic &b, Value codes, const NarrowFormat &format) {
  Value numbers = numbersOfCodes(b, codes, format);
  if (format.bits == 8 && format.kind != Kind::Power)
    numbers.getDefiningOp()->setAttr(kDecodesAttr, b.getStringAttr(format.name));
  return numbers;
}

Value encodeFloat(Arithmetic &b, Value x, const NarrowFormat &format, Rounding rounding) {
  if (format.kind == Kind::Power)
    return encodePower(b, x, format, rounding);
  WideFloat wide(elementOf(x));
  int largest = format.largestCode();
  bool saturates = rounding.saturates || format.kind == Kind::Finite;
  // Whatever the format has for overflow, infinity or NaN, its code follows the largest.
  Value code = roundMagnitude(b, b.min(b.abs(x), 2 * format.decode(largest)), format);
  code = b.min(code, saturates ? largest : largest + 1);
  int nan = format.kind == Kind::Finite ? 0 : format.kind == Kind::Ieee ? largest + 3 : largest + 1;
  code = b.select(b.isNan(x), nan, code);
  Value sign =
      mask(b, shiftRight(b, b.bitcast(x, wide.word), wide.bits - format.bits), format.signBit());
  if (format.kind == Kind::NanIsMinusZero)
    sign = b.select(b.equal(code, 0), 0, sign);
  return b.convert(b.any(code, sign), b.getI8Type());
}

} // namespace rx::import
