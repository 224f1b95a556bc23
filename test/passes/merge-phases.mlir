// RUN: rocm-opt %s --rx-merge-phases --mlir-print-local-scope | FileCheck %s

// CHECK-LABEL: @phases_share_one_window
// CHECK:      %[[X:.+]] = rx.view %arg0 at affine_map<(d0, d1, d2) -> (d1, d0 + d2)> where affine_map<(d0, d1, d2) -> (-d0 - d2 + 31)>
// CHECK-NEXT: %[[SHORT:.+]] = rx.view %0 {{.*}} where affine_map<(d0, d1, d2, d3) -> (-d3)> else(0.0
// CHECK-NEXT: %[[LONG:.+]] = rx.view %1
// CHECK-NEXT: %[[W:.+]] = rx.concat %[[SHORT]], %[[LONG]] along 1
// CHECK-NEXT: %[[Y:.+]] = rx.contract %[[X]] [1, 3, 4], %[[W]] [0, 2, 3, 4] {rx.mask = affine_map<(d0, d1, d2, d3, d4) -> (-d4 + (d2 + 1) floordiv 2)>}
// CHECK-NEXT: return %[[Y]]
func.func @phases_share_one_window(%x: tensor<2x32xf32>) -> tensor<4x32x2xf32> {
  %w0 = rx.weight "w0" : tensor<4x2x1xf32>
  %w1 = rx.weight "w1" : tensor<4x2x1x2xf32>
  %x0 = rx.view %x at affine_map<(c, s) -> (c, s)> : tensor<2x32xf32> to tensor<2x32xf32>
  %x1 = rx.view %x at affine_map<(c, s, t) -> (c, s + t)> where affine_map<(c, s, t) -> (31 - s - t)> else (0.0 : f32) : tensor<2x32xf32> to tensor<2x32x2xf32>
  %y0 = rx.contract %x0 [3, 1], %w0 [0, 3, 2] : tensor<2x32xf32>, tensor<4x2x1xf32> to tensor<4x32x1xf32>
  %y1 = rx.contract %x1 [3, 1, 4], %w1 [0, 3, 2, 4] : tensor<2x32x2xf32>, tensor<4x2x1x2xf32> to tensor<4x32x1xf32>
  %y = rx.concat %y0, %y1 along 2 : tensor<4x32x1xf32>, tensor<4x32x1xf32> to tensor<4x32x2xf32>
  return %y : tensor<4x32x2xf32>
}

// CHECK-LABEL: @unchanged_when_sources_differ
// CHECK-COUNT-2: rx.contract
func.func @unchanged_when_sources_differ(%x: tensor<2x32xf32>, %other: tensor<2x32xf32>) -> tensor<4x32x2xf32> {
  %w0 = rx.weight "w0" : tensor<4x2x1xf32>
  %w1 = rx.weight "w1" : tensor<4x2x1x2xf32>
  %x0 = rx.view %x at affine_map<(c, s) -> (c, s)> : tensor<2x32xf32> to tensor<2x32xf32>
  %x1 = rx.view %other at affine_map<(c, s, t) -> (c, s + t)> where affine_map<(c, s, t) -> (31 - s - t)> else (0.0 : f32) : tensor<2x32xf32> to tensor<2x32x2xf32>
  %y0 = rx.contract %x0 [3, 1], %w0 [0, 3, 2] : tensor<2x32xf32>, tensor<4x2x1xf32> to tensor<4x32x1xf32>
  %y1 = rx.contract %x1 [3, 1, 4], %w1 [0, 3, 2, 4] : tensor<2x32x2xf32>, tensor<4x2x1x2xf32> to tensor<4x32x1xf32>
  %y = rx.concat %y0, %y1 along 2 : tensor<4x32x1xf32>, tensor<4x32x1xf32> to tensor<4x32x2xf32>
  return %y : tensor<4x32x2xf32>
}

// CHECK-LABEL: @unchanged_when_weights_are_inputs
// CHECK-COUNT-2: rx.contract
func.func @unchanged_when_weights_are_inputs(%x: tensor<2x32xf32>, %w1: tensor<4x2x1x2xf32>) -> tensor<4x32x2xf32> {
  %w0 = rx.weight "w0" : tensor<4x2x1xf32>
  %x0 = rx.view %x at affine_map<(c, s) -> (c, s)> : tensor<2x32xf32> to tensor<2x32xf32>
  %x1 = rx.view %x at affine_map<(c, s, t) -> (c, s + t)> where affine_map<(c, s, t) -> (31 - s - t)> else (0.0 : f32) : tensor<2x32xf32> to tensor<2x32x2xf32>
  %y0 = rx.contract %x0 [3, 1], %w0 [0, 3, 2] : tensor<2x32xf32>, tensor<4x2x1xf32> to tensor<4x32x1xf32>
  %y1 = rx.contract %x1 [3, 1, 4], %w1 [0, 3, 2, 4] : tensor<2x32x2xf32>, tensor<4x2x1x2xf32> to tensor<4x32x1xf32>
  %y = rx.concat %y0, %y1 along 2 : tensor<4x32x1xf32>, tensor<4x32x1xf32> to tensor<4x32x2xf32>
  return %y : tensor<4x32x2xf32>
}

// CHECK-LABEL: @unchanged_when_fill_is_not_zero
// CHECK-COUNT-2: rx.contract
func.func @unchanged_when_fill_is_not_zero(%x: tensor<2x32xf32>) -> tensor<4x32x2xf32> {
  %w0 = rx.weight "w0" : tensor<4x2x1xf32>
  %w1 = rx.weight "w1" : tensor<4x2x1x2xf32>
  %x0 = rx.view %x at affine_map<(c, s) -> (c, s)> : tensor<2x32xf32> to tensor<2x32xf32>
  %x1 = rx.view %x at affine_map<(c, s, t) -> (c, s + t)> where affine_map<(c, s, t) -> (31 - s - t)> else (1.0 : f32) : tensor<2x32xf32> to tensor<2x32x2xf32>
  %y0 = rx.contract %x0 [3, 1], %w0 [0, 3, 2] : tensor<2x32xf32>, tensor<4x2x1xf32> to tensor<4x32x1xf32>
  %y1 = rx.contract %x1 [3, 1, 4], %w1 [0, 3, 2, 4] : tensor<2x32x2xf32>, tensor<4x2x1x2xf32> to tensor<4x32x1xf32>
  %y = rx.concat %y0, %y1 along 2 : tensor<4x32x1xf32>, tensor<4x32x1xf32> to tensor<4x32x2xf32>
  return %y : tensor<4x32x2xf32>
}

// CHECK-LABEL: @unchanged_when_guard_cuts_into_the_source
// CHECK-COUNT-2: rx.contract
func.func @unchanged_when_guard_cuts_into_the_source(%x: tensor<2x32xf32>) -> tensor<4x32x2xf32> {
  %w0 = rx.weight "w0" : tensor<4x2x1xf32>
  %w1 = rx.weight "w1" : tensor<4x2x1x2xf32>
  %x0 = rx.view %x at affine_map<(c, s) -> (c, s)> : tensor<2x32xf32> to tensor<2x32xf32>
  %x1 = rx.view %x at affine_map<(c, s, t) -> (c, s + t)> where affine_map<(c, s, t) -> (20 - s - t)> else (0.0 : f32) : tensor<2x32xf32> to tensor<2x32x2xf32>
  %y0 = rx.contract %x0 [3, 1], %w0 [0, 3, 2] : tensor<2x32xf32>, tensor<4x2x1xf32> to tensor<4x32x1xf32>
  %y1 = rx.contract %x1 [3, 1, 4], %w1 [0, 3, 2, 4] : tensor<2x32x2xf32>, tensor<4x2x1x2xf32> to tensor<4x32x1xf32>
  %y = rx.concat %y0, %y1 along 2 : tensor<4x32x1xf32>, tensor<4x32x1xf32> to tensor<4x32x2xf32>
  return %y : tensor<4x32x2xf32>
}

// CHECK-LABEL: @unchanged_when_a_phase_has_another_use
// CHECK-COUNT-2: rx.contract
func.func @unchanged_when_a_phase_has_another_use(%x: tensor<2x32xf32>) -> (tensor<4x32x2xf32>, tensor<4x32x1xf32>) {
  %w0 = rx.weight "w0" : tensor<4x2x1xf32>
  %w1 = rx.weight "w1" : tensor<4x2x1x2xf32>
  %x0 = rx.view %x at affine_map<(c, s) -> (c, s)> : tensor<2x32xf32> to tensor<2x32xf32>
  %x1 = rx.view %x at affine_map<(c, s, t) -> (c, s + t)> where affine_map<(c, s, t) -> (31 - s - t)> else (0.0 : f32) : tensor<2x32xf32> to tensor<2x32x2xf32>
  %y0 = rx.contract %x0 [3, 1], %w0 [0, 3, 2] : tensor<2x32xf32>, tensor<4x2x1xf32> to tensor<4x32x1xf32>
  %y1 = rx.contract %x1 [3, 1, 4], %w1 [0, 3, 2, 4] : tensor<2x32x2xf32>, tensor<4x2x1x2xf32> to tensor<4x32x1xf32>
  %y = rx.concat %y0, %y1 along 2 : tensor<4x32x1xf32>, tensor<4x32x1xf32> to tensor<4x32x2xf32>
  return %y, %y0 : tensor<4x32x2xf32>, tensor<4x32x1xf32>
}

// CHECK-LABEL: @unchanged_in_float64
// CHECK-COUNT-2: rx.contract
func.func @unchanged_in_float64(%x: tensor<2x32xf64>) -> tensor<4x32x2xf64> {
  %w0 = rx.weight "w0" : tensor<4x2x1xf64>
  %w1 = rx.weight "w1" : tensor<4x2x1x2xf64>
  %x0 = rx.view %x at affine_map<(c, s) -> (c, s)> : tensor<2x32xf64> to tensor<2x32xf64>
  %x1 = rx.view %x at affine_map<(c, s, t) -> (c, s + t)> where affine_map<(c, s, t) -> (31 - s - t)> else (0.0 : f64) : tensor<2x32xf64> to tensor<2x32x2xf64>
  %y0 = rx.contract %x0 [3, 1], %w0 [0, 3, 2] : tensor<2x32xf64>, tensor<4x2x1xf64> to tensor<4x32x1xf64>
  %y1 = rx.contract %x1 [3, 1, 4], %w1 [0, 3, 2, 4] : tensor<2x32x2xf64>, tensor<4x2x1x2xf64> to tensor<4x32x1xf64>
  %y = rx.concat %y0, %y1 along 2 : tensor<4x32x1xf64>, tensor<4x32x1xf64> to tensor<4x32x2xf64>
  return %y : tensor<4x32x2xf64>
}

// CHECK-LABEL: @unchanged_when_flops_more_than_triple
// CHECK-COUNT-2: rx.contract
func.func @unchanged_when_flops_more_than_triple(%x: tensor<2x32xf32>) -> tensor<4x32x2xf32> {
  %w0 = rx.weight "w0" : tensor<4x2x1xf32>
  %w1 = rx.weight "w1" : tensor<4x2x1x2xf32>
  %x0 = rx.view %x at affine_map<(c, s) -> (c, s)> : tensor<2x32xf32> to tensor<2x32xf32>
  %x1 = rx.view %x at affine_map<(c, s, t) -> (c, s + t + 3)> where affine_map<(c, s, t) -> (28 - s - t)> else (0.0 : f32) : tensor<2x32xf32> to tensor<2x32x2xf32>
  %y0 = rx.contract %x0 [3, 1], %w0 [0, 3, 2] : tensor<2x32xf32>, tensor<4x2x1xf32> to tensor<4x32x1xf32>
  %y1 = rx.contract %x1 [3, 1, 4], %w1 [0, 3, 2, 4] : tensor<2x32x2xf32>, tensor<4x2x1x2xf32> to tensor<4x32x1xf32>
  %y = rx.concat %y0, %y1 along 2 : tensor<4x32x1xf32>, tensor<4x32x1xf32> to tensor<4x32x2xf32>
  return %y : tensor<4x32x2xf32>
}

// CHECK-LABEL: @unchanged_with_few_rows
// CHECK-COUNT-2: rx.contract
func.func @unchanged_with_few_rows(%x: tensor<2x32xf32>) -> tensor<3x32x2xf32> {
  %w0 = rx.weight "w0" : tensor<3x2x1xf32>
  %w1 = rx.weight "w1" : tensor<3x2x1x2xf32>
  %x0 = rx.view %x at affine_map<(c, s) -> (c, s)> : tensor<2x32xf32> to tensor<2x32xf32>
  %x1 = rx.view %x at affine_map<(c, s, t) -> (c, s + t)> where affine_map<(c, s, t) -> (31 - s - t)> else (0.0 : f32) : tensor<2x32xf32> to tensor<2x32x2xf32>
  %y0 = rx.contract %x0 [3, 1], %w0 [0, 3, 2] : tensor<2x32xf32>, tensor<3x2x1xf32> to tensor<3x32x1xf32>
  %y1 = rx.contract %x1 [3, 1, 4], %w1 [0, 3, 2, 4] : tensor<2x32x2xf32>, tensor<3x2x1x2xf32> to tensor<3x32x1xf32>
  %y = rx.concat %y0, %y1 along 2 : tensor<3x32x1xf32>, tensor<3x32x1xf32> to tensor<3x32x2xf32>
  return %y : tensor<3x32x2xf32>
}

// CHECK-LABEL: @unchanged_when_joined_along_filters
// CHECK-COUNT-2: rx.contract
func.func @unchanged_when_joined_along_filters(%x: tensor<2x32xf32>) -> tensor<8x32x1xf32> {
  %w0 = rx.weight "w0" : tensor<4x2x1xf32>
  %w1 = rx.weight "w1" : tensor<4x2x1x2xf32>
  %x0 = rx.view %x at affine_map<(c, s) -> (c, s)> : tensor<2x32xf32> to tensor<2x32xf32>
  %x1 = rx.view %x at affine_map<(c, s, t) -> (c, s + t)> where affine_map<(c, s, t) -> (31 - s - t)> else (0.0 : f32) : tensor<2x32xf32> to tensor<2x32x2xf32>
  %y0 = rx.contract %x0 [3, 1], %w0 [0, 3, 2] : tensor<2x32xf32>, tensor<4x2x1xf32> to tensor<4x32x1xf32>
  %y1 = rx.contract %x1 [3, 1, 4], %w1 [0, 3, 2, 4] : tensor<2x32x2xf32>, tensor<4x2x1x2xf32> to tensor<4x32x1xf32>
  %y = rx.concat %y0, %y1 along 0 : tensor<4x32x1xf32>, tensor<4x32x1xf32> to tensor<8x32x1xf32>
  return %y : tensor<8x32x1xf32>
}
