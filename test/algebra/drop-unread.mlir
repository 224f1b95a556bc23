// RUN: rocm-opt %s --rx-drop-unread --split-input-file | FileCheck %s

// CHECK: detail = "only 2 of 16 results are read", fired = true
// CHECK-LABEL: @only_last_row_is_computed
// CHECK:       rx.contract {{.*}} to tensor<1x2xf32>
// CHECK:       math.tanh {{.*}} : tensor<1x2xf32>
func.func @only_last_row_is_computed(%x: tensor<8x3xf32>) -> tensor<2xf32> {
  %w = rx.weight "w" : tensor<3x2xf32>
  %y = rx.contract %x [0, 2], %w [2, 1] : tensor<8x3xf32>, tensor<3x2xf32> to tensor<8x2xf32>
  %t = math.tanh %y : tensor<8x2xf32>
  %r = rx.view %t at affine_map<(j) -> (7, j)> : tensor<8x2xf32> to tensor<2xf32>
  return %r : tensor<2xf32>
}

// -----

// CHECK-LABEL: @two_users_share_a_strided_box
// CHECK:       rx.contract {{.*}} to tensor<2x2xf32>
func.func @two_users_share_a_strided_box(%x: tensor<8x3xf32>) -> (tensor<2xf32>, tensor<2xf32>) {
  %w = rx.weight "w" : tensor<3x2xf32>
  %y = rx.contract %x [0, 2], %w [2, 1] : tensor<8x3xf32>, tensor<3x2xf32> to tensor<8x2xf32>
  %t = math.tanh %y : tensor<8x2xf32>
  %a = rx.view %t at affine_map<(j) -> (1, j)> : tensor<8x2xf32> to tensor<2xf32>
  %b = rx.view %t at affine_map<(j) -> (6, j)> : tensor<8x2xf32> to tensor<2xf32>
  return %a, %b : tensor<2xf32>, tensor<2xf32>
}

// -----

// CHECK-LABEL: @unchanged_when_another_user_reads_all
// CHECK:       rx.contract %arg0 {{.*}} to tensor<8x2xf32>
// CHECK-NOT:   rx.contract
func.func @unchanged_when_another_user_reads_all(%x: tensor<8x3xf32>) -> (tensor<2xf32>, tensor<8x2xf32>) {
  %w = rx.weight "w" : tensor<3x2xf32>
  %y = rx.contract %x [0, 2], %w [2, 1] : tensor<8x3xf32>, tensor<3x2xf32> to tensor<8x2xf32>
  %t = math.tanh %y : tensor<8x2xf32>
  %r = rx.view %t at affine_map<(j) -> (7, j)> : tensor<8x2xf32> to tensor<2xf32>
  return %r, %t : tensor<2xf32>, tensor<8x2xf32>
}

// -----

// CHECK-LABEL: @unchanged_when_only_an_edge_is_unread
// CHECK:       rx.contract %arg0 {{.*}} to tensor<8x2xf32>
func.func @unchanged_when_only_an_edge_is_unread(%x: tensor<8x3xf32>) -> tensor<7x2xf32> {
  %w = rx.weight "w" : tensor<3x2xf32>
  %y = rx.contract %x [0, 2], %w [2, 1] : tensor<8x3xf32>, tensor<3x2xf32> to tensor<8x2xf32>
  %t = math.tanh %y : tensor<8x2xf32>
  %r = rx.view %t at affine_map<(i, j) -> (i, j)> : tensor<8x2xf32> to tensor<7x2xf32>
  return %r : tensor<7x2xf32>
}
