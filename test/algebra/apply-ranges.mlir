// RUN: rocm-opt %s --rx-apply-ranges --split-input-file | FileCheck %s

// CHECK-LABEL: @tanh_needs_no_clamp
// CHECK:       %[[T:.+]] = math.tanh
// CHECK-NEXT:  return %[[T]]
func.func @tanh_needs_no_clamp(%x: tensor<4x3xf32>) -> tensor<4x3xf32> {
  %t = math.tanh %x : tensor<4x3xf32>
  %low = arith.constant dense<-1.0> : tensor<4x3xf32>
  %high = arith.constant dense<1.0> : tensor<4x3xf32>
  %a = arith.maximumf %t, %low : tensor<4x3xf32>
  %b = arith.minimumf %a, %high : tensor<4x3xf32>
  return %b : tensor<4x3xf32>
}

// -----

// CHECK-LABEL: @square_needs_no_abs
// CHECK:       %[[S:.+]] = arith.mulf
// CHECK-NEXT:  return %[[S]]
func.func @square_needs_no_abs(%x: tensor<4x3xf32>) -> tensor<4x3xf32> {
  %s = arith.mulf %x, %x : tensor<4x3xf32>
  %a = math.absf %s : tensor<4x3xf32>
  return %a : tensor<4x3xf32>
}

// -----

// CHECK-LABEL: @comparison_is_decided
// CHECK-NEXT:  arith.constant dense<false>
// CHECK-NEXT:  return
func.func @comparison_is_decided(%x: tensor<4x3xf32>) -> tensor<4x3xi1> {
  %t = math.tanh %x : tensor<4x3xf32>
  %two = arith.constant dense<2.0> : tensor<4x3xf32>
  %c = arith.cmpf ogt, %t, %two : tensor<4x3xf32>
  return %c : tensor<4x3xi1>
}

// -----

// CHECK-LABEL: @unchanged_when_nan_would_differ
// CHECK:       arith.cmpf olt
func.func @unchanged_when_nan_would_differ(%x: tensor<4x3xf32>) -> tensor<4x3xi1> {
  %t = math.tanh %x : tensor<4x3xf32>
  %two = arith.constant dense<2.0> : tensor<4x3xf32>
  %c = arith.cmpf olt, %t, %two : tensor<4x3xf32>
  return %c : tensor<4x3xi1>
}

// -----

// CHECK-LABEL: @unchanged_when_clamp_may_bind
// CHECK:       arith.minimumf
func.func @unchanged_when_clamp_may_bind(%x: tensor<4x3xf32>) -> tensor<4x3xf32> {
  %t = math.tanh %x : tensor<4x3xf32>
  %high = arith.constant dense<0.5> : tensor<4x3xf32>
  %b = arith.minimumf %t, %high : tensor<4x3xf32>
  return %b : tensor<4x3xf32>
}

// -----

// CHECK-LABEL: @unchanged_when_loser_may_be_nan
// CHECK:       arith.maximumf
func.func @unchanged_when_loser_may_be_nan(%x: tensor<4x3xf32>) -> tensor<4x3xf32> {
  %t = math.tanh %x : tensor<4x3xf32>
  %low = arith.constant dense<2.0> : tensor<4x3xf32>
  %b = arith.maximumf %t, %low : tensor<4x3xf32>
  return %b : tensor<4x3xf32>
}
