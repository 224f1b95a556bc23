// DEFINE: %{check} = FileCheck %s --implicit-check-not=rx.short_runs --check-prefixes
// RUN: rocm-opt %s --target sm_90 --rx-lower-contractions=force | %{check}=CHECK,TRUNCATES
// RUN: rocm-opt %s --target gfx942 --rx-lower-contractions=force | %{check}=CHECK

!x = tensor<1x64x32xf32>
!w = tensor<32x32xf32>

// CHECK-LABEL: @values_that_are_added_up
// TRUNCATES: rx.matmul{{.*}}rx.short_runs
func.func @values_that_are_added_up(%x: !x, %y: !x, %w: !w) -> !x {
  %product = rx.contract %y[0, 1, 3], %w[3, 2] : !x, !w to !x
  %negated = arith.negf %product : !x
  %0 = rx.attention(%x, %x, %negated) attributes {halves = 2, lower = -63 : si64, upper = 63 : si64, scale = 1.0 : f32, slope = 1.0 : f32} {
  ^bb0(%dots: tensor<1x64x64xf32>):
    rx.score %dots : tensor<1x64x64xf32>
  } : (!x, !x, !x) -> !x
  return %0 : !x
}

// CHECK-LABEL: @values_that_a_softmax_averages
func.func @values_that_a_softmax_averages(%x: !x, %y: !x, %w: !w) -> !x {
  %product = rx.contract %y[0, 1, 3], %w[3, 2] : !x, !w to !x
  %negated = arith.negf %product : !x
  %0 = rx.attention(%x, %x, %negated) attributes {halves = 2, lower = -63 : si64, upper = 63 : si64, scale = 1.0 : f32, slope = 1.0 : f32, softmax} {
  ^bb0(%dots: tensor<1x64x64xf32>):
    rx.score %dots : tensor<1x64x64xf32>
  } : (!x, !x, !x) -> !x
  return %0 : !x
}

// CHECK-LABEL: @keys
func.func @keys(%x: !x, %y: !x, %w: !w) -> !x {
  %product = rx.contract %y[0, 1, 3], %w[3, 2] : !x, !w to !x
  %negated = arith.negf %product : !x
  %0 = rx.attention(%x, %negated, %x) attributes {halves = 2, lower = -63 : si64, upper = 63 : si64, scale = 1.0 : f32, slope = 1.0 : f32} {
  ^bb0(%dots: tensor<1x64x64xf32>):
    rx.score %dots : tensor<1x64x64xf32>
  } : (!x, !x, !x) -> !x
  return %0 : !x
}
