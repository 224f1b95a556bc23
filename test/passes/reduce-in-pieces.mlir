// RUN: rocm-opt %s --rx-reduce-in-pieces | FileCheck %s

!a = tensor<8192x64xf32>
!row = tensor<8192xf32>

// CHECK-LABEL: @row_of_sums_is_cut_to_fit_tiles
// CHECK:      %[[PIECES:.+]] = rx.reduce max %{{.+}} along [2]
// CHECK-NEXT: rx.reduce max %[[PIECES]] along [1]
func.func @row_of_sums_is_cut_to_fit_tiles(%a: !a, %b: tensor<8192x64xf32>) -> !row {
  %0 = rx.contract %a [0, 2], %b [1, 2] : !a, tensor<8192x64xf32> to tensor<8192x8192xf32>
  %1 = rx.reduce max %0 along [1] : tensor<8192x8192xf32> to !row
  return %1 : !row
}

// CHECK-LABEL: @unchanged_when_the_sums_are_stored_anyway
// CHECK-NOT: along [2]
func.func @unchanged_when_the_sums_are_stored_anyway(%a: !a, %b: tensor<8192x64xf32>) -> (tensor<8192x8192xf32>, !row) {
  %0 = rx.contract %a [0, 2], %b [1, 2] : !a, tensor<8192x64xf32> to tensor<8192x8192xf32>
  %1 = rx.reduce max %0 along [1] : tensor<8192x8192xf32> to !row
  return %0, %1 : tensor<8192x8192xf32>, !row
}

// CHECK-LABEL: @unchanged_when_no_piece_divides_the_row
// CHECK-NOT: along [2]
func.func @unchanged_when_no_piece_divides_the_row(%a: !a, %b: tensor<8191x64xf32>) -> !row {
  %0 = rx.contract %a [0, 2], %b [1, 2] : !a, tensor<8191x64xf32> to tensor<8192x8191xf32>
  %1 = rx.reduce max %0 along [1] : tensor<8192x8191xf32> to !row
  return %1 : !row
}

// CHECK-LABEL: @unchanged_when_the_tensor_is_small
// CHECK-NOT: along [2]
func.func @unchanged_when_the_tensor_is_small(%a: !a, %b: tensor<256x64xf32>) -> !row {
  %0 = rx.contract %a [0, 2], %b [1, 2] : !a, tensor<256x64xf32> to tensor<8192x256xf32>
  %1 = rx.reduce max %0 along [1] : tensor<8192x256xf32> to !row
  return %1 : !row
}

// CHECK-LABEL: @unchanged_when_the_last_axis_is_kept
// CHECK-NOT: along [2]
func.func @unchanged_when_the_last_axis_is_kept(%a: !a, %b: tensor<8192x64xf32>) -> !row {
  %0 = rx.contract %a [0, 2], %b [1, 2] : !a, tensor<8192x64xf32> to tensor<8192x8192xf32>
  %1 = rx.reduce max %0 along [0] : tensor<8192x8192xf32> to !row
  return %1 : !row
}

// CHECK-LABEL: @mean_and_variance_take_one_sweep
// CHECK-COUNT-3: rx.reduce add %{{.+}} along [2]
func.func @mean_and_variance_take_one_sweep(%x: tensor<256x65536xf32>) -> tensor<256xf32> {
  %count = arith.constant dense<65536.0> : tensor<256xf32>
  %0 = rx.reduce add %x along [1] : tensor<256x65536xf32> to tensor<256xf32>
  %mean = arith.divf %0, %count : tensor<256xf32>
  %1 = rx.view %mean at affine_map<(i, j) -> (i)> : tensor<256xf32> to tensor<256x65536xf32>
  %2 = arith.subf %x, %1 : tensor<256x65536xf32>
  %3 = arith.mulf %2, %2 : tensor<256x65536xf32>
  %4 = rx.reduce add %3 along [1] : tensor<256x65536xf32> to tensor<256xf32>
  return %4 : tensor<256xf32>
}

// CHECK-LABEL: @unchanged_when_the_row_stays_in_registers
// CHECK-NOT: along [2]
func.func @unchanged_when_the_row_stays_in_registers(%x: tensor<4096x4096xf32>) -> tensor<4096xf32> {
  %count = arith.constant dense<4096.0> : tensor<4096xf32>
  %0 = rx.reduce add %x along [1] : tensor<4096x4096xf32> to tensor<4096xf32>
  %mean = arith.divf %0, %count : tensor<4096xf32>
  %1 = rx.view %mean at affine_map<(i, j) -> (i)> : tensor<4096xf32> to tensor<4096x4096xf32>
  %2 = arith.subf %x, %1 : tensor<4096x4096xf32>
  %3 = arith.mulf %2, %2 : tensor<4096x4096xf32>
  %4 = rx.reduce add %3 along [1] : tensor<4096x4096xf32> to tensor<4096xf32>
  return %4 : tensor<4096xf32>
}

// CHECK-LABEL: @unchanged_when_a_team_stores_the_row
// CHECK-NOT: along [2]
func.func @unchanged_when_a_team_stores_the_row(%x: tensor<256x65536xf32>) -> (tensor<256xf32>, tensor<256x65536xf32>) {
  %count = arith.constant dense<65536.0> : tensor<256xf32>
  %0 = rx.reduce add %x along [1] : tensor<256x65536xf32> to tensor<256xf32>
  %mean = arith.divf %0, %count : tensor<256xf32>
  %1 = rx.view %mean at affine_map<(i, j) -> (i)> : tensor<256xf32> to tensor<256x65536xf32>
  %2 = arith.subf %x, %1 : tensor<256x65536xf32>
  %3 = arith.mulf %2, %2 : tensor<256x65536xf32>
  %4 = rx.reduce add %3 along [1] : tensor<256x65536xf32> to tensor<256xf32>
  return %4, %2 : tensor<256xf32>, tensor<256x65536xf32>
}

// CHECK-LABEL: @unchanged_when_the_length_is_prime
// CHECK-NOT: along [2]
func.func @unchanged_when_the_length_is_prime(%x: tensor<8x4194301xf32>) -> tensor<8xf32> {
  %count = arith.constant dense<4194301.0> : tensor<8xf32>
  %0 = rx.reduce add %x along [1] : tensor<8x4194301xf32> to tensor<8xf32>
  %mean = arith.divf %0, %count : tensor<8xf32>
  %1 = rx.view %mean at affine_map<(i, j) -> (i)> : tensor<8xf32> to tensor<8x4194301xf32>
  %2 = arith.subf %x, %1 : tensor<8x4194301xf32>
  %3 = arith.mulf %2, %2 : tensor<8x4194301xf32>
  %4 = rx.reduce add %3 along [1] : tensor<8x4194301xf32> to tensor<8xf32>
  return %4 : tensor<8xf32>
}

!long = tensor<8x4194304xf32>

// CHECK-LABEL: @maximum_and_sum_of_powers_take_one_sweep
// CHECK: rx.reduce max %{{.+}} along [2]
// CHECK: arith.maximumf
// CHECK: rx.reduce add %{{.+}} along [2]
// CHECK: rx.reduce add %{{.+}} along [1]
func.func @maximum_and_sum_of_powers_take_one_sweep(%x: !long) -> tensor<8xf32> {
  %peak = rx.reduce max %x along [1] : !long to tensor<8xf32>
  %0 = rx.view %peak at affine_map<(i, j) -> (i)> : tensor<8xf32> to !long
  %1 = arith.subf %x, %0 : !long
  %2 = math.exp %1 : !long
  %3 = rx.reduce add %2 along [1] : !long to tensor<8xf32>
  return %3 : tensor<8xf32>
}

// CHECK-LABEL: @unchanged_when_the_shift_is_not_the_maximum
// CHECK-NOT: along [2]
func.func @unchanged_when_the_shift_is_not_the_maximum(%x: !long) -> tensor<8xf32> {
  %least = rx.reduce min %x along [1] : !long to tensor<8xf32>
  %0 = rx.view %least at affine_map<(i, j) -> (i)> : tensor<8xf32> to !long
  %1 = arith.subf %x, %0 : !long
  %2 = math.exp %1 : !long
  %3 = rx.reduce add %2 along [1] : !long to tensor<8xf32>
  return %3 : tensor<8xf32>
}

// CHECK-LABEL: @rows_first_when_no_piece_of_the_columns_fits
// CHECK:      %[[ROWS:.+]] = rx.reduce max %{{.+}} along [1] : tensor<32x64x95x95xf32>
// CHECK-NEXT: rx.reduce max %[[ROWS]] along [1, 2]
func.func @rows_first_when_no_piece_of_the_columns_fits(%w: tensor<64x8xf32>, %x: tensor<32x8x95x95xf32>) -> tensor<32xf32> {
  %0 = rx.contract %w [1, 4], %x [0, 4, 2, 3] : tensor<64x8xf32>, tensor<32x8x95x95xf32> to tensor<32x64x95x95xf32>
  %1 = rx.reduce max %0 along [1, 2, 3] : tensor<32x64x95x95xf32> to tensor<32xf32>
  return %1 : tensor<32xf32>
}
