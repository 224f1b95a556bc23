// RUN: rocm-opt %s --target gfx942 --rx-lower-contractions=force --mlir-print-local-scope | FileCheck %s --check-prefixes=CHECK,REPAIRED
// RUN: rocm-opt %s --target gfx942 --rx-lower-contractions="force precision=fp16" --mlir-print-local-scope | FileCheck %s --check-prefixes=CHECK,PLAIN

// One column of padding serves both ends of a row of 32, and one row both ends of an image.
// CHECK-LABEL: @taps_share_a_patch
// CHECK: rx.matmul{{.*}} at affine_map<(d0, d1) -> (d0 + d0 floordiv 32 + (d0 floordiv 1024) * 33 + d1 + (d1 floordiv 3) * 30)>
// CHECK-SAME: tensor<1x64x576xf16>], [tensor<1x{{[0-9]+}}x64xf32>]
func.func @taps_share_a_patch(%x: tensor<64x64x32x32xf32>) -> tensor<64x64x32x32xf32> {
  %w = rx.weight "a" : tensor<64x64x3x3xf32>
  %0 = rx.view %x at affine_map<(n, c, i, j, u, v) -> (n, c, i + u - 1, j + v - 1)>
      where affine_map<(n, c, i, j, u, v) -> (i + u - 1, 32 - i - u, j + v - 1, 32 - j - v)>
      else (0.0 : f32) : tensor<64x64x32x32xf32> to tensor<64x64x32x32x3x3xf32>
  %1 = rx.contract %0 [0, 4, 2, 3, 5, 6], %w [1, 4, 5, 6] : tensor<64x64x32x32x3x3xf32>, tensor<64x64x3x3xf32> to tensor<64x64x32x32xf32>
  return %1 : tensor<64x64x32x32xf32>
}

// 15 taps of stride 4 are 4 of 4 phases, one of them padding. Only a repair keeps that from
// spreading an infinity.
// CHECK-LABEL: @a_stride_folds_into_the_depth
// REPAIRED: rx.matmul{{.*}} tensor<1x64x128xf16>], [tensor<1x{{[0-9]+}}x32xf32>]
// PLAIN:    rx.matmul{{.*}} [tensor<1x64x120xf16>]
func.func @a_stride_folds_into_the_depth(%x: tensor<8x4000011xf32>) -> tensor<64x1000000xf32> {
  %w = rx.weight "b" : tensor<64x8x15xf32>
  %0 = rx.view %x at affine_map<(c, i, t) -> (c, i * 4 + t)> : tensor<8x4000011xf32> to tensor<8x1000000x15xf32>
  %1 = rx.contract %0 [2, 1, 3], %w [0, 2, 3] : tensor<8x1000000x15xf32>, tensor<64x8x15xf32> to tensor<64x1000000xf32>
  return %1 : tensor<64x1000000xf32>
}

// CHECK-LABEL: @no_patch_when_the_fill_is_not_zero
// CHECK: rx.matmul
// CHECK-NOT: {{ at }}
// CHECK-SAME: rx.label
func.func @no_patch_when_the_fill_is_not_zero(%x: tensor<64x100000xf32>) -> tensor<64x100000xf32> {
  %w = rx.weight "c" : tensor<64x64x9xf32>
  %0 = rx.view %x at affine_map<(c, i, t) -> (c, i + t)> where affine_map<(c, i, t) -> (99999 - i - t)> else (1.0 : f32) : tensor<64x100000xf32> to tensor<64x100000x9xf32>
  %1 = rx.contract %0 [2, 1, 3], %w [0, 2, 3] : tensor<64x100000x9xf32>, tensor<64x64x9xf32> to tensor<64x100000xf32>
  return %1 : tensor<64x100000xf32>
}

// CHECK-LABEL: @tokens_are_a_fresh_left_operand
// CHECK: rx.matmul{{.*}} : [tensor<1x65536x128xf32>], [tensor<1x128x128xf16>
func.func @tokens_are_a_fresh_left_operand(%x: tensor<65536x128xf32>) -> tensor<65536x128xf32> {
  %w = rx.weight "d" : tensor<128x128xf32>
  %0 = rx.contract %x [0, 2], %w [1, 2] : tensor<65536x128xf32>, tensor<128x128xf32> to tensor<65536x128xf32>
  return %0 : tensor<65536x128xf32>
}
