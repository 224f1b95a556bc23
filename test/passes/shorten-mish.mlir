// RUN: rocm-opt %s --rx-shorten-mish | FileCheck %s

!t = tensor<4xf32>
!half = tensor<4xf16>

// CHECK-LABEL: @one_exponential_is_left
// CHECK-NOT:     math.
// CHECK:         math.exp
// CHECK-NOT:     math.
// CHECK:         return
func.func @one_exponential_is_left(%x: !t) -> !t {
  %zero = arith.constant dense<0.0> : !t
  %threshold = arith.constant dense<20.0> : !t
  %0 = math.absf %x : !t
  %1 = arith.negf %0 : !t
  %2 = math.exp %1 : !t
  %3 = math.log1p %2 : !t
  %4 = arith.maximumf %x, %zero : !t
  %5 = arith.addf %4, %3 : !t
  %6 = arith.cmpf ogt, %x, %threshold : !t
  %7 = arith.select %6, %x, %5 : tensor<4xi1>, !t
  %8 = math.tanh %7 : !t
  return %8 : !t
}

// CHECK-LABEL: @unchanged_when_the_threshold_is_low
// CHECK:         math.tanh
func.func @unchanged_when_the_threshold_is_low(%x: !t) -> !t {
  %zero = arith.constant dense<0.0> : !t
  %threshold = arith.constant dense<2.0> : !t
  %0 = math.absf %x : !t
  %1 = arith.negf %0 : !t
  %2 = math.exp %1 : !t
  %3 = math.log1p %2 : !t
  %4 = arith.maximumf %x, %zero : !t
  %5 = arith.addf %4, %3 : !t
  %6 = arith.cmpf ogt, %x, %threshold : !t
  %7 = arith.select %6, %x, %5 : tensor<4xi1>, !t
  %8 = math.tanh %7 : !t
  return %8 : !t
}

// CHECK-LABEL: @unchanged_when_the_terms_are_of_two_values
// CHECK:         math.tanh
func.func @unchanged_when_the_terms_are_of_two_values(%x: !t, %y: !t) -> !t {
  %zero = arith.constant dense<0.0> : !t
  %0 = math.absf %x : !t
  %1 = arith.negf %0 : !t
  %2 = math.exp %1 : !t
  %3 = math.log1p %2 : !t
  %4 = arith.maximumf %y, %zero : !t
  %5 = arith.addf %4, %3 : !t
  %6 = math.tanh %5 : !t
  return %6 : !t
}

// CHECK-LABEL: @unchanged_in_halves
// CHECK:         math.tanh
func.func @unchanged_in_halves(%x: !half) -> !half {
  %floor = arith.constant dense<0.0> : !half
  %threshold = arith.constant dense<20.0> : !half
  %0 = math.absf %x : !half
  %1 = arith.negf %0 : !half
  %2 = math.exp %1 : !half
  %3 = math.log1p %2 : !half
  %4 = arith.maximumf %x, %floor : !half
  %5 = arith.addf %4, %3 : !half
  %6 = arith.cmpf ogt, %x, %threshold : !half
  %7 = arith.select %6, %x, %5 : tensor<4xi1>, !half
  %8 = math.tanh %7 : !half
  return %8 : !half
}

// CHECK-LABEL: @unchanged_when_x_is_taken_below_the_threshold
// CHECK:         math.tanh
func.func @unchanged_when_x_is_taken_below_the_threshold(%x: !t) -> !t {
  %floor = arith.constant dense<0.0> : !t
  %threshold = arith.constant dense<20.0> : !t
  %0 = math.absf %x : !t
  %1 = arith.negf %0 : !t
  %2 = math.exp %1 : !t
  %3 = math.log1p %2 : !t
  %4 = arith.maximumf %x, %floor : !t
  %5 = arith.addf %4, %3 : !t
  %6 = arith.cmpf olt, %x, %threshold : !t
  %7 = arith.select %6, %x, %5 : tensor<4xi1>, !t
  %8 = math.tanh %7 : !t
  return %8 : !t
}

// CHECK-LABEL: @unchanged_when_another_value_is_tested
// CHECK:         math.tanh
func.func @unchanged_when_another_value_is_tested(%x: !t, %y: !t) -> !t {
  %floor = arith.constant dense<0.0> : !t
  %threshold = arith.constant dense<20.0> : !t
  %0 = math.absf %x : !t
  %1 = arith.negf %0 : !t
  %2 = math.exp %1 : !t
  %3 = math.log1p %2 : !t
  %4 = arith.maximumf %x, %floor : !t
  %5 = arith.addf %4, %3 : !t
  %6 = arith.cmpf ogt, %y, %threshold : !t
  %7 = arith.select %6, %x, %5 : tensor<4xi1>, !t
  %8 = math.tanh %7 : !t
  return %8 : !t
}

// CHECK-LABEL: @unchanged_when_the_floor_is_not_zero
// CHECK:         math.tanh
func.func @unchanged_when_the_floor_is_not_zero(%x: !t) -> !t {
  %floor = arith.constant dense<1.0> : !t
  %threshold = arith.constant dense<20.0> : !t
  %0 = math.absf %x : !t
  %1 = arith.negf %0 : !t
  %2 = math.exp %1 : !t
  %3 = math.log1p %2 : !t
  %4 = arith.maximumf %x, %floor : !t
  %5 = arith.addf %4, %3 : !t
  %6 = arith.cmpf ogt, %x, %threshold : !t
  %7 = arith.select %6, %x, %5 : tensor<4xi1>, !t
  %8 = math.tanh %7 : !t
  return %8 : !t
}
