// CDNA3: an MFMA takes half a chunk from each lane.
#pragma once

#include "arch/cdna.h"

namespace rx::arch {

constexpr unsigned kLdsBytes = 64 << 10, kLdsReadBanks = 32, kLdsTurnOfQuad = 0x01231032;

RX_MFMA(MatrixF16, f32_16x16x16f16, float, Native<_Float16, 4>);
RX_MFMA(MatrixBF16, f32_16x16x16bf16_1k, float, Native<I16, 4>);
RX_MFMA(MatrixF8, f32_16x16x32_fp8_fp8, float, I64);
RX_MFMA(MatrixI8, i32_16x16x32_i8, I32, I64);

} // namespace rx::arch
