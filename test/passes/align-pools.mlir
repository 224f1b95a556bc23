// RUN: rocm-opt %s --rx-align-pools | FileCheck %s

!t = tensor<12x12xf32>
!windows = tensor<12x4x3xf32>
!pooled = tensor<12x4xf32>
#windows = affine_map<(i, j, v) -> (i, 3 * j + v)>

// CHECK-LABEL: @windows_move_to_the_operand
// CHECK:      %[[SUMS:.+]] = rx.contract {{.*}} to tensor<12x4x3xf32>
// CHECK-NEXT: %[[BIAS:.+]] = rx.view %arg2 {{.*}} to tensor<12x4x3xf32>
// CHECK-NEXT: %[[BIASED:.+]] = arith.addf %[[SUMS]], %[[BIAS]]
// CHECK-NEXT: rx.reduce max %[[BIASED]]
func.func @windows_move_to_the_operand(%a: !t, %b: !t, %bias: !t) -> !pooled {
  %0 = rx.contract %a [0, 2], %b [2, 1] : !t, !t to !t
  %1 = arith.addf %0, %bias : !t
  %2 = rx.view %1 at #windows : !t to !windows
  %3 = rx.reduce max %2 along [2] : !windows to !pooled
  return %3 : !pooled
}

// CHECK-LABEL: @unchanged_when_the_sums_have_another_user
// CHECK-NEXT: rx.contract {{.*}} to tensor<12x12xf32>
// CHECK-NOT: rx.contract
func.func @unchanged_when_the_sums_have_another_user(%a: !t) -> (!t, !pooled) {
  %0 = rx.contract %a [0, 2], %a [2, 1] : !t, !t to !t
  %1 = rx.view %0 at #windows : !t to !windows
  %2 = rx.reduce max %1 along [2] : !windows to !pooled
  return %0, %2 : !t, !pooled
}

// CHECK-LABEL: @unchanged_when_windows_overlap
// CHECK-NEXT: rx.contract {{.*}} to tensor<12x12xf32>
func.func @unchanged_when_windows_overlap(%a: !t) -> tensor<12x10xf32> {
  %0 = rx.contract %a [0, 2], %a [2, 1] : !t, !t to !t
  %1 = rx.view %0 at affine_map<(i, j, v) -> (i, j + v)> : !t to tensor<12x10x3xf32>
  %2 = rx.reduce max %1 along [2] : tensor<12x10x3xf32> to tensor<12x10xf32>
  return %2 : tensor<12x10xf32>
}

// CHECK-LABEL: @unchanged_when_windows_are_padded
// CHECK-NEXT: rx.contract {{.*}} to tensor<12x12xf32>
func.func @unchanged_when_windows_are_padded(%a: !t) -> !pooled {
  %0 = rx.contract %a [0, 2], %a [2, 1] : !t, !t to !t
  %1 = rx.view %0 at affine_map<(i, j, v) -> (i, 3 * j + v - 1)> where affine_map<(i, j, v) -> (3 * j + v - 1)> else (1.0 : f32) : !t to !windows
  %2 = rx.reduce max %1 along [2] : !windows to !pooled
  return %2 : !pooled
}

// CHECK-LABEL: @unchanged_when_a_sum_is_read_at_two_places
// CHECK-NEXT: rx.contract {{.*}} to tensor<12x12xf32>
func.func @unchanged_when_a_sum_is_read_at_two_places(%a: !t) -> !pooled {
  %0 = rx.contract %a [0, 2], %a [2, 1] : !t, !t to !t
  %1 = rx.view %0 at affine_map<(i, j) -> (j, i)> : !t to !t
  %2 = arith.addf %0, %1 : !t
  %3 = rx.view %2 at #windows : !t to !windows
  %4 = rx.reduce max %3 along [2] : !windows to !pooled
  return %4 : !pooled
}

// CHECK-LABEL: @unchanged_when_an_axis_indexes_rows_and_columns
// CHECK-NEXT: rx.contract {{.*}} to tensor<12x12xf32>
func.func @unchanged_when_an_axis_indexes_rows_and_columns(%a: !t) -> tensor<48xf32> {
  %0 = rx.contract %a [0, 2], %a [2, 1] : !t, !t to !t
  %1 = rx.view %0 at affine_map<(i, v) -> (i floordiv 4, i mod 4 * 3 + v)> : !t to tensor<48x3xf32>
  %2 = rx.reduce max %1 along [1] : tensor<48x3xf32> to tensor<48xf32>
  return %2 : tensor<48xf32>
}

// CHECK-LABEL: @unchanged_when_the_window_is_large
// CHECK-NEXT: rx.contract {{.*}} to tensor<12x1024xf32>
func.func @unchanged_when_the_window_is_large(%a: !t, %b: tensor<12x1024xf32>) -> !pooled {
  %0 = rx.contract %a [0, 2], %b [2, 1] : !t, tensor<12x1024xf32> to tensor<12x1024xf32>
  %1 = rx.view %0 at affine_map<(i, j, v) -> (i, 256 * j + v)> : tensor<12x1024xf32> to tensor<12x4x256xf32>
  %2 = rx.reduce max %1 along [2] : tensor<12x4x256xf32> to !pooled
  return %2 : !pooled
}

// CHECK-LABEL: @unchanged_when_windows_run_down_the_rows
// CHECK-NEXT: rx.contract {{.*}} to tensor<12x12xf32>
func.func @unchanged_when_windows_run_down_the_rows(%a: !t) -> tensor<4x12xf32> {
  %0 = rx.contract %a [0, 2], %a [2, 1] : !t, !t to !t
  %1 = rx.view %0 at affine_map<(i, j, u) -> (3 * i + u, j)> : !t to tensor<4x12x3xf32>
  %2 = rx.reduce max %1 along [2] : tensor<4x12x3xf32> to tensor<4x12xf32>
  return %2 : tensor<4x12xf32>
}

// CHECK-LABEL: @unchanged_when_deep
// CHECK-NEXT: rx.contract {{.*}} to tensor<12x12xf32>
func.func @unchanged_when_deep(%a: tensor<12x4096xf32>) -> !pooled {
  %0 = rx.contract %a [0, 2], %a [1, 2] : tensor<12x4096xf32>, tensor<12x4096xf32> to !t
  %1 = rx.view %0 at #windows : !t to !windows
  %2 = rx.reduce max %1 along [2] : !windows to !pooled
  return %2 : !pooled
}

// CHECK-LABEL: @phases_go_first_when_filters_are_reduced
// CHECK: rx.contract {{.*}} to tensor<2x8x6xf32>
func.func @phases_go_first_when_filters_are_reduced(%x: tensor<6x4xf32>, %w: tensor<8x2x4xf32>) -> (tensor<12xf32>) {
  %0 = rx.contract %x [1, 3], %w [0, 2, 3] {rx.mask = affine_map<(f, s, p, k) -> (k - p)>} : tensor<6x4xf32>, tensor<8x2x4xf32> to tensor<8x6x2xf32>
  %1 = rx.view %0 at affine_map<(f, o) -> (f, o floordiv 2, o mod 2)> : tensor<8x6x2xf32> to tensor<8x12xf32>
  %2 = rx.reduce min %1 along [0] : tensor<8x12xf32> to tensor<12xf32>
  return %2 : tensor<12xf32>
}

// CHECK-LABEL: @unchanged_when_the_filters_are_stored_too
// CHECK: rx.contract {{.*}} to tensor<8x6x2xf32>
func.func @unchanged_when_the_filters_are_stored_too(%x: tensor<6x4xf32>, %w: tensor<8x2x4xf32>) -> (tensor<8x12xf32>, tensor<12xf32>) {
  %0 = rx.contract %x [1, 3], %w [0, 2, 3] {rx.mask = affine_map<(f, s, p, k) -> (k - p)>} : tensor<6x4xf32>, tensor<8x2x4xf32> to tensor<8x6x2xf32>
  %1 = rx.view %0 at affine_map<(f, o) -> (f, o floordiv 2, o mod 2)> : tensor<8x6x2xf32> to tensor<8x12xf32>
  %2 = rx.reduce min %1 along [0] : tensor<8x12xf32> to tensor<12xf32>
  return %1, %2 : tensor<8x12xf32>, tensor<12xf32>
}
