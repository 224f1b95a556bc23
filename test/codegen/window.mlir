// RUN: %hip --target gfx942 | FileCheck %s
// RUN: %hip --target gfx1100 | FileCheck %s
// RUN: %hip --target gfx942 | %assemble=gfx942 | %check-isa --check-prefixes=ISA,GFX942
// RUN: %hip --target gfx1100 | %assemble=gfx1100 | %check-isa --check-prefixes=ISA,GFX1100

// With few channels and filters, only the filters pass through LDS.
// CHECK: RX_KERNEL({{.*}}) conv_{{[0-9]+}}(
// CHECK:   Contraction<Config, WindowProduct<Config>> tile(Config::kBatches, Config::kRows, Config::kColumns);
// CHECK:   tile.finish(NoRepair{}, epilogue);

// ISA-LABEL: {{^}}conv_{{[0-9]+}}:
// GFX942:  v_mfma_f32_4x4x1
// GFX1100: v_{{(dual_)?fmac?}}_f32
// GFX942:  global_store_dwordx4
// GFX1100: global_store_b128
// ISA: .amdhsa_private_segment_fixed_size 0

!image = tensor<64x3x130x130xf32>
!windows = tensor<64x3x128x128x3x3xf32>
!result = tensor<64x8x128x128xf32>
func.func @main(%x: !image) -> !result {
  %w = rx.weight "w" : tensor<8x3x3x3xf32>
  %0 = rx.view %x at affine_map<(n, c, i, j, u, v) -> (n, c, i + u, j + v)> : !image to !windows
  %1 = rx.contract %0 [0, 4, 2, 3, 5, 6], %w [1, 4, 5, 6] : !windows, tensor<8x3x3x3xf32> to !result
  return %1 : !result
}
