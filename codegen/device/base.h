// What every kernel needs, in the C++17 that clang's HIP mode, NVRTC and host clang all accept
// with no other header.
//
// The emulator defines RX_EMULATOR, the macros below, `rx::emulator::access` and `lds`, and
// the builtins that the architecture headers call.
#pragma once

#if defined(__CUDACC_RTC__)
#define RX_DEVICE __device__ __forceinline__
#define RX_LAMBDA __attribute__((always_inline))
#define RX_KERNEL(threads, blocks) extern "C" __global__ void __launch_bounds__(threads, blocks)
#define RX_MATRIX_KERNEL RX_KERNEL
#define RX_EXPORT(name, threads)
#elif !defined(RX_EMULATOR)
#define RX_DEVICE __attribute__((device, always_inline)) inline
#define RX_LAMBDA __attribute__((always_inline))
// `blocks` is how many should fit one processor, which limits the registers of each.
#define RX_MATRIX_KERNEL(threads, blocks)                                                          \
  extern "C" __attribute__((global, amdgpu_flat_work_group_size(threads, threads),                 \
                            amdgpu_waves_per_eu(rx::arch::wavesPerSimd(threads, blocks)))) void
#define RX_KERNEL RX_MATRIX_KERNEL
#define RX_EXPORT(name, threads)
#endif

/// Keeps the code under `condition` off the usual path.
#define RX_RARELY(condition) __builtin_expect(bool(condition), false)

// A value must round alike in every kernel that computes it: `x * s - max(x * s)` may not be
// positive. So only an explicit fma fuses; NVRTC gets --fmad=false.
#ifndef __CUDACC_RTC__
#pragma clang fp contract(off)
#endif

namespace rx {

using I8 = signed char;
using I16 = short;
using I32 = int;
using I64 = long long;
using U8 = unsigned char;
using U16 = unsigned short;
using U32 = unsigned;
using U64 = unsigned long long;

/// Narrow floats are storage only: arithmetic is in fp32.
enum class F16 : U16 {};
enum class BF16 : U16 {};

template <class T, int N>
struct Vec {
  T elements[N];
  RX_DEVICE T &operator[](int i) { return elements[i]; }
  RX_DEVICE const T &operator[](int i) const { return elements[i]; }
};

/// The unit of the widest memory access.
using Chunk = Vec<U32, 4>;

template <class To, class From>
RX_DEVICE To bitCast(const From &from) {
  static_assert(sizeof(To) == sizeof(From));
#ifdef __CUDACC_RTC__
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
#else
  return __builtin_bit_cast(To, from);
#endif
}

/// The type that moves `Bytes` in one instruction.
template <int Bytes>
struct Word;
// clang-format off
template <> struct Word<1> { using Type = U8; };
template <> struct Word<2> { using Type = U16; };
template <> struct Word<4> { using Type = U32; };
#ifdef __CUDACC_RTC__
template <> struct Word<8> { using Type = uint2; };
template <> struct Word<16> { using Type = uint4; };
#else
template <class T, int N> using Native = T __attribute__((ext_vector_type(N)));
template <> struct Word<8> { using Type = Native<U32, 2>; };
template <> struct Word<16> { using Type = Native<U32, 4>; };
#endif
// clang-format on

template <class T>
RX_DEVICE constexpr T lesser(T a, T b) {
  return b < a ? b : a;
}
template <class T>
RX_DEVICE constexpr T greater(T a, T b) {
  return a < b ? b : a;
}
template <class T>
RX_DEVICE constexpr T ceilDiv(T a, T b) {
  return (a + b - 1) / b;
}

/// Reads N elements of global memory or LDS, aligned to their size or to 16 bytes.
template <int N, class T>
RX_DEVICE Vec<T, N> load(const T *address) {
  constexpr int kBytes = N * sizeof(T), kStep = lesser(kBytes, 16);
  using Piece = typename Word<kStep>::Type;
  Vec<Piece, kBytes / kStep> pieces;
#pragma unroll
  for (int i = 0; i < kBytes / kStep; ++i) {
#ifdef RX_EMULATOR
    emulator::access(reinterpret_cast<const Piece *>(address) + i, kStep, /*isWrite=*/false);
#endif
    pieces[i] = reinterpret_cast<const Piece *>(address)[i];
  }
  return bitCast<Vec<T, N>>(pieces);
}

template <int N, class T>
RX_DEVICE void store(T *address, const Vec<T, N> &values) {
  constexpr int kBytes = N * sizeof(T), kStep = lesser(kBytes, 16);
  using Piece = typename Word<kStep>::Type;
  auto pieces = bitCast<Vec<Piece, kBytes / kStep>>(values);
#pragma unroll
  for (int i = 0; i < kBytes / kStep; ++i) {
#ifdef RX_EMULATOR
    emulator::access(reinterpret_cast<Piece *>(address) + i, kStep, /*isWrite=*/true);
#endif
    reinterpret_cast<Piece *>(address)[i] = pieces[i];
  }
}

template <class T>
RX_DEVICE T loadOne(const T *address) {
  return load<1>(address)[0];
}
/// Cast from its byte, a bool can go through scratch memory on AMD.
RX_DEVICE bool loadOne(const bool *address) {
  return loadOne(reinterpret_cast<const U8 *>(address)) != 0;
}
template <class T>
RX_DEVICE void storeOne(T *address, T value) {
  store(address, Vec<T, 1>{{value}});
}

/// Counts as a use of `value`, so that AMD's compiler has it ready by here.
RX_DEVICE void consume([[maybe_unused]] U32 value) {
#if !defined(__CUDACC_RTC__) && !defined(RX_EMULATOR)
  asm volatile("" ::"v"(value));
#endif
}

/// The block's LDS. A kernel asks for it in one place.
template <int Bytes>
RX_DEVICE U8 *lds() {
#if defined(RX_EMULATOR)
  return static_cast<U8 *>(emulator::lds(Bytes));
#elif defined(__CUDACC_RTC__)
  extern __shared__ __align__(128) U8 bytes[];
  return bytes;
#else
  __attribute__((shared, aligned(16))) static U8 bytes[Bytes];
  return bytes;
#endif
}

// Functions that IEEE 754 defines exactly.
#ifdef __CUDACC_RTC__
#define RX_BUILTIN(name) ::name
#else
#define RX_BUILTIN(name) __builtin_##name
#endif
#define RX_EXACT(ours, theirs)                                                                     \
  RX_DEVICE float ours(float x) { return RX_BUILTIN(theirs##f)(x); }                               \
  RX_DEVICE double ours(double x) { return RX_BUILTIN(theirs)(x); }
RX_EXACT(abs, fabs)
RX_EXACT(sqrt, sqrt)
RX_EXACT(floor, floor)
RX_EXACT(ceil, ceil)
RX_EXACT(trunc, trunc)
RX_EXACT(roundEven, rint)
RX_DEVICE float fma(float a, float b, float c) { return RX_BUILTIN(fmaf)(a, b, c); }
RX_DEVICE double fma(double a, double b, double c) { return RX_BUILTIN(fma)(a, b, c); }
RX_DEVICE float copySign(float a, float b) { return RX_BUILTIN(copysignf)(a, b); }
RX_DEVICE double copySign(double a, double b) { return RX_BUILTIN(copysign)(a, b); }

#ifdef __CUDACC_RTC__
RX_DEVICE int lowestSetBit(U64 bits) { return __ffsll(bits) - 1; }
RX_DEVICE F16 toF16(float x) {
  U16 bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x));
  return F16{bits};
}
/// `a` in the low half.
RX_DEVICE U32 packHalves(float a, float b) {
  U32 bits;
  asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(bits) : "f"(b), "f"(a));
  return bits;
}
RX_DEVICE float toF32(F16 x) {
  float wide;
  asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(U16(x)));
  return wide;
}
#else
RX_DEVICE int lowestSetBit(U64 bits) { return __builtin_ctzll(bits); }
RX_DEVICE F16 toF16(float x) { return bitCast<F16>(static_cast<_Float16>(x)); }
RX_DEVICE U32 packHalves(float a, float b) {
  return bitCast<U32>(Native<_Float16, 2>{static_cast<_Float16>(a), static_cast<_Float16>(b)});
}
RX_DEVICE float toF32(F16 x) { return bitCast<_Float16>(x); }
#endif

RX_DEVICE BF16 toBF16(float x) {
  U32 bits = bitCast<U32>(x);
  return BF16(x != x ? 0x7fc0 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}
RX_DEVICE float toF32(BF16 x) { return bitCast<float>(U32(x) << 16); }

} // namespace rx
