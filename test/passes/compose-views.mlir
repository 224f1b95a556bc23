// RUN: rocm-opt %s --rx-compose-views --mlir-print-local-scope | FileCheck %s

// CHECK-LABEL: @reshape_and_back
// CHECK-NEXT: return %arg0
func.func @reshape_and_back(%x: tensor<4x6xf32>) -> tensor<4x6xf32> {
  %0 = rx.view %x at affine_map<(i, j) -> ((i * 8 + j) floordiv 6, (i * 8 + j) mod 6)> : tensor<4x6xf32> to tensor<3x8xf32>
  %1 = rx.view %0 at affine_map<(i, j) -> ((i * 6 + j) floordiv 8, (i * 6 + j) mod 8)> : tensor<3x8xf32> to tensor<4x6xf32>
  return %1 : tensor<4x6xf32>
}

#shift = affine_map<(i) -> (i - 1)>
#same = affine_map<(i) -> (i)>

// CHECK-LABEL: @pads_with_one_fill_merge
// CHECK-NEXT: rx.view %arg0 at affine_map<(d0) -> (d0 - 1)> where affine_map<(d0) -> (-d0 + 4, d0 - 1)> else(1.0
// CHECK-NEXT: return
func.func @pads_with_one_fill_merge(%x: tensor<4xf32>) -> tensor<6xf32> {
  %0 = rx.view %x at #shift where #shift else (1.0 : f32) : tensor<4xf32> to tensor<5xf32>
  %1 = rx.view %0 at #same where affine_map<(i) -> (4 - i)> else (1.0 : f32) : tensor<5xf32> to tensor<6xf32>
  return %1 : tensor<6xf32>
}

// CHECK-LABEL: @unchanged_when_fills_differ
// CHECK-COUNT-2: rx.view
func.func @unchanged_when_fills_differ(%x: tensor<4xf32>) -> tensor<6xf32> {
  %0 = rx.view %x at #shift where #shift else (1.0 : f32) : tensor<4xf32> to tensor<5xf32>
  %1 = rx.view %0 at #same where affine_map<(i) -> (4 - i)> else (2.0 : f32) : tensor<5xf32> to tensor<6xf32>
  return %1 : tensor<6xf32>
}

// CHECK-LABEL: @slices_of_a_pad
// CHECK-NEXT: %[[FILL:.+]] = arith.constant dense<7.0{{.*}}> : tensor<1xf32>
// CHECK-NEXT: return %arg0, %[[FILL]]
func.func @slices_of_a_pad(%x: tensor<4xf32>) -> (tensor<4xf32>, tensor<1xf32>) {
  %0 = rx.view %x at #shift where #shift else (7.0 : f32) : tensor<4xf32> to tensor<5xf32>
  %inside = rx.view %0 at affine_map<(i) -> (i + 1)> : tensor<5xf32> to tensor<4xf32>
  %border = rx.view %0 at #same : tensor<5xf32> to tensor<1xf32>
  return %inside, %border : tensor<4xf32>, tensor<1xf32>
}

!long = tensor<1009xf32>
#scramble = affine_map<(i) -> ((i mod 7 * 11 + i mod 13 * 17 + i mod 19 * 23 + i floordiv 29 * 31 + i floordiv 37 + i mod 41 + i mod 43 + i mod 47 + i mod 53 + i mod 59 + i mod 61) mod 1009)>

// CHECK-LABEL: @unchanged_when_indices_grow_too_long
// CHECK-COUNT-2: rx.view
func.func @unchanged_when_indices_grow_too_long(%x: !long) -> !long {
  %0 = rx.view %x at #scramble : !long to !long
  %1 = rx.view %0 at #scramble : !long to !long
  return %1 : !long
}

!n = tensor<?xf32, #rx.extents<affine_map<()[n] -> (n)> over [<"n" from 1 to 8>]>>

// CHECK-LABEL: @unchanged_when_the_size_is_a_range
// CHECK-NEXT: rx.view %arg0
// CHECK-NEXT: rx.view %0 at affine_map<(d0) -> (d0 mod 4)>
func.func @unchanged_when_the_size_is_a_range(%x: tensor<5xf32>) -> !n {
  %0 = rx.view %x at affine_map<(i) -> (i + 1)> : tensor<5xf32> to tensor<4xf32>
  %1 = rx.view %0 at affine_map<(i) -> (i mod 4)> : tensor<4xf32> to !n
  return %1 : !n
}

// CHECK-LABEL: @repeated_batch_axis_is_dropped
// CHECK-NEXT: rx.contract %arg0 [0, 1, 2], %arg1 [2]
func.func @repeated_batch_axis_is_dropped(%x: tensor<2x3x4xf32>, %w: tensor<4xf32>) -> tensor<2x3xf32> {
  %0 = rx.view %w at affine_map<(b, k) -> (k)> : tensor<4xf32> to tensor<2x4xf32>
  %1 = rx.contract %x [0, 1, 2], %0 [0, 2] : tensor<2x3x4xf32>, tensor<2x4xf32> to tensor<2x3xf32>
  return %1 : tensor<2x3xf32>
}

// CHECK-LABEL: @axis_stays_when_the_guard_uses_it
// CHECK: rx.contract %arg0 [0, 1, 2], %0 [0, 2]
func.func @axis_stays_when_the_guard_uses_it(%x: tensor<2x3x4xf32>, %w: tensor<4xf32>) -> tensor<2x3xf32> {
  %0 = rx.view %w at affine_map<(b, k) -> (k)> where affine_map<(b, k) -> (k - b)> else (0.0 : f32) : tensor<4xf32> to tensor<2x4xf32>
  %1 = rx.contract %x [0, 1, 2], %0 [0, 2] : tensor<2x3x4xf32>, tensor<2x4xf32> to tensor<2x3xf32>
  return %1 : tensor<2x3xf32>
}

// CHECK-LABEL: @axis_stays_when_it_is_summed_or_free
// CHECK: rx.contract %arg0 [0, 2], %0 [2, 1]
func.func @axis_stays_when_it_is_summed_or_free(%x: tensor<3x4xf32>, %w: tensor<f32>) -> tensor<3x2xf32> {
  %0 = rx.view %w at affine_map<(k, n) -> ()> : tensor<f32> to tensor<4x2xf32>
  %1 = rx.contract %x [0, 2], %0 [2, 1] : tensor<3x4xf32>, tensor<4x2xf32> to tensor<3x2xf32>
  return %1 : tensor<3x2xf32>
}

// CHECK-LABEL: @sum_over_one_element
// CHECK: rx.contract %{{.+}} [0], %{{.+}} [1] : tensor<3xf32>, tensor<2xf32>
func.func @sum_over_one_element(%x: tensor<3x1xf32>, %w: tensor<1x2xf32>) -> tensor<3x2xf32> {
  %0 = rx.contract %x [0, 2], %w [2, 1] : tensor<3x1xf32>, tensor<1x2xf32> to tensor<3x2xf32>
  return %0 : tensor<3x2xf32>
}

// CHECK-LABEL: @empty_work
// CHECK-DAG: %[[NONE:.+]] = arith.constant dense<{{.*}}> : tensor<3x0xf32>
// CHECK-DAG: %[[LOWEST:.+]] = arith.constant dense<0xFF800000>
// CHECK-DAG: %[[ZERO:.+]] = arith.constant dense<0.0{{.*}}> : tensor<3x3xf32>
// CHECK: return %[[NONE]], %[[LOWEST]], %[[ZERO]]
func.func @empty_work(%x: tensor<3x0xf32>) -> (tensor<3x0xf32>, tensor<3xf32>, tensor<3x3xf32>) {
  %0 = math.exp %x : tensor<3x0xf32>
  %1 = rx.reduce max %x along [1] : tensor<3x0xf32> to tensor<3xf32>
  %2 = rx.contract %x [0, 2], %x [1, 2] : tensor<3x0xf32>, tensor<3x0xf32> to tensor<3x3xf32>
  return %0, %1, %2 : tensor<3x0xf32>, tensor<3xf32>, tensor<3x3xf32>
}
