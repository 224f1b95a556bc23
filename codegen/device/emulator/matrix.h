// How matrix units round, after Microsoft's MMA-Sim. They add several exact products at once, in
// fixed point below the largest exponent. Doubles hold every step exactly, a row to a vector.
#pragma once

#include <stdint.h>

namespace rx::emulator {

template <class T, int N>
using Vector = T __attribute__((ext_vector_type(N)));

/// An element in memory: assigning to `vector[i]` would load and store the whole vector.
template <int N>
float &at(Vector<float, N> &vector, int i) {
  return reinterpret_cast<float *>(&vector)[i];
}

template <class Element>
constexpr bool kIsBrainFloat = __is_same(Element, __bf16);

/// The sum of one instruction's products of bytes is exact as a float. Adding it to `c` wraps.
template <int N>
Vector<int, N> addWrapping(Vector<int, N> c, Vector<float, N> sum) {
  using Words = Vector<unsigned, N>;
  return Vector<int, N>(Words(c) + Words(__builtin_convertvector(sum, Vector<int, N>)));
}

/// The operands of `c += a * b` with 16 rows, N columns and K terms.
template <int N, int K>
struct Product {
  static constexpr int kRows = 16;
  using Row = Vector<double, N>;

  Vector<float, K> a[kRows];
  Vector<float, N> b[K], c[kRows];
  /// Of the factors' type.
  double smallestNormal = 0x1p-14;

  /// fp32 MFMA. Also WMMA, whose order and inner width AMD does not document.
  void addAsFmaChain() {
    for (int row = 0; row < kRows; ++row)
      for (int k = 0; k < K; ++k)
        c[row] = __builtin_elementwise_fma(Vector<float, N>(a[row][k]), b[k], c[row]);
  }

  /// MFMA of narrow floats on CDNA3: `Count` products are cut to 24 fraction bits and summed. That
  /// sum and c are aligned by rounding down, to 31 and 24 bits, and their total rounds to nearest.
  template <int Count>
  void addAsCdna3() {
    for (int first = 0; first < K; first += Count) {
      Terms<Count> terms(*this, first);
      for (int row = 0; row < kRows; ++row) {
        Row largest = terms.largestBinade(row), old = __builtin_convertvector(c[row], Row);
        Row sum = terms.sum(row, largest * 0x1p-24);
        largest = __builtin_elementwise_max(largest, binade(old, kSmallestF32));
        Row total = roundDown(sum, largest * 0x1p-31) + roundDown(old, largest * 0x1p-24);
        c[row] = __builtin_convertvector(total, Vector<float, N>);
      }
    }
  }

  /// fp16 `mma.sync` on Hopper: c and all products are cut to 25 fraction bits, and their total is
  /// cut to fp32.
  void addAsHopper() {
    using Bits = Vector<uint64_t, N>;
    Terms<K> terms(*this, 0);
    for (int row = 0; row < kRows; ++row) {
      Row old = __builtin_convertvector(c[row], Row);
      Row step =
          __builtin_elementwise_max(terms.largestBinade(row), binade(old, kSmallestF32)) * 0x1p-25;
      Row total = terms.sum(row, step) + __builtin_elementwise_trunc(old * inverse(step)) * step;
      c[row] = __builtin_convertvector(Row(Bits(total) >> 29 << 29), Vector<float, N>);
    }
  }

private:
  static constexpr double kSmallestF32 = 0x1p-126;

  /// Two to the power of x's exponent field. Finite for inf and NaN, which then pass through.
  template <int Size>
  static Vector<double, Size> binade(Vector<double, Size> x, double smallestNormal) {
    using Values = Vector<double, Size>;
    auto power = Values(Vector<uint64_t, Size>(x) & uint64_t{0x7ff} << 52);
    power = power < smallestNormal ? Values(smallestNormal) : power;
    power = power > 0x1p127 ? Values(0x1p127) : power;
    return x == 0 ? Values(kSmallestF32) : power;
  }
  static Row inverse(Row powerOfTwo) {
    return Row((uint64_t{0x7fe} << 52) - Vector<uint64_t, N>(powerOfTwo));
  }
  static Row roundDown(Row x, Row step) {
    return __builtin_elementwise_floor(x * inverse(step)) * step;
  }

  /// The factors of `Count` consecutive terms.
  template <int Count>
  struct Terms {
    double a[kRows][K], aBinade[kRows][K];
    Row b[Count], bBinade[Count];
    int first;

    Terms(const Product &product, int first) : first(first) {
      for (int row = 0; row < kRows; ++row) {
        auto values = __builtin_convertvector(product.a[row], Vector<double, K>);
        auto binades = binade(values, product.smallestNormal);
        __builtin_memcpy(a[row], &values, sizeof values);
        __builtin_memcpy(aBinade[row], &binades, sizeof binades);
      }
      for (int k = 0; k < Count; ++k) {
        b[k] = __builtin_convertvector(product.b[first + k], Row);
        bBinade[k] = binade(b[k], product.smallestNormal);
      }
    }
    Row largestBinade(int row) const {
      Row largest = 0;
      for (int k = 0; k < Count; ++k) {
        Row term = aBinade[row][first + k] * bBinade[k];
        largest = largest > term ? largest : term;
      }
      return largest;
    }
    /// Each product is cut to a multiple of `step` first.
    Row sum(int row, Row step) const {
      Row steps = 0, scale = inverse(step);
      for (int k = 0; k < Count; ++k)
        steps += __builtin_elementwise_trunc(a[row][first + k] * b[k] * scale);
      return steps * step;
    }
  };
};

} // namespace rx::emulator
