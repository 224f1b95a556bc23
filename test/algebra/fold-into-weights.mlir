// RUN: rocm-opt %s --rx-fold-into-weights --rx-compose-views --split-input-file | FileCheck %s

// CHECK-LABEL: @norm_folds_through_reshape
// CHECK:       arith.divf {{.*}} : tensor<2x3x2xf32>
// CHECK:       %[[Y:.+]] = rx.contract
// CHECK-NEXT:  %[[FLAT:.+]] = rx.view %[[Y]]
// CHECK:       %[[R:.+]] = arith.addf %[[FLAT]]
// CHECK-NEXT:  return %[[R]]
func.func @norm_folds_through_reshape(%x: tensor<4x2x3xf32>) -> tensor<4x4xf32> {
  %w = rx.weight "grouped" : tensor<2x3x2xf32>
  %y = rx.contract %x [0, 1, 3], %w [1, 3, 2] : tensor<4x2x3xf32>, tensor<2x3x2xf32> to tensor<4x2x2xf32>
  %f = rx.view %y at affine_map<(i, c) -> (i, c floordiv 2, c mod 2)> : tensor<4x2x2xf32> to tensor<4x4xf32>
  %b0 = arith.constant dense<[1.0, 2.0, 3.0, 4.0]> : tensor<4xf32>
  %b = rx.view %b0 at affine_map<(i, j) -> (j)> : tensor<4xf32> to tensor<4x4xf32>
  %s0 = arith.constant dense<[0.5, -3.0, 2.0, 7.0]> : tensor<4xf32>
  %s = rx.view %s0 at affine_map<(i, j) -> (j)> : tensor<4xf32> to tensor<4x4xf32>
  %h = arith.addf %f, %b : tensor<4x4xf32>
  %n = arith.divf %h, %s : tensor<4x4xf32>
  %r = arith.subf %n, %b : tensor<4x4xf32>
  return %r : tensor<4x4xf32>
}

// -----

// CHECK-LABEL: @input_scale_folds
// CHECK:       %[[W:.+]] = arith.mulf {{.*}} : tensor<2x3xf32>
// CHECK:       rx.contract %arg0 [0, 2], %[[W]]
func.func @input_scale_folds(%x: tensor<4x3xf32>) -> tensor<4x2xf32> {
  %w = rx.weight "w" : tensor<3x2xf32>
  %s0 = arith.constant dense<[0.5, -3.0, 2.0]> : tensor<3xf32>
  %s = rx.view %s0 at affine_map<(i, j) -> (j)> : tensor<3xf32> to tensor<4x3xf32>
  %h = arith.mulf %x, %s : tensor<4x3xf32>
  %y = rx.contract %h [0, 2], %w [2, 1] : tensor<4x3xf32>, tensor<3x2xf32> to tensor<4x2xf32>
  return %y : tensor<4x2xf32>
}

// -----

// CHECK-LABEL: @shift_of_one_sign_moves
// CHECK:       %[[E:.+]] = math.exp
// CHECK:       %[[Y:.+]] = rx.contract %[[E]]
// CHECK:       arith.addf %[[Y]]
func.func @shift_of_one_sign_moves(%x: tensor<640x3xf32>) -> tensor<640x2xf32> {
  %w = rx.weight "w" : tensor<3x2xf32>
  %e = math.exp %x : tensor<640x3xf32>
  %b = arith.constant dense<1.5> : tensor<640x3xf32>
  %h = arith.addf %e, %b : tensor<640x3xf32>
  %y = rx.contract %h [0, 2], %w [2, 1] : tensor<640x3xf32>, tensor<3x2xf32> to tensor<640x2xf32>
  return %y : tensor<640x2xf32>
}

// -----

// CHECK-LABEL: @unchanged_when_shift_may_cancel
// CHECK:       %[[H:.+]] = arith.subf
// CHECK-NEXT:  rx.contract %[[H]]
func.func @unchanged_when_shift_may_cancel(%x: tensor<640x3xf32>) -> tensor<640x2xf32> {
  %w = rx.weight "w" : tensor<3x2xf32>
  %e = math.exp %x : tensor<640x3xf32>
  %b = arith.constant dense<1.5> : tensor<640x3xf32>
  %h = arith.subf %e, %b : tensor<640x3xf32>
  %y = rx.contract %h [0, 2], %w [2, 1] : tensor<640x3xf32>, tensor<3x2xf32> to tensor<640x2xf32>
  return %y : tensor<640x2xf32>
}

// -----

// CHECK: detail = "the unscaled values have another user", fired = false
// CHECK-LABEL: @unchanged_with_second_user
// CHECK:       %[[Y:.+]] = rx.contract
// CHECK:       arith.mulf %[[Y]]
func.func @unchanged_with_second_user(%x: tensor<4x3xf32>) -> (tensor<4x2xf32>, tensor<4x2xf32>) {
  %w = rx.weight "w" : tensor<3x2xf32>
  %y = rx.contract %x [0, 2], %w [2, 1] : tensor<4x3xf32>, tensor<3x2xf32> to tensor<4x2xf32>
  %s0 = arith.constant dense<[3.0, 5.0]> : tensor<2xf32>
  %s = rx.view %s0 at affine_map<(i, j) -> (j)> : tensor<2xf32> to tensor<4x2xf32>
  %r = arith.mulf %y, %s : tensor<4x2xf32>
  return %r, %y : tensor<4x2xf32>, tensor<4x2xf32>
}

// -----

// CHECK-LABEL: @unchanged_when_scale_varies_by_row
// CHECK:       %[[Y:.+]] = rx.contract
// CHECK:       arith.mulf %[[Y]]
func.func @unchanged_when_scale_varies_by_row(%x: tensor<4x3xf32>) -> tensor<4x2xf32> {
  %w = rx.weight "w" : tensor<3x2xf32>
  %y = rx.contract %x [0, 2], %w [2, 1] : tensor<4x3xf32>, tensor<3x2xf32> to tensor<4x2xf32>
  %s0 = arith.constant dense<[1.0, 2.0, 3.0, 4.0]> : tensor<4xf32>
  %s = rx.view %s0 at affine_map<(i, j) -> (i)> : tensor<4xf32> to tensor<4x2xf32>
  %r = arith.mulf %y, %s : tensor<4x2xf32>
  return %r : tensor<4x2xf32>
}

// -----

// CHECK-LABEL: @unchanged_when_input_scale_varies_by_row
// CHECK:       %[[H:.+]] = arith.mulf %arg0
// CHECK-NEXT:  rx.contract %[[H]]
func.func @unchanged_when_input_scale_varies_by_row(%x: tensor<4x3xf32>) -> tensor<4x2xf32> {
  %w = rx.weight "w" : tensor<3x2xf32>
  %s0 = arith.constant dense<[1.0, 2.0, 3.0, 4.0]> : tensor<4xf32>
  %s = rx.view %s0 at affine_map<(i, j) -> (i)> : tensor<4xf32> to tensor<4x3xf32>
  %h = arith.mulf %x, %s : tensor<4x3xf32>
  %y = rx.contract %h [0, 2], %w [2, 1] : tensor<4x3xf32>, tensor<3x2xf32> to tensor<4x2xf32>
  return %y : tensor<4x2xf32>
}

// -----

// CHECK-LABEL: @unchanged_when_dividing_by_zero
// CHECK:       %[[Y:.+]] = rx.contract
// CHECK:       arith.divf %[[Y]]
func.func @unchanged_when_dividing_by_zero(%x: tensor<4x3xf32>) -> tensor<4x2xf32> {
  %w = rx.weight "w" : tensor<3x2xf32>
  %y = rx.contract %x [0, 2], %w [2, 1] : tensor<4x3xf32>, tensor<3x2xf32> to tensor<4x2xf32>
  %s0 = arith.constant dense<[1.0, 0.0]> : tensor<2xf32>
  %s = rx.view %s0 at affine_map<(i, j) -> (j)> : tensor<2xf32> to tensor<4x2xf32>
  %r = arith.divf %y, %s : tensor<4x2xf32>
  return %r : tensor<4x2xf32>
}

// -----

// CHECK-LABEL: @unchanged_when_scale_is_replaceable
// CHECK:       %[[Y:.+]] = rx.contract
// CHECK:       arith.mulf %[[Y]]
func.func @unchanged_when_scale_is_replaceable(%x: tensor<4x3xf32>) -> tensor<4x2xf32> {
  %w = rx.weight "w" : tensor<3x2xf32>
  %y = rx.contract %x [0, 2], %w [2, 1] : tensor<4x3xf32>, tensor<3x2xf32> to tensor<4x2xf32>
  %s0 = rx.weight "scale" replaceable : tensor<2xf32>
  %s = rx.view %s0 at affine_map<(i, j) -> (j)> : tensor<2xf32> to tensor<4x2xf32>
  %r = arith.mulf %y, %s : tensor<4x2xf32>
  return %r : tensor<4x2xf32>
}

// -----

// CHECK-LABEL: @unchanged_when_view_mixes_rows_and_columns
// CHECK:       %[[F:.+]] = rx.view
// CHECK:       arith.mulf %[[F]]
func.func @unchanged_when_view_mixes_rows_and_columns(%x: tensor<4x3xf32>) -> tensor<2x4xf32> {
  %w = rx.weight "w" : tensor<3x2xf32>
  %y = rx.contract %x [0, 2], %w [2, 1] : tensor<4x3xf32>, tensor<3x2xf32> to tensor<4x2xf32>
  %f = rx.view %y at affine_map<(i, j) -> (i * 2 + j floordiv 2, j mod 2)> : tensor<4x2xf32> to tensor<2x4xf32>
  %s0 = arith.constant dense<[1.0, 2.0, 3.0, 4.0]> : tensor<4xf32>
  %s = rx.view %s0 at affine_map<(i, j) -> (j)> : tensor<4xf32> to tensor<2x4xf32>
  %r = arith.mulf %f, %s : tensor<2x4xf32>
  return %r : tensor<2x4xf32>
}

// -----

// CHECK-LABEL: @unchanged_for_fp16
// CHECK:       %[[Y:.+]] = rx.contract
// CHECK:       arith.mulf %[[Y]]
func.func @unchanged_for_fp16(%x: tensor<4x3xf16>) -> tensor<4x2xf16> {
  %w = rx.weight "half" : tensor<3x2xf16>
  %y = rx.contract %x [0, 2], %w [2, 1] : tensor<4x3xf16>, tensor<3x2xf16> to tensor<4x2xf16>
  %s = arith.constant dense<3.0> : tensor<4x2xf16>
  %r = arith.mulf %y, %s : tensor<4x2xf16>
  return %r : tensor<4x2xf16>
}

// -----

// CHECK-LABEL: @unchanged_before_floor
// CHECK:       %[[Y:.+]] = rx.contract
// CHECK:       arith.divf %[[Y]]
func.func @unchanged_before_floor(%x: tensor<4x3xf32>) -> tensor<4x2xf32> {
  %w = rx.weight "w" : tensor<3x2xf32>
  %y = rx.contract %x [0, 2], %w [2, 1] : tensor<4x3xf32>, tensor<3x2xf32> to tensor<4x2xf32>
  %s = arith.constant dense<3.0> : tensor<4x2xf32>
  %q = arith.divf %y, %s : tensor<4x2xf32>
  %r = math.floor %q : tensor<4x2xf32>
  return %r : tensor<4x2xf32>
}
