// RUN: %rocm_opt %s --load-pass-plugin=%plugin --pass-pipeline='builtin.module(delay-negation)' \
// RUN:   | %filecheck %s

// CHECK-LABEL: @negates_the_minimum
// CHECK-NEXT:    %[[MIN:.+]] = rx.reduce min %arg0
// CHECK-NEXT:    arith.negf %[[MIN]] : tensor<4xf32>
func.func @negates_the_minimum(%x: tensor<4x9xf32>) -> tensor<4xf32> {
  %negated = arith.negf %x : tensor<4x9xf32>
  %max = rx.reduce max %negated along [1] : tensor<4x9xf32> to tensor<4xf32>
  return %max : tensor<4xf32>
}

// CHECK-LABEL: @unchanged_for_a_product
// CHECK-NEXT:    arith.negf
// CHECK-NEXT:    rx.reduce mul
func.func @unchanged_for_a_product(%x: tensor<4x9xf32>) -> tensor<4xf32> {
  %negated = arith.negf %x : tensor<4x9xf32>
  %product = rx.reduce mul %negated along [1] : tensor<4x9xf32> to tensor<4xf32>
  return %product : tensor<4xf32>
}

// CHECK-LABEL: @unchanged_when_the_negation_is_needed
// CHECK-NEXT:    arith.negf
// CHECK-NEXT:    rx.reduce max
func.func @unchanged_when_the_negation_is_needed(%x: tensor<4x9xf32>)
    -> (tensor<4xf32>, tensor<4x9xf32>) {
  %negated = arith.negf %x : tensor<4x9xf32>
  %max = rx.reduce max %negated along [1] : tensor<4x9xf32> to tensor<4xf32>
  return %max, %negated : tensor<4xf32>, tensor<4x9xf32>
}
