// What generated expressions call. Integers in the IR have no sign and wrap, as C++'s do not.
#pragma once

#include "base.h"

/// Repeats a statement for each lane `e` of a short vector.
#define RX_EACH(width) _Pragma("unroll") for (int e = 0; e < (width); ++e)

namespace rx {

/// gfx942's fp8, E4M3FNUZ. Like the other narrow floats, it is storage only.
enum class F8 : U8 {};
RX_DEVICE float toF32(F8 x) {
  U32 bits = (U32(x) & 0x80) << 24 | (U32(x) & 0x7f) << 20;
  return bitCast<float>(U32(x) == 0x80 ? 0x7fc00000 : bits) * 0x1p119f;
}

// clang-format off
RX_DEVICE U32 asUnsigned(bool x) { return x ? 1 : 0; }
RX_DEVICE U32 asUnsigned(I8 x) { return U8(x); }
RX_DEVICE U32 asUnsigned(I16 x) { return U16(x); }
RX_DEVICE U32 asUnsigned(I32 x) { return x; }
RX_DEVICE U64 asUnsigned(I64 x) { return x; }
RX_DEVICE I32 asSigned(bool x) { return x ? -1 : 0; }
template <class T> RX_DEVICE T asSigned(T x) { return x; }

/// The low bits of `x`.
template <class T> RX_DEVICE T wrap(U64 x) { return T(x); }
template <> RX_DEVICE bool wrap<bool>(U64 x) { return (x & 1) != 0; }

RX_DEVICE float divide(float a, float b) { return arch::divide(a, b); }
RX_DEVICE double divide(double a, double b) { return a / b; }
RX_DEVICE float maximum(float a, float b) { return arch::maximum(a, b); }
RX_DEVICE float minimum(float a, float b) { return arch::minimum(a, b); }
RX_DEVICE double maximum(double a, double b) { return a != a || a > b ? a : b; }
RX_DEVICE double minimum(double a, double b) { return a != a || a < b ? a : b; }
template <class T> RX_DEVICE T maximum(T a, T b) { return asSigned(a) < asSigned(b) ? b : a; }
template <class T> RX_DEVICE T minimum(T a, T b) { return asSigned(b) < asSigned(a) ? b : a; }

template <class T> RX_DEVICE T add(T a, T b) { return wrap<T>(asUnsigned(a) + asUnsigned(b)); }
template <class T> RX_DEVICE T multiply(T a, T b) { return wrap<T>(asUnsigned(a) * asUnsigned(b)); }
RX_DEVICE float add(float a, float b) { return a + b; }
RX_DEVICE float multiply(float a, float b) { return a * b; }
RX_DEVICE double add(double a, double b) { return a + b; }
RX_DEVICE double multiply(double a, double b) { return a * b; }
// clang-format on

/// Integer division never traps: lanes that a guard discards divide whatever they loaded.
template <class T>
RX_DEVICE T quotient(T a, T b) {
  constexpr bool kSigned = T(-1) < 0;
  return b == 0 ? T(0) : kSigned && b == T(-1) ? wrap<T>(0 - U64(a)) : T(a / b);
}
template <class T>
RX_DEVICE T remainder(T a, T b) {
  return wrap<T>(U64(a) - U64(quotient(a, b)) * U64(b));
}

/// C's fmod, exact: subtracts `b` times falling powers of two.
template <class F>
RX_DEVICE F floatRemainder(F a, F b) {
  F rest = abs(a), unit = abs(b), step = unit;
  if (!(unit > 0) || rest - rest != 0)
    return (a * b) / (a * b);
  while (step * 2 <= rest)
    step *= 2;
  for (; rest >= unit; step /= 2)
    rest -= rest >= step ? step : 0;
  return copySign(rest, a);
}

/// Truncates toward zero. Out of range is unspecified, but not undefined as a C++ cast is.
template <class T, class F>
RX_DEVICE T toInteger(F x) {
  constexpr F kLimit = F(9223372036854775808.0);
  if constexpr (sizeof(T) < 4)
    return wrap<T>(abs(x) < F(1 << 30) ? I32(x) : 0);
  else
    return wrap<T>(abs(x) < kLimit ? U64(I64(x)) : x > 0 && x < 2 * kLimit ? U64(x) : 0);
}

/// `x` as a float whose last bit is set if it is not exact. Rounding that to a narrow float gives
/// what rounding `x` would.
RX_DEVICE float roundToOdd(double x) {
  auto nearest = float(x);
  U32 towardZero = bitCast<U32>(nearest) - (abs(double(nearest)) > abs(x) ? 1 : 0);
  return bitCast<float>(towardZero | (nearest != x ? 1 : 0));
}

/// `offset` if it is below `limit`, else 0: a guard will discard what is read there.
template <class T>
RX_DEVICE T within(T offset, I64 limit) {
  return offset >= 0 && offset < limit ? offset : 0;
}

/// Divides indices by a size that only the launch knows, with one multiplication.
template <class Index>
class Divisor {
public:
  struct Parts {
    Index quotient, remainder;
  };

  RX_DEVICE explicit Divisor(Index size)
      : size(size), inverse(sizeof(Index) == 4 ? ~0U / U32(size) : 0) {}

  RX_DEVICE Parts divide(Index x) const {
    if constexpr (sizeof(Index) == 8)
      return {x / size, x % size};
    // This is the quotient, or one less.
    auto estimate = Index(U64(U32(x)) * inverse >> 32);
    Index rest = x - estimate * size;
    return {rest < size ? estimate : estimate + 1, rest < size ? rest : rest - size};
  }

private:
  Index size;
  U32 inverse;
};

/// A gather's index, counted from the start. One out of range reads element 0, and fails the run
/// if it `matters`.
RX_DEVICE I64 checkIndex(I64 index, I64 extent, bool matters, int *fault) {
  bool valid = index >= -extent && index < extent;
  if (!valid && matters)
    storeOne(fault, 1);
  return !valid ? 0 : index < 0 ? index + extent : index;
}

/// Applies `move`, which takes 32 bits from another lane, to each word of `value`.
template <class T, class Move>
RX_DEVICE T moveWords(T value, Move move) {
  if constexpr (sizeof(T) < 4) {
    return T(move(U32(value)));
  } else {
    auto words = bitCast<Vec<U32, sizeof(T) / 4>>(value);
    RX_EACH(int(sizeof(T) / 4)) words[e] = move(words[e]);
    return bitCast<T>(words);
  }
}

/// `value` as lane `from` has it.
template <class T>
RX_DEVICE T shuffle(T value, U32 from) {
  return moveWords(value, [&](U32 word) RX_LAMBDA { return arch::shuffle(word, from); });
}

/// Combines the lanes whose numbers differ only in the bits from `First` up to `End`. All of them
/// get the same bits.
template <int First, int End, class T, class Combine>
RX_DEVICE T combineLanes(T value, Combine combine) {
  if constexpr (First >= End) {
    return value;
  } else {
    value = combineLanes<First, End / 2>(value, combine);
    auto exchange = [](U32 word) RX_LAMBDA { return arch::exchange<End / 2, First == 1>(word); };
    return combine(value, moveWords(value, exchange));
  }
}

} // namespace rx
