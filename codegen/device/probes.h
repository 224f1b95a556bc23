// The tuner's own kernels, which keep large tensors on the GPU. Each takes `threads`, the number in
// its grid. They follow an architecture header.
#pragma once

#include "base.h"

namespace rx {

constexpr int kProbeThreads = 256;

RX_DEVICE I64 probeThread() { return I64(arch::block()) * kProbeThreads + arch::thread(); }

/// Sets every byte of `count` chunks to 0xff, which is a NaN in every float type.
RX_KERNEL(kProbeThreads, 1) rx_poison(I64 threads, U32 *words, I64 count) {
  for (I64 i = probeThread(); i < count; i += threads)
    store(words + 4 * i, Chunk{{~0U, ~0U, ~0U, ~0U}});
}
RX_EXPORT(rx_poison, kProbeThreads)

/// Draws `count` chunks through the caches. The store only keeps the loads alive.
RX_KERNEL(kProbeThreads, 1) rx_read(I64 threads, const U32 *words, I64 count, U32 *sink) {
  U32 sum = 0;
#pragma unroll 4
  for (I64 i = probeThread(); i < count; i += threads) {
    Chunk chunk = load<4>(words + 4 * i);
    sum += chunk[0] ^ chunk[1] ^ chunk[2] ^ chunk[3];
  }
  if (sum == 0x12345678)
    storeOne(sink, sum);
}
RX_EXPORT(rx_read, kProbeThreads)

RX_DEVICE double widened(double x) { return x; }
RX_DEVICE double widened(F16 x) { return toF32(x); }
RX_DEVICE double widened(BF16 x) { return toF32(x); }

/// Each thread stores five numbers. Over pairs of finite elements: their count, the squares of the
/// expected ones and of the errors, and the most by which an error passes `relative` of its
/// element. Last, how many other pairs differ. Bytes are never finite, so they must be equal.
template <class T, bool IsFloat = true>
RX_DEVICE void compare(I64 threads, const T *actual, const T *expected, I64 count, I64 relativeBits,
                       double *totals) {
  constexpr int kWidth = 16 / sizeof(T);
  double finite = 0, squares = 0, errors = 0, excess = 0, unequal = 0;
  for (I64 i = probeThread() * kWidth; i < count; i += threads * kWidth) {
    Vec<T, kWidth> got = load<kWidth>(actual + i), wanted = load<kWidth>(expected + i);
#pragma unroll
    for (int e = 0; e < kWidth; ++e) {
      double a = widened(got[e]), b = widened(wanted[e]), error = abs(a - b);
      if (IsFloat && a - a == 0 && b - b == 0) {
        finite += 1;
        squares += b * b;
        errors += error * error;
        excess = greater(excess, error - bitCast<double>(relativeBits) * abs(b));
      } else if (a != b && (a == a || b == b)) {
        unequal += 1;
      }
    }
  }
  const double all[] = {finite, squares, errors, excess, unequal};
#pragma unroll
  for (int i = 0; i < 5; ++i)
    storeOne(totals + 5 * probeThread() + i, all[i]);
}

#define RX_COMPARE(name, T, isFloat)                                                               \
  RX_KERNEL(kProbeThreads, 1)                                                                      \
  name(I64 threads, const T *actual, const T *expected, I64 count, I64 relative, double *totals) { \
    compare<T, isFloat>(threads, actual, expected, count, relative, totals);                       \
  }                                                                                                \
  RX_EXPORT(name, kProbeThreads)
RX_COMPARE(rx_compare_bytes, U8, false)
RX_COMPARE(rx_compare_float16, F16, true)
RX_COMPARE(rx_compare_bfloat16, BF16, true)
RX_COMPARE(rx_compare_float32, float, true)
RX_COMPARE(rx_compare_float64, double, true)

} // namespace rx
