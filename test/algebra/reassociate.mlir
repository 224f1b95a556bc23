// RUN: rocm-opt %s --rx-reassociate --split-input-file | FileCheck %s

// CHECK-LABEL: @weights_multiply_first
// CHECK:       %[[AB:.+]] = rx.contract {{.*}} to tensor<2x3xf32>
// CHECK:       rx.contract %arg0 [0, 2], %[[AB]]
// CHECK-NEXT:  return
func.func @weights_multiply_first(%x: tensor<16x3xf32>) -> tensor<16x2xf32> {
  %a = rx.weight "a" : tensor<3x8xf32>
  %b = rx.weight "b" : tensor<8x2xf32>
  %h = rx.contract %x [0, 2], %a [2, 1] : tensor<16x3xf32>, tensor<3x8xf32> to tensor<16x8xf32>
  %y = rx.contract %h [0, 2], %b [2, 1] : tensor<16x8xf32>, tensor<8x2xf32> to tensor<16x2xf32>
  return %y : tensor<16x2xf32>
}

// -----

// CHECK-LABEL: @unchanged_with_second_user
// CHECK:       %[[H:.+]] = rx.contract %arg0
// CHECK-NEXT:  rx.contract %[[H]]
func.func @unchanged_with_second_user(%x: tensor<16x3xf32>) -> (tensor<16x2xf32>, tensor<16x8xf32>) {
  %a = rx.weight "a" : tensor<3x8xf32>
  %b = rx.weight "b" : tensor<8x2xf32>
  %h = rx.contract %x [0, 2], %a [2, 1] : tensor<16x3xf32>, tensor<3x8xf32> to tensor<16x8xf32>
  %y = rx.contract %h [0, 2], %b [2, 1] : tensor<16x8xf32>, tensor<8x2xf32> to tensor<16x2xf32>
  return %y, %h : tensor<16x2xf32>, tensor<16x8xf32>
}

// -----

// CHECK-LABEL: @unchanged_when_factors_are_thin
// CHECK:       %[[H:.+]] = rx.contract %arg0
// CHECK-NEXT:  rx.contract %[[H]]
func.func @unchanged_when_factors_are_thin(%x: tensor<16x4096xf32>) -> tensor<16x4096xf32> {
  %a = rx.weight "down" : tensor<4096x2xf32>
  %b = rx.weight "up" : tensor<2x4096xf32>
  %h = rx.contract %x [0, 2], %a [2, 1] : tensor<16x4096xf32>, tensor<4096x2xf32> to tensor<16x2xf32>
  %y = rx.contract %h [0, 2], %b [2, 1] : tensor<16x2xf32>, tensor<2x4096xf32> to tensor<16x4096xf32>
  return %y : tensor<16x4096xf32>
}

// -----

// CHECK-LABEL: @unchanged_across_padding
// CHECK:       %[[H:.+]] = rx.contract %arg0
// CHECK-NEXT:  rx.view %[[H]]
func.func @unchanged_across_padding(%x: tensor<16x3xf32>) -> tensor<16x2xf32> {
  %a = rx.weight "a" : tensor<3x8xf32>
  %b = rx.weight "b" : tensor<8x2xf32>
  %h = rx.contract %x [0, 2], %a [2, 1] : tensor<16x3xf32>, tensor<3x8xf32> to tensor<16x8xf32>
  %p = rx.view %h at affine_map<(i, j) -> (i - 1, j)> where affine_map<(i, j) -> (i - 1)> else (0.0 : f32) : tensor<16x8xf32> to tensor<16x8xf32>
  %y = rx.contract %p [0, 2], %b [2, 1] : tensor<16x8xf32>, tensor<8x2xf32> to tensor<16x2xf32>
  return %y : tensor<16x2xf32>
}

// -----

// CHECK-LABEL: @weighted_sum_of_padded_batches
// CHECK:       %[[SCALED:.+]] = rx.contract {{.*}} to tensor<2x3x4xf32>
// CHECK:       %[[X:.+]] = rx.view %arg0 {{.*}} where
// CHECK-NEXT:  rx.contract %[[X]] {{.*}}, %[[SCALED]]
// CHECK-NEXT:  return
func.func @weighted_sum_of_padded_batches(%x: tensor<2x16x4xf32>) -> tensor<16x2xf32> {
  %a = rx.weight "a" : tensor<2x4x2xf32>
  %s = rx.weight "s" : tensor<3xf32>
  %h = rx.contract %x [0, 1, 3], %a [0, 3, 2] : tensor<2x16x4xf32>, tensor<2x4x2xf32> to tensor<2x16x2xf32>
  %p = rx.view %h at affine_map<(c, i, j) -> (c - 1, i, j)> where affine_map<(c, i, j) -> (c - 1)> else (0.0 : f32) : tensor<2x16x2xf32> to tensor<3x16x2xf32>
  %y = rx.contract %p [2, 0, 1], %s [2] : tensor<3x16x2xf32>, tensor<3xf32> to tensor<16x2xf32>
  return %y : tensor<16x2xf32>
}
