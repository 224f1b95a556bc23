// RUN: %hip --target gfx942 | FileCheck %s
// RUN: %hip --target gfx942 | %assemble=gfx942 | %check-isa --check-prefixes=ISA,MFMA
// RUN: %hip --target gfx1100 | %assemble=gfx1100 | %check-isa --check-prefixes=ISA,FMA --implicit-check-not=v_wmma
// RUN: %hip --target gfx1100 --precision fp16 | %assemble=gfx1100 | %check-isa --check-prefixes=ISA,WMMA

// Windows are copied from the packed image, under the padding's guard.
// CHECK:      RX_MATRIX_KERNEL({{.*}}) conv_{{[0-9]+}}(
// CHECK:        auto rhs =
// CHECK:          const bool [[INSIDE:v[0-9]+]] = {{.*}} >= 0 &&
// CHECK:          sink.copy(0, in{{.*}}, [[INSIDE]]);
// CHECK:        Contraction<Config, TileProduct<Config>> tile(Config::kBatches, Config::kRows, Config::kColumns);

// ISA-LABEL: {{^}}conv_{{[0-9]+}}:
// MFMA-DAG: buffer_load_dwordx4
// MFMA-DAG: ds_write_b128
// MFMA-DAG: ds_read_b128
// MFMA-DAG: v_mfma_f32_{{[0-9x]+}}_f16
// MFMA-DAG: global_store_dwordx4
// WMMA-DAG: buffer_load_b128
// WMMA-DAG: ds_load_b128
// WMMA-DAG: v_wmma_f32_16x16x16_f16
// WMMA-DAG: global_store_b128
// FMA-DAG:  ds_load_b128
// FMA-DAG:  v_{{(dual_)?}}fmac_f32
// FMA-DAG:  global_store_b128
// ISA: .amdhsa_private_segment_fixed_size 0

!image = tensor<32x128x56x56xf32>
!windows = tensor<32x128x56x56x3x3xf32>
func.func @main(%x: !image) -> !image {
  %w = rx.weight "w" : tensor<128x128x3x3xf32>
  %0 = rx.view %x at affine_map<(n, c, i, j, u, v) -> (n, c, i + u - 1, j + v - 1)>
      where affine_map<(n, c, i, j, u, v) -> (i + u - 1, 56 - i - u, j + v - 1, 56 - j - v)>
      else (0.0 : f32) : !image to !windows
  %1 = rx.contract %0 [0, 4, 2, 3, 5, 6], %w [1, 4, 5, 6] : !windows, tensor<128x128x3x3xf32> to !image
  return %1 : !image
}
