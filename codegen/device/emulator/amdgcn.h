// clang's AMDGPU builtins. In 16x16 matrix instructions, a lane's row of A and its column of B and
// C are its number modulo 16.
#pragma once

#include "emulator/lanes.h"
#include "emulator/matrix.h"

namespace rx::emulator {

/// Each group of 16 lanes holds `Run` consecutive k, and 4 consecutive rows of C.
template <class Element, int Run>
struct Mfma {
  static constexpr const char *kName = "an MFMA";
  static constexpr bool kNeedsEveryLane = true;
  Vector<Element, Run> a, b;
  Vector<float, 4> c;

  static const char *perform(Mfma *const *lanes, unsigned /*waveSize*/) {
    Product<16, 4 * Run> product;
    for (int group = 0; group < 4; ++group)
      for (int i = 0; i < 16; ++i) {
        const Mfma &lane = *lanes[16 * group + i];
        auto a = __builtin_convertvector(lane.a, Vector<float, Run>);
        auto b = __builtin_convertvector(lane.b, Vector<float, Run>);
        for (int e = 0; e < Run; ++e) {
          at(product.a[i], Run * group + e) = a[e];
          at(product.b[Run * group + e], i) = b[e];
        }
        for (int r = 0; r < 4; ++r)
          at(product.c[4 * group + r], i) = lane.c[r];
      }
    // Eight halves stand for fp8.
    product.smallestNormal = kIsBrainFloat<Element> ? 0x1p-126 : Run == 8 ? 0x1p-7 : 0x1p-14;
    if constexpr (sizeof(Element) == 2)
      product.template addAsCdna3<2 * Run>();
    else
      product.addAsFmaChain();
    for (int group = 0; group < 4; ++group)
      for (int i = 0; i < 16; ++i) {
        auto *rows = product.c + 4 * group;
        lanes[16 * group + i]->c = {at(rows[0], i), at(rows[1], i), at(rows[2], i), at(rows[3], i)};
      }
    return nullptr;
  }
};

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

/// A lane holds all 16 k. The lower 16 lanes hold the even rows of C.
template <class Element>
struct Wmma {
  static constexpr const char *kName = "a WMMA";
  static constexpr bool kNeedsEveryLane = true;
  Vector<Element, 16> a, b;
  Vector<float, 8> c;

  static const char *perform(Wmma *const *lanes, unsigned /*waveSize*/) {
    Product<16, 16> product;
    for (int i = 0; i < 16; ++i) {
      const Wmma &lower = *lanes[i], &upper = *lanes[i + 16];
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

template <class Instruction>
auto multiplyAdd(Instruction operands) {
  joinWave(operands);
  return operands.c;
}

template <class Element, int N, class Bits>
Vector<Element, N> elementsOf(Bits bits) {
  return __builtin_bit_cast(Vector<Element, N>, bits);
}

/// E4M3FNUZ: the bias is 8, and what would be -0 is NaN.
template <class Bits>
Vector<_Float16, 8> decodeFp8(Bits bits) {
  Vector<_Float16, 8> values;
  for (int e = 0; e < 8; ++e) {
    int code = bits >> 8 * e & 0xff, exponent = code >> 3 & 15;
    float size = exponent == 0 ? code % 8 * 0x1p-10F : ((8 + code % 8) << exponent) * 0x1p-11F;
    values[e] = code == 0x80 ? __builtin_nanf("") : code > 0x80 ? -size : size;
  }
  return values;
}

template <class Bits>
Vector<float, 4> mfmaBrainFloats(Bits a, Bits b, Vector<float, 4> c) {
  return multiplyAdd(Mfma<__bf16, 4>{elementsOf<__bf16, 4>(a), elementsOf<__bf16, 4>(b), c});
}

template <class Bits>
Vector<int, 4> mfmaBytes(Bits a, Bits b, Vector<int, 4> c) {
  return addWrapping(
      c, multiplyAdd(Mfma<int8_t, 8>{elementsOf<int8_t, 8>(a), elementsOf<int8_t, 8>(b), {}}));
}

template <class Bits>
Vector<float, 8> wmmaBrainFloats(Bits a, Bits b, Vector<float, 8> c) {
  return multiplyAdd(Wmma<__bf16>{elementsOf<__bf16, 16>(a), elementsOf<__bf16, 16>(b), c});
}

template <bool SignedAndWrapping, class Bits>
Vector<int, 8> wmmaBytes(Bits a, Bits b, Vector<int, 8> c) {
  static_assert(SignedAndWrapping);
  return addWrapping(
      c, multiplyAdd(Wmma<int8_t>{elementsOf<int8_t, 16>(a), elementsOf<int8_t, 16>(b), {}}));
}

/// DPP with all rows and banks enabled: a permutation of fours, a rotation, a mirror or an XOR.
template <unsigned Control>
unsigned moveInRow(unsigned value) {
  constexpr unsigned kKind = Control & ~15U, kAmount = Control % 16;
  static_assert(Control < 0x100 || kKind == 0x120 || Control == 0x141 || kKind == 0x160);
  unsigned lane = currentBlock->thread;
  if (Control < 0x100)
    return shuffle(value, (lane & ~3U) | (Control >> 2 * (lane % 4) & 3));
  if (kKind == 0x120)
    return shuffle(value, (lane & ~15U) | (lane - kAmount) % 16);
  return shuffle(value, lane ^ (Control == 0x141 ? 7 : kAmount));
}

/// Within 32 lanes, by the pattern's masks for AND, OR and XOR.
inline unsigned swizzle(unsigned value, unsigned pattern) {
  unsigned lane = currentBlock->thread;
  return shuffle(value, (lane & ~31U) | (((lane & pattern) | pattern >> 5) ^ pattern >> 10) % 32);
}

/// From the other row of 16, where `selectors` has four bits for each lane.
inline unsigned crossRows(unsigned value, uint64_t selectors) {
  unsigned lane = currentBlock->thread;
  return shuffle(value, (~lane & 16) | (selectors >> 4 * (lane % 16) & 15));
}

/// A descriptor of raw bytes.
struct Buffer {
  const char *base;
  unsigned bytes;
  int flags;
};

} // namespace rx::emulator

// As macros, these instantiate an instruction only in modules that use it.
#define __builtin_amdgcn_mfma_f32_16x16x16f16(a, b, c, cbsz, abid, blgp)                           \
  rx::emulator::multiplyAdd(rx::emulator::Mfma<_Float16, 4>{a, b, c})
#define __builtin_amdgcn_mfma_f32_16x16x16bf16_1k(a, b, c, cbsz, abid, blgp)                       \
  rx::emulator::mfmaBrainFloats(a, b, c)
#define __builtin_amdgcn_mfma_f32_16x16x32_fp8_fp8(a, b, c, cbsz, abid, blgp)                      \
  rx::emulator::multiplyAdd(                                                                       \
      rx::emulator::Mfma<_Float16, 8>{rx::emulator::decodeFp8(a), rx::emulator::decodeFp8(b), c})
#define __builtin_amdgcn_mfma_i32_16x16x32_i8(a, b, c, cbsz, abid, blgp)                           \
  rx::emulator::mfmaBytes(a, b, c)
#define __builtin_amdgcn_wmma_f32_16x16x16_bf16_w32 rx::emulator::wmmaBrainFloats
#define __builtin_amdgcn_wmma_i32_16x16x16_iu8_w32(aIsSigned, a, bIsSigned, b, c, clamps)          \
  rx::emulator::wmmaBytes<(aIsSigned) && (bIsSigned) && !(clamps)>(a, b, c)
#define __builtin_amdgcn_mfma_f32_16x16x4f32(a, b, c, cbsz, abid, blgp)                            \
  rx::emulator::multiplyAdd(rx::emulator::Mfma<float, 1>{{a}, {b}, c})
#define __builtin_amdgcn_mfma_f32_4x4x1f32(a, b, c, cbsz, abid, blgp)                              \
  rx::emulator::multiplyAdd(rx::emulator::OuterMfma{a, b, c})
#define __builtin_amdgcn_wmma_f32_16x16x16_f16_w32(...)                                            \
  rx::emulator::multiplyAdd(rx::emulator::Wmma<_Float16>{__VA_ARGS__})

#define __builtin_amdgcn_make_buffer_rsrc(base, stride, bytes, flags)                              \
  rx::emulator::Buffer { static_cast<const char *>(base), bytes, flags }
// `loadOne` is declared later, and announces the access. Every lane makes one, so that the counters
// can tell which go together.
#define RX_LOAD_FROM_BUFFER(Type, buffer, offset, shift)                                           \
  [](rx::emulator::Buffer from, unsigned first, unsigned added) {                                  \
    bool isInside = first + sizeof(Type) <= from.bytes;                                            \
    Type loaded =                                                                                  \
        rx::loadOne(reinterpret_cast<const Type *>(from.base + (isInside ? first + added : 0)));   \
    return isInside ? loaded : Type{};                                                             \
  }(buffer, offset, shift)
#define __builtin_amdgcn_raw_buffer_load_b32(buffer, offset, shift, policy)                        \
  RX_LOAD_FROM_BUFFER(rx::U32, buffer, offset, shift)
#define __builtin_amdgcn_raw_buffer_load_b128(buffer, offset, shift, policy)                       \
  RX_LOAD_FROM_BUFFER(rx::Chunk, buffer, offset, shift)

#define __builtin_amdgcn_workitem_id_x() rx::emulator::currentBlock->thread
#define __builtin_amdgcn_workgroup_id_x() unsigned(rx::emulator::currentBlock->index)
#define __builtin_amdgcn_s_barrier() rx::emulator::barrier()
#define __builtin_amdgcn_ds_bpermute(address, value) rx::emulator::shuffle(value, (address) / 4)
#define __builtin_amdgcn_update_dpp(old, value, control, rows, banks, zeros)                       \
  rx::emulator::moveInRow<control>(value)
#define __builtin_amdgcn_ds_swizzle(value, pattern) rx::emulator::swizzle(value, pattern)
#define __builtin_amdgcn_permlanex16(old, value, low, high, inactive, zeros)                       \
  rx::emulator::crossRows(value, uint64_t(high) << 32 | (low))
#define __builtin_amdgcn_ballot_w32(vote) rx::emulator::ballot(vote)
#define __builtin_amdgcn_ballot_w64(vote) rx::emulator::ballot(vote)
#define __builtin_amdgcn_exp2f(x) rx::emulator::exp2(x)
#define __builtin_amdgcn_logf(x) rx::emulator::log2(x)
#define __builtin_amdgcn_rcpf(x) rx::emulator::rcp(x)

// Fibers run one at a time, so ordering and scheduling hints have nothing to do.
#define __builtin_amdgcn_fence(...) void()
#define __builtin_amdgcn_sched_barrier(mask) void()
#define __builtin_amdgcn_sched_group_barrier(mask, size, group) static_cast<void>(mask)
#define __builtin_amdgcn_s_setprio(priority) void()
