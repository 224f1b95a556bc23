// CDNA4: an MFMA takes a whole chunk from each lane, and LDS is larger and twice as wide.
#pragma once

#include "arch/cdna.h"

namespace rx::arch {

constexpr unsigned kLdsBytes = 160 << 10, kLdsReadBanks = 64, kLdsTurnOfQuad = 0x01101001;

RX_MFMA(MatrixF16, f32_16x16x32_f16, float, Native<_Float16, 8>);
RX_MFMA(MatrixBF16, f32_16x16x32_bf16, float, Native<__bf16, 8>);
RX_MFMA(MatrixI8, i32_16x16x64_i8, I32, Native<I32, 4>);

} // namespace rx::arch
