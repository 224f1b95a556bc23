// RUN: rocm-opt %s --rx-widen-weight-arithmetic --cse | FileCheck %s

!t = tensor<4xf32>

// CHECK-LABEL: @chain_rounds_once
// CHECK-NEXT: %[[W:.+]] = rx.weight
// CHECK-NEXT: %[[WIDE:.+]] = arith.extf %[[W]] : tensor<4xf32> to tensor<4xf64>
// CHECK-NEXT: %[[ROOT:.+]] = math.sqrt %[[WIDE]]
// CHECK-NEXT: %[[PAD:.+]] = rx.view %[[ROOT]] {{.*}} else(1.0{{.*}} : f64)
// CHECK-NEXT: %[[SUM:.+]] = rx.reduce add %[[PAD]]
// CHECK-NEXT: %[[NARROW:.+]] = arith.truncf %[[SUM]] : tensor<f64> to tensor<f32>
// CHECK-NEXT: return %[[NARROW]]
func.func @chain_rounds_once() -> tensor<f32> {
  %w = rx.weight "w" : !t
  %0 = math.sqrt %w : !t
  %1 = rx.view %0 at affine_map<(i) -> (i)> where affine_map<(i) -> (3 - i)> else (1.0 : f32) : !t to tensor<6xf32>
  %2 = rx.reduce add %1 along [0] : tensor<6xf32> to tensor<f32>
  return %2 : tensor<f32>
}

// CHECK-LABEL: @rounds_before_a_broadcast
// CHECK:      %[[NARROW:.+]] = arith.truncf {{.*}} to tensor<4xf32>
// CHECK-NEXT: rx.view %[[NARROW]]
func.func @rounds_before_a_broadcast() -> tensor<9x4xf32> {
  %w = rx.weight "w" : !t
  %0 = math.sqrt %w : !t
  %1 = rx.view %0 at affine_map<(i, j) -> (j)> : !t to tensor<9x4xf32>
  return %1 : tensor<9x4xf32>
}

// CHECK-LABEL: @unchanged_when_summed_weights_are_a_matrix
// CHECK: rx.contract %arg0 {{.*}} to tensor<8x4xf32>
func.func @unchanged_when_summed_weights_are_a_matrix(%x: tensor<8x4xf32>) -> tensor<8x4xf32> {
  %w = rx.weight "w" : tensor<4x4x2xf32>
  %0 = rx.reduce add %w along [2] : tensor<4x4x2xf32> to tensor<4x4xf32>
  %1 = rx.contract %x [0, 2], %0 [2, 1] : tensor<8x4xf32>, tensor<4x4xf32> to tensor<8x4xf32>
  return %1 : tensor<8x4xf32>
}

// CHECK-LABEL: @unchanged_when_an_input_takes_part
// CHECK-NOT: f64
func.func @unchanged_when_an_input_takes_part(%x: !t) -> !t {
  %w = rx.weight "w" : !t
  %0 = arith.mulf %w, %x : !t
  return %0 : !t
}

// CHECK-LABEL: @unchanged_when_nothing_rounds
// CHECK-NOT: f64
func.func @unchanged_when_nothing_rounds() -> tensor<f32> {
  %w = rx.weight "w" : !t
  %0 = arith.negf %w : !t
  %1 = rx.reduce max %0 along [0] : !t to tensor<f32>
  return %1 : tensor<f32>
}

// CHECK-LABEL: @unchanged_when_the_function_is_transcendental
// CHECK-NOT: f64
func.func @unchanged_when_the_function_is_transcendental() -> !t {
  %w = rx.weight "w" : !t
  %0 = math.exp %w : !t
  return %0 : !t
}

// CHECK-LABEL: @unchanged_when_not_fp32
// CHECK-NOT: f64
func.func @unchanged_when_not_fp32() -> tensor<4xf16> {
  %w = rx.weight "half" : tensor<4xf16>
  %0 = arith.mulf %w, %w : tensor<4xf16>
  return %0 : tensor<4xf16>
}
