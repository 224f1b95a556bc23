// RUN: %hip --target gfx942 | FileCheck %s --check-prefixes=CHECK,SPLIT
// RUN: %hip --target gfx1100 | FileCheck %s --check-prefixes=CHECK,FP32
// RUN: %hip --target sm_90 | FileCheck %s --check-prefixes=CHECK,SPLIT,SM90
// RUN: %hip --target gfx942 | %assemble=gfx942 | %check-isa --check-prefixes=ISA,MFMA
// RUN: %hip --target gfx1100 | %assemble=gfx1100 | %check-isa --check-prefixes=ISA,FMA --implicit-check-not=v_wmma
// RUN: %hip --target gfx1100 --precision tf32 | %assemble=gfx1100 | %check-isa --check-prefixes=ISA,WMMA
// RUN: %hip --target gfx1100 --precision fp16 | %assemble=gfx1100 | %check-isa --check-prefixes=ISA,WMMA

// SM90-DAG: mma.sync.aligned
// SM90-DAG: wgmma.mma_async
// CHECK: struct gemm_{{(wgmma_)?[0-9]+}}_config
// SM90:    using Matrix = arch::GroupMatrixF16<
// FP32:    using Matrix = arch::MatrixF32;
// FP32:    kPlanes = 1
// SPLIT:   kPlanes = 2
// CHECK:   auto lhs =
// CHECK:     sink.copy(0, in
// SPLIT:     sink.copy(1, in
// CHECK:   auto epilogue =
// CHECK:     store(out0 +
// CHECK:   Contraction<Config, TileProduct<Config>> tile(Config::kBatches, Config::kRows, Config::kColumns);
// FP32:    tile.finish(NoRepair{}, epilogue);
// SPLIT:   tile.finish(makeRepair<4096>(estimate, threshold, addend, term), epilogue);

// ISA-LABEL: {{^}}gemm_{{[0-9]+}}:
// MFMA-DAG: buffer_load_dwordx4
// MFMA-DAG: ds_write_b128
// MFMA-DAG: ds_read_b128
// MFMA-DAG: v_mfma_f32_{{[0-9x]+}}_f16
// MFMA-DAG: global_store_dwordx4
// WMMA-DAG: buffer_load_b128
// WMMA-DAG: ds_store_b128
// WMMA-DAG: ds_load_b128
// WMMA-DAG: v_wmma_f32_16x16x16_f16
// WMMA-DAG: global_store_b128
// FMA-DAG:  global_load_b128
// FMA-DAG:  ds_store_b128
// FMA-DAG:  ds_load_b128
// FMA-DAG:  v_{{(dual_)?}}fmac_f32
// FMA-DAG:  global_store_b128
// ISA: .amdhsa_private_segment_fixed_size 0

!t = tensor<4096x4096xf32>
func.func @main(%a: !t, %b: !t) -> !t {
  %0 = rx.contract %a [0, 2], %b [1, 2] : !t, !t to !t
  return %0 : !t
}
