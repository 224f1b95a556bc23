// RUN: rocm-opt %s --rx-split-sorts | FileCheck %s

// CHECK-LABEL: @few_are_picked_from_the_best_of_each_piece
// CHECK:         rx.sort {{.*}} descending : tensor<2x3x2048xf32> to tensor<2x3x5xi64>
// CHECK:         rx.sort {{.*}} descending : tensor<2x1x15xf32> to tensor<2x1x5xi64>
// CHECK-NOT:     rx.sort
func.func @few_are_picked_from_the_best_of_each_piece(%x: tensor<2x5000xf32>) -> tensor<2x5xi64> {
  %0 = rx.sort %x descending : tensor<2x5000xf32> to tensor<2x5xi64>
  return %0 : tensor<2x5xi64>
}

// CHECK-LABEL: @many_are_merged
// CHECK:         rx.sort %{{[0-9]+}} : tensor<1x3x2048xi32> to tensor<1x3x2048xi64>
// CHECK:         rx.sort {{.*}} merges : tensor<1x2x4096xi32> to tensor<1x2x3000xi64>
// CHECK:         rx.sort {{.*}} merges : tensor<1x1x6000xi32> to tensor<1x1x3000xi64>
// CHECK-NOT:     rx.sort
func.func @many_are_merged(%x: tensor<5000xi32>) -> tensor<3000xi64> {
  %0 = rx.sort %x : tensor<5000xi32> to tensor<3000xi64>
  return %0 : tensor<3000xi64>
}

// CHECK-LABEL: @unchanged_when_a_block_holds_the_row
// CHECK-NEXT:    rx.sort %arg0
// CHECK-NEXT:    return
func.func @unchanged_when_a_block_holds_the_row(%x: tensor<2048xf32>) -> tensor<9xi64> {
  %0 = rx.sort %x : tensor<2048xf32> to tensor<9xi64>
  return %0 : tensor<9xi64>
}
