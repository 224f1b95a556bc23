// RDNA4: each half of a wave holds half of a WMMA's k.
#pragma once

#include "arch/chunk_matrix.h"
#include "arch/rdna.h"

namespace rx::arch {

RX_CHUNK_MATRIX(MatrixF16, __builtin_amdgcn_wmma_f32_16x16x16_f16_w32_gfx12(a, b, c), float,
                Native<_Float16, 8>);
RX_CHUNK_MATRIX(MatrixBF16, __builtin_amdgcn_wmma_f32_16x16x16_bf16_w32_gfx12(a, b, c), float,
                Native<I16, 8>);
RX_CHUNK_MATRIX(MatrixI8,
                __builtin_amdgcn_wmma_i32_16x16x16_iu8_w32_gfx12(/*signed*/ true, a,
                                                                 /*signed*/ true, b, c,
                                                                 /*clamp*/ false),
                I32, Native<I32, 2>);

} // namespace rx::arch
