// clang's builtins for AMD's matrix instructions. In the 16x16 ones, a lane's row of A and its
// column of B and C are its number modulo 16.
#pragma once

#include "emulator/lanes.h"
#include "emulator/matrix.h"

namespace rx::emulator {

/// E4M3FNUZ: the bias is 8, and what would be -0 is NaN.
enum class Fnuz : uint8_t {};

template <class Element>
float toFloat(Element element) {
  if constexpr (__is_same(Element, Fnuz)) {
    int code = int(element), exponent = code >> 3 & 15;
    float size =
        exponent == 0 ? float(code % 8) * 0x1p-10F : float((8 + code % 8) << exponent) * 0x1p-11F;
    return code == 0x80 ? __builtin_nanf("") : code > 0x80 ? -size : size;
  } else {
    return float(element);
  }
}

/// Each of `Groups` groups of 16 lanes holds consecutive rows of C, and `Count` of the k. The
/// groups take runs of `Run` k in turn.
template <class Element, int Groups, int Count, int Run>
struct Spread {
  static constexpr bool kIsMfma = Groups == 4, kNeedsEveryLane = true;
  static constexpr const char *kName = kIsMfma ? "an MFMA" : "a WMMA";
  static constexpr int kSums = 16 / Groups;
  Element a[Count], b[Count];
  Vector<float, kSums> c;

  static const char *perform(Spread *const *lanes, unsigned /*waveSize*/) {
    Product<16, Groups * Count> product;
    for (int group = 0; group < Groups; ++group)
      for (int i = 0; i < 16; ++i) {
        const Spread &lane = *lanes[16 * group + i];
        for (int e = 0; e < Count; ++e) {
          int k = (e / Run * Groups + group) * Run + e % Run;
          at(product.a[i], k) = toFloat(lane.a[e]);
          at(product.b[k], i) = toFloat(lane.b[e]);
        }
        for (int r = 0; r < kSums; ++r)
          at(product.c[kSums * group + r], i) = lane.c[r];
      }
    constexpr bool kIsFp8 = __is_same(Element, Fnuz);
    product.smallestNormal = kIsBrainFloat<Element> ? 0x1p-126 : kIsFp8 ? 0x1p-7 : 0x1p-14;
    if constexpr (kIsMfma && (kIsFp8 || sizeof(Element) == 2))
      product.template addAsCdna3<16 / sizeof(Element)>();
    else
      product.addAsFmaChain();
    for (int lane = 0; lane < 16 * Groups; ++lane)
      for (int r = 0; r < kSums; ++r)
        at(lanes[lane]->c, r) = at(product.c[lane / 16 * kSums + r], lane % 16);
    return nullptr;
  }
};

template <class Element, int Count>
using Mfma = Spread<Element, 4, Count, Count>;

/// RDNA4: the halves of a wave take turns at 8 bytes of k.
template <class Element>
using Wmma = Spread<Element, 2, 8, 8 / sizeof(Element)>;

/// Each four lanes hold a column of A and a row of B, and each of them a column of C.
struct OuterMfma {
  static constexpr const char *kName = "an MFMA";
  static constexpr bool kNeedsEveryLane = true;
  float a, b;
  Vector<float, 4> c;

  static const char *perform(OuterMfma *const *lanes, unsigned waveSize) {
    for (unsigned lane = 0; lane < waveSize; ++lane) {
      OuterMfma &own = *lanes[lane];
      for (unsigned row = 0; row < 4; ++row)
        own.c[row] = __builtin_fmaf(lanes[lane / 4 * 4 + row]->a, own.b, own.c[row]);
    }
    return nullptr;
  }
};

/// RDNA3: a lane holds all 16 k. The lower 16 lanes hold the even rows of C.
template <class Element>
struct RepeatedWmma {
  static constexpr const char *kName = "a WMMA";
  static constexpr bool kNeedsEveryLane = true;
  Vector<Element, 16> a, b;
  Vector<float, 8> c;

  static const char *perform(RepeatedWmma *const *lanes, unsigned /*waveSize*/) {
    Product<16, 16> product;
    for (int i = 0; i < 16; ++i) {
      const RepeatedWmma &lower = *lanes[i], &upper = *lanes[i + 16];
      if (__builtin_memcmp(&lower, &upper, sizeof lower.a + sizeof lower.b) != 0)
        return "lanes 16-31 of a WMMA do not repeat the operands of lanes 0-15";
      product.a[i] = __builtin_convertvector(lower.a, Vector<float, 16>);
      auto b = __builtin_convertvector(lower.b, Vector<float, 16>);
      for (int k = 0; k < 16; ++k)
        at(product.b[k], i) = b[k];
      for (int r = 0; r < 8; ++r) {
        at(product.c[2 * r], i) = lower.c[r];
        at(product.c[2 * r + 1], i) = upper.c[r];
      }
    }
    product.addAsFmaChain();
    for (int lane = 0; lane < 32; ++lane)
      for (int r = 0; r < 8; ++r)
        lanes[lane]->c[r] = at(product.c[2 * r + lane / 16], lane % 16);
    return nullptr;
  }
};

/// `Bits` are a lane's elements of A or B, in whatever type the builtin takes them.
template <class Instruction, class Bits, class Sums>
Sums multiplyAdd(Bits a, Bits b, Sums c) {
  Instruction operands = {};
  static_assert(sizeof a == sizeof operands.a);
  __builtin_memcpy(&operands.a, &a, sizeof a);
  __builtin_memcpy(&operands.b, &b, sizeof b);
  constexpr bool kIsFloat = __is_same(Sums, decltype(operands.c));
  if constexpr (kIsFloat)
    operands.c = c;
  joinWave(operands);
  if constexpr (kIsFloat)
    return operands.c;
  else
    return addWrapping(c, operands.c);
}

template <class Instruction, bool SignedAndWrapping, class Bits, class Sums>
Sums multiplyAddBytes(Bits a, Bits b, Sums c) {
  static_assert(SignedAndWrapping);
  return multiplyAdd<Instruction>(a, b, c);
}

} // namespace rx::emulator

// As macros, these instantiate an instruction only in modules that use it.
#define RX_EMULATE_MFMA(Element, count, a, b, c)                                                   \
  rx::emulator::multiplyAdd<rx::emulator::Mfma<Element, count>>(a, b, c)
#define __builtin_amdgcn_mfma_f32_4x4x1f32(a, b, c, ...)                                           \
  rx::emulator::multiplyAdd<rx::emulator::OuterMfma>(a, b, c)
#define __builtin_amdgcn_mfma_f32_16x16x4f32(a, b, c, ...) RX_EMULATE_MFMA(float, 1, a, b, c)
#define __builtin_amdgcn_mfma_f32_16x16x16f16(a, b, c, ...) RX_EMULATE_MFMA(_Float16, 4, a, b, c)
#define __builtin_amdgcn_mfma_f32_16x16x32_f16(a, b, c, ...) RX_EMULATE_MFMA(_Float16, 8, a, b, c)
#define __builtin_amdgcn_mfma_f32_16x16x16bf16_1k(a, b, c, ...) RX_EMULATE_MFMA(__bf16, 4, a, b, c)
#define __builtin_amdgcn_mfma_f32_16x16x32_bf16(a, b, c, ...) RX_EMULATE_MFMA(__bf16, 8, a, b, c)
#define __builtin_amdgcn_mfma_f32_16x16x32_fp8_fp8(a, b, c, ...)                                   \
  RX_EMULATE_MFMA(rx::emulator::Fnuz, 8, a, b, c)
#define __builtin_amdgcn_mfma_i32_16x16x32_i8(a, b, c, ...) RX_EMULATE_MFMA(int8_t, 8, a, b, c)
#define __builtin_amdgcn_mfma_i32_16x16x64_i8(a, b, c, ...) RX_EMULATE_MFMA(int8_t, 16, a, b, c)

#define __builtin_amdgcn_wmma_f32_16x16x16_f16_w32                                                 \
  rx::emulator::multiplyAdd<rx::emulator::RepeatedWmma<_Float16>>
#define __builtin_amdgcn_wmma_f32_16x16x16_bf16_w32                                                \
  rx::emulator::multiplyAdd<rx::emulator::RepeatedWmma<__bf16>>
#define __builtin_amdgcn_wmma_i32_16x16x16_iu8_w32(aIsSigned, a, bIsSigned, b, c, clamps)          \
  rx::emulator::multiplyAddBytes<rx::emulator::RepeatedWmma<int8_t>,                               \
                                 (aIsSigned) && (bIsSigned) && !(clamps)>(a, b, c)
#define __builtin_amdgcn_wmma_f32_16x16x16_f16_w32_gfx12                                           \
  rx::emulator::multiplyAdd<rx::emulator::Wmma<_Float16>>
#define __builtin_amdgcn_wmma_f32_16x16x16_bf16_w32_gfx12                                          \
  rx::emulator::multiplyAdd<rx::emulator::Wmma<__bf16>>
#define __builtin_amdgcn_wmma_i32_16x16x16_iu8_w32_gfx12(aIsSigned, a, bIsSigned, b, c, clamps)    \
  rx::emulator::multiplyAddBytes<rx::emulator::Wmma<int8_t>,                                       \
                                 (aIsSigned) && (bIsSigned) && !(clamps)>(a, b, c)
