// RUN: rocm-opt %s --rx-merge-siblings --split-input-file | FileCheck %s

// CHECK-LABEL: @projections_and_biases_merge
// CHECK:       %[[ALL:.+]] = rx.contract {{.*}} to tensor<4x7xf32>
// CHECK:       %[[SUM:.+]] = arith.addf %[[ALL]]
// CHECK-NEXT:  rx.view %[[SUM]] {{.*}} to tensor<4x2xf32>
// CHECK-NEXT:  rx.view %[[SUM]] {{.*}} to tensor<4x5xf32>
// CHECK-NEXT:  return
func.func @projections_and_biases_merge(%x: tensor<4x3xf32>) -> (tensor<4x2xf32>, tensor<4x5xf32>) {
  %w = rx.weight "w" : tensor<3x2xf32>
  %y = rx.contract %x [0, 2], %w [2, 1] : tensor<4x3xf32>, tensor<3x2xf32> to tensor<4x2xf32>
  %a0 = arith.constant dense<[1.0, 2.0]> : tensor<2xf32>
  %a = rx.view %a0 at affine_map<(i, j) -> (j)> : tensor<2xf32> to tensor<4x2xf32>
  %p = arith.addf %y, %a : tensor<4x2xf32>
  %v = rx.weight "v" : tensor<3x5xf32>
  %z = rx.contract %x [0, 2], %v [2, 1] : tensor<4x3xf32>, tensor<3x5xf32> to tensor<4x5xf32>
  %b0 = arith.constant dense<[3.0, 4.0, 5.0, 6.0, 7.0]> : tensor<5xf32>
  %b = rx.view %b0 at affine_map<(i, j) -> (j)> : tensor<5xf32> to tensor<4x5xf32>
  %q = arith.addf %z, %b : tensor<4x5xf32>
  return %p, %q : tensor<4x2xf32>, tensor<4x5xf32>
}

// -----

// CHECK-LABEL: @unchanged_for_other_data
// CHECK:       rx.contract {{.*}} to tensor<4x2xf32>
// CHECK:       rx.contract {{.*}} to tensor<4x5xf32>
func.func @unchanged_for_other_data(%x: tensor<4x3xf32>, %u: tensor<4x3xf32>) -> (tensor<4x2xf32>, tensor<4x5xf32>) {
  %w = rx.weight "w" : tensor<3x2xf32>
  %y = rx.contract %x [0, 2], %w [2, 1] : tensor<4x3xf32>, tensor<3x2xf32> to tensor<4x2xf32>
  %v = rx.weight "v" : tensor<3x5xf32>
  %z = rx.contract %u [0, 2], %v [2, 1] : tensor<4x3xf32>, tensor<3x5xf32> to tensor<4x5xf32>
  return %y, %z : tensor<4x2xf32>, tensor<4x5xf32>
}

// -----

// CHECK-LABEL: @unchanged_when_operand_is_not_constant
// CHECK:       rx.contract {{.*}} to tensor<4x2xf32>
// CHECK:       rx.contract {{.*}} to tensor<4x5xf32>
func.func @unchanged_when_operand_is_not_constant(%x: tensor<4x3xf32>, %v: tensor<3x5xf32>) -> (tensor<4x2xf32>, tensor<4x5xf32>) {
  %w = rx.weight "w" : tensor<3x2xf32>
  %y = rx.contract %x [0, 2], %w [2, 1] : tensor<4x3xf32>, tensor<3x2xf32> to tensor<4x2xf32>
  %z = rx.contract %x [0, 2], %v [2, 1] : tensor<4x3xf32>, tensor<3x5xf32> to tensor<4x5xf32>
  return %y, %z : tensor<4x2xf32>, tensor<4x5xf32>
}

// -----

// CHECK-LABEL: @unchanged_for_other_labels
// CHECK:       rx.contract {{.*}} to tensor<4x2xf32>
// CHECK:       rx.contract {{.*}} to tensor<4x5xf32>
func.func @unchanged_for_other_labels(%x: tensor<4x3xf32>) -> (tensor<4x2xf32>, tensor<4x5xf32>) {
  %w = rx.weight "w" : tensor<3x2xf32>
  %y = rx.contract %x [0, 2], %w [2, 1] : tensor<4x3xf32>, tensor<3x2xf32> to tensor<4x2xf32>
  %v = rx.weight "turned" : tensor<5x3xf32>
  %z = rx.contract %x [0, 2], %v [1, 2] : tensor<4x3xf32>, tensor<5x3xf32> to tensor<4x5xf32>
  return %y, %z : tensor<4x2xf32>, tensor<4x5xf32>
}

// -----

// CHECK: detail = "would not pay: 2 contractions of one tensor become one", fired = false
// CHECK-LABEL: @unchanged_when_epilogues_would_be_lost
// CHECK:       rx.contract {{.*}} to tensor<4x2xf32>
// CHECK:       rx.contract {{.*}} to tensor<4x5xf32>
func.func @unchanged_when_epilogues_would_be_lost(%x: tensor<4x3xf32>, %r: tensor<4x5xf32>) -> (tensor<4x2xf32>, tensor<4x5xf32>) {
  %w = rx.weight "w" : tensor<3x2xf32>
  %y = rx.contract %x [0, 2], %w [2, 1] : tensor<4x3xf32>, tensor<3x2xf32> to tensor<4x2xf32>
  %p = math.exp %y : tensor<4x2xf32>
  %v = rx.weight "v" : tensor<3x5xf32>
  %z = rx.contract %x [0, 2], %v [2, 1] : tensor<4x3xf32>, tensor<3x5xf32> to tensor<4x5xf32>
  %q = arith.addf %z, %r : tensor<4x5xf32>
  return %p, %q : tensor<4x2xf32>, tensor<4x5xf32>
}

// -----

// CHECK-LABEL: @own_epilogues_end_in_stores
// CHECK:       rx.contract {{.*}} to tensor<4x7xf32>
// CHECK:       %[[P:.+]] = math.exp
// CHECK-NEXT:  rx.materialize %[[P]]
// CHECK:       %[[Q:.+]] = math.tanh
// CHECK-NEXT:  rx.materialize %[[Q]]
func.func @own_epilogues_end_in_stores(%x: tensor<4x3xf32>) -> (tensor<4x2xf32>, tensor<4x5xf32>) {
  %w = rx.weight "w" : tensor<3x2xf32>
  %y = rx.contract %x [0, 2], %w [2, 1] : tensor<4x3xf32>, tensor<3x2xf32> to tensor<4x2xf32>
  %p = math.exp %y : tensor<4x2xf32>
  %v = rx.weight "v" : tensor<3x5xf32>
  %z = rx.contract %x [0, 2], %v [2, 1] : tensor<4x3xf32>, tensor<3x5xf32> to tensor<4x5xf32>
  %q = math.tanh %z : tensor<4x5xf32>
  return %p, %q : tensor<4x2xf32>, tensor<4x5xf32>
}
