// RUN: rocm-opt %s --rx-gather-affine --canonicalize --split-input-file | FileCheck %s

// CHECK-LABEL: @two_multiply_adds_become_one
// CHECK-DAG:   %[[A:.+]] = arith.constant dense<1.500000e+01>
// CHECK-DAG:   %[[B:.+]] = arith.constant dense<3.000000e+00>
// CHECK:       %[[P:.+]] = arith.mulf %arg0, %[[A]]
// CHECK-NEXT:  arith.addf %[[P]], %[[B]]
// CHECK-NEXT:  return
func.func @two_multiply_adds_become_one(%x: tensor<4x3xf32>) -> tensor<4x3xf32> {
  %c0 = arith.constant dense<3.0> : tensor<4x3xf32>
  %v0 = arith.mulf %x, %c0 : tensor<4x3xf32>
  %c1 = arith.constant dense<1.0> : tensor<4x3xf32>
  %v1 = arith.addf %v0, %c1 : tensor<4x3xf32>
  %c2 = arith.constant dense<5.0> : tensor<4x3xf32>
  %v2 = arith.mulf %v1, %c2 : tensor<4x3xf32>
  %c3 = arith.constant dense<2.0> : tensor<4x3xf32>
  %v3 = arith.subf %v2, %c3 : tensor<4x3xf32>
  return %v3 : tensor<4x3xf32>
}

// -----

// CHECK-LABEL: @unchanged_when_shift_is_exact
// CHECK:       arith.subf %arg0
// CHECK-NEXT:  arith.mulf
// CHECK-NEXT:  arith.addf
func.func @unchanged_when_shift_is_exact(%x: tensor<4x3xf32>) -> tensor<4x3xf32> {
  %c0 = arith.constant dense<1000.0> : tensor<4x3xf32>
  %v0 = arith.subf %x, %c0 : tensor<4x3xf32>
  %c1 = arith.constant dense<5.0> : tensor<4x3xf32>
  %v1 = arith.mulf %v0, %c1 : tensor<4x3xf32>
  %c2 = arith.constant dense<2.0> : tensor<4x3xf32>
  %v2 = arith.addf %v1, %c2 : tensor<4x3xf32>
  return %v2 : tensor<4x3xf32>
}

// -----

// CHECK-LABEL: @unchanged_when_first_scale_is_exact
// CHECK:       arith.mulf %arg0
// CHECK-NEXT:  arith.subf
// CHECK-NEXT:  arith.mulf
func.func @unchanged_when_first_scale_is_exact(%x: tensor<4x3xf32>) -> tensor<4x3xf32> {
  %c0 = arith.constant dense<0.5> : tensor<4x3xf32>
  %v0 = arith.mulf %x, %c0 : tensor<4x3xf32>
  %c1 = arith.constant dense<1000.0> : tensor<4x3xf32>
  %v1 = arith.subf %v0, %c1 : tensor<4x3xf32>
  %c2 = arith.constant dense<5.0> : tensor<4x3xf32>
  %v2 = arith.mulf %v1, %c2 : tensor<4x3xf32>
  return %v2 : tensor<4x3xf32>
}

// -----

// CHECK-LABEL: @unchanged_before_floor
// CHECK:       arith.divf %arg0
// CHECK-NEXT:  arith.mulf
// CHECK-NEXT:  math.floor
func.func @unchanged_before_floor(%x: tensor<4x3xf32>) -> tensor<4x3xf32> {
  %c0 = arith.constant dense<3.0> : tensor<4x3xf32>
  %v0 = arith.divf %x, %c0 : tensor<4x3xf32>
  %c1 = arith.constant dense<5.0> : tensor<4x3xf32>
  %v1 = arith.mulf %v0, %c1 : tensor<4x3xf32>
  %r = math.floor %v1 : tensor<4x3xf32>
  return %r : tensor<4x3xf32>
}

// -----

// CHECK-LABEL: @unchanged_when_product_is_extreme
// CHECK:       arith.mulf %arg0
// CHECK-NEXT:  arith.mulf
func.func @unchanged_when_product_is_extreme(%x: tensor<4x3xf32>) -> tensor<4x3xf32> {
  %c0 = arith.constant dense<1.0e12> : tensor<4x3xf32>
  %v0 = arith.mulf %x, %c0 : tensor<4x3xf32>
  %c1 = arith.constant dense<1.0e12> : tensor<4x3xf32>
  %v1 = arith.mulf %v0, %c1 : tensor<4x3xf32>
  return %v1 : tensor<4x3xf32>
}
