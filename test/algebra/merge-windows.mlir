// RUN: rocm-opt %s --rx-move-sums=force --rx-compose-views --split-input-file | FileCheck %s

// Three taps and a pool of two are four taps at stride two.
// CHECK-LABEL: @pool_widens_kernel
// CHECK:       %[[WINDOWS:.+]] = rx.view %arg0 {{.*}} to tensor<4x2x4xf32>
// CHECK:       rx.contract %[[WINDOWS]]
// CHECK-NEXT:  return
func.func @pool_widens_kernel(%x: tensor<2x8xf32>) -> tensor<5x4xf32> {
  %w = rx.weight "w" : tensor<5x2x3xf32>
  %v = rx.view %x at affine_map<(c, o, k) -> (c, o + k - 1)> where affine_map<(c, o, k) -> (o + k - 1, 8 - o - k)> else (0.0 : f32) : tensor<2x8xf32> to tensor<2x8x3xf32>
  %y = rx.contract %v [2, 1, 3], %w [0, 2, 3] : tensor<2x8x3xf32>, tensor<5x2x3xf32> to tensor<5x8xf32>
  %p = rx.view %y at affine_map<(m, p, k) -> (m, p * 2 + k)> : tensor<5x8xf32> to tensor<5x4x2xf32>
  %s = rx.reduce add %p along [2] : tensor<5x4x2xf32> to tensor<5x4xf32>
  return %s : tensor<5x4xf32>
}

// -----

// With padding, the first and last elements each miss one tap.
// CHECK-LABEL: @whole_axis_keeps_its_ends
// CHECK:       dense<{{\[}}[1.000000e+00, 1.000000e+00, 0.000000e+00], [1.000000e+00, 1.000000e+00, 1.000000e+00], [0.000000e+00, 1.000000e+00, 1.000000e+00]]>
// CHECK:       rx.reduce add {{.*}} tensor<2x1x6xf32>
// CHECK:       rx.concat {{.*}} to tensor<2x3xf32>
func.func @whole_axis_keeps_its_ends(%x: tensor<2x8xf32>) -> tensor<5xf32> {
  %w = rx.weight "w" : tensor<5x2x3xf32>
  %v = rx.view %x at affine_map<(c, o, k) -> (c, o + k - 1)> where affine_map<(c, o, k) -> (o + k - 1, 8 - o - k)> else (0.0 : f32) : tensor<2x8xf32> to tensor<2x8x3xf32>
  %y = rx.contract %v [2, 1, 3], %w [0, 2, 3] : tensor<2x8x3xf32>, tensor<5x2x3xf32> to tensor<5x8xf32>
  %s = rx.reduce add %y along [1] : tensor<5x8xf32> to tensor<5xf32>
  return %s : tensor<5xf32>
}

// -----

// Offsets 0, 1, 3, 4, 6 and 7: a merged kernel would multiply 2 and 5 by zero.
// CHECK: detail = "the sum moves into the operands of a contraction"
// CHECK-LABEL: @not_merged_across_gaps
func.func @not_merged_across_gaps(%x: tensor<2x10xf32>) -> tensor<5x2xf32> {
  %w = rx.weight "w" : tensor<5x2x3xf32>
  %v = rx.view %x at affine_map<(c, o, k) -> (c, o + k * 3)> : tensor<2x10xf32> to tensor<2x4x3xf32>
  %y = rx.contract %v [2, 1, 3], %w [0, 2, 3] : tensor<2x4x3xf32>, tensor<5x2x3xf32> to tensor<5x4xf32>
  %p = rx.view %y at affine_map<(m, p, k) -> (m, p * 2 + k)> : tensor<5x4xf32> to tensor<5x2x2xf32>
  %s = rx.reduce add %p along [2] : tensor<5x2x2xf32> to tensor<5x2xf32>
  return %s : tensor<5x2xf32>
}

// -----

// The first pool has one element, so no kernel serves both it and the others.
// CHECK: detail = "the sum moves into the operands of a contraction"
// CHECK-LABEL: @not_merged_when_pool_is_padded
func.func @not_merged_when_pool_is_padded(%x: tensor<2x9xf32>) -> tensor<5x4xf32> {
  %w = rx.weight "w" : tensor<5x2x3xf32>
  %v = rx.view %x at affine_map<(c, o, k) -> (c, o + k)> : tensor<2x9xf32> to tensor<2x7x3xf32>
  %y = rx.contract %v [2, 1, 3], %w [0, 2, 3] : tensor<2x7x3xf32>, tensor<5x2x3xf32> to tensor<5x7xf32>
  %p = rx.view %y at affine_map<(m, p, k) -> (m, p * 2 + k - 1)> where affine_map<(m, p, k) -> (p * 2 + k - 1)> else (0.0 : f32) : tensor<5x7xf32> to tensor<5x4x2xf32>
  %s = rx.reduce add %p along [2] : tensor<5x4x2xf32> to tensor<5x4xf32>
  return %s : tensor<5x4xf32>
}

// -----

// A row and a column of x do not cover the square around them.
// CHECK: detail = "the sum moves into the operands of a contraction"
// CHECK-LABEL: @not_merged_when_union_has_holes
func.func @not_merged_when_union_has_holes(%x: tensor<2x2xf32>) -> tensor<f32> {
  %w = rx.weight "mix" : tensor<2x3xf32>
  %row = rx.view %x at affine_map<(k) -> (0, k)> : tensor<2x2xf32> to tensor<2xf32>
  %column = rx.view %x at affine_map<(k) -> (k, 0)> : tensor<2x2xf32> to tensor<2xf32>
  %a = rx.contract %row [1], %w [1, 0] : tensor<2xf32>, tensor<2x3xf32> to tensor<3xf32>
  %b = rx.contract %column [1], %w [1, 0] : tensor<2xf32>, tensor<2x3xf32> to tensor<3xf32>
  %y = arith.addf %a, %b : tensor<3xf32>
  %s = rx.reduce add %y along [0] : tensor<3xf32> to tensor<f32>
  return %s : tensor<f32>
}
