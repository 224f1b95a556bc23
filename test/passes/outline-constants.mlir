// RUN: rocm-opt %s --rx-outline-constants | FileCheck %s

// CHECK-LABEL: @tables_become_weights
// CHECK-NEXT: %[[FLOATS:.+]] = rx.weight "rx.table.0" : tensor<2xf32>
// CHECK-NEXT: %[[BOOLS:.+]] = rx.weight "rx.table.1" : tensor<3xi1>
// CHECK-NEXT: return %[[FLOATS]], %[[BOOLS]]
func.func @tables_become_weights() -> (tensor<2xf32>, tensor<3xi1>) {
  %0 = arith.constant dense<[1.0, 2.0]> : tensor<2xf32>
  %1 = arith.constant dense<[true, false, true]> : tensor<3xi1>
  return %0, %1 : tensor<2xf32>, tensor<3xi1>
}

// CHECK-LABEL: @unchanged_when_a_splat
// CHECK-NEXT: arith.constant
func.func @unchanged_when_a_splat() -> tensor<2xf32> {
  %0 = arith.constant dense<[2.0, 2.0]> : tensor<2xf32>
  return %0 : tensor<2xf32>
}
