// RUN: rocm-opt %s --rx-relax-functions | FileCheck %s

!t = tensor<4xf32>

// CHECK-LABEL: @sigmoid
// CHECK: math.exp {{.*}} fastmath<afn>
// CHECK: arith.divf {{.*}} fastmath<arcp>
func.func @sigmoid(%x: !t) -> !t {
  %one = arith.constant dense<1.0> : !t
  %0 = math.exp %x : !t
  %1 = arith.addf %0, %one : !t
  %2 = arith.divf %one, %1 : !t
  return %2 : !t
}

// CHECK-LABEL: @steps_of_gelu
// CHECK: math.erf {{.*}} fastmath<afn>
// CHECK: math.tanh {{.*}} fastmath<afn>
func.func @steps_of_gelu(%x: !t) -> (!t, !t) {
  %one = arith.constant dense<1.0> : !t
  %0 = math.erf %x : !t
  %1 = arith.addf %0, %one : !t
  %2 = math.tanh %x : !t
  %3 = arith.subf %one, %2 : !t
  return %1, %3 : !t, !t
}

// CHECK-LABEL: @bounded_divisor
// CHECK: arith.divf {{.*}} fastmath<arcp>
func.func @bounded_divisor(%x: !t) -> !t {
  %two = arith.constant dense<2.0> : !t
  %0 = arith.minimumf %x, %two : !t
  %1 = math.exp %0 : !t
  %2 = arith.addf %1, %two : !t
  %3 = arith.divf %x, %2 : !t
  return %3 : !t
}

// CHECK-LABEL: @large_dividend_and_divisor
// CHECK-NOT: arcp
func.func @large_dividend_and_divisor(%x: !t, %y: !t) -> !t {
  %one = arith.constant dense<1.0> : !t
  %0 = math.exp %x : !t
  %1 = arith.addf %0, %one : !t
  %2 = arith.divf %y, %1 : !t
  return %2 : !t
}

// CHECK-LABEL: @small_divisor
// CHECK-NOT: fastmath
func.func @small_divisor(%x: !t) -> !t {
  %one = arith.constant dense<1.0> : !t
  %0 = math.exp %x : !t
  %1 = arith.divf %one, %0 : !t
  return %1 : !t
}

// CHECK-LABEL: @exact_divisor
// CHECK-NOT: fastmath
func.func @exact_divisor(%x: !t) -> !t {
  %one = arith.constant dense<1.0> : !t
  %0 = arith.maximumf %x, %one : !t
  %1 = arith.divf %one, %0 : !t
  return %1 : !t
}

// CHECK-LABEL: @small_addend
// CHECK-NOT: fastmath
func.func @small_addend(%x: !t) -> !t {
  %half = arith.constant dense<0.5> : !t
  %0 = math.tanh %x : !t
  %1 = arith.addf %0, %half : !t
  return %1 : !t
}

// CHECK-LABEL: @another_user
// CHECK-NOT: fastmath
func.func @another_user(%x: !t) -> (!t, !t) {
  %one = arith.constant dense<1.0> : !t
  %0 = math.erf %x : !t
  %1 = arith.addf %0, %one : !t
  return %0, %1 : !t, !t
}

// CHECK-LABEL: @float64
// CHECK-NOT: fastmath
func.func @float64(%x: tensor<4xf64>) -> tensor<4xf64> {
  %one = arith.constant dense<1.0> : tensor<4xf64>
  %0 = math.erf %x : tensor<4xf64>
  %1 = arith.addf %0, %one : tensor<4xf64>
  return %1 : tensor<4xf64>
}
