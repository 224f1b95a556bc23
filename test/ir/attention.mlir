// RUN: rocm-opt %s --split-input-file --verify-diagnostics

!x = tensor<1x4x8xf32>
func.func @sizes(%x: !x, %v: tensor<1x5x8xf32>) {
  // expected-error @+1 {{sizes are positive and agree}}
  %0 = rx.attention(%x, %x, %v) attributes {halves = 0, lower = -3 : si64, upper = 3 : si64, scale = 1.0 : f32, slope = 1.0 : f32} {
  ^bb0(%dots: tensor<1x4x4xf32>):
    rx.score %dots : tensor<1x4x4xf32>
  } : (!x, !x, tensor<1x5x8xf32>) -> !x
  return
}

// -----

!x = tensor<1x4x8xf32>
func.func @band(%x: !x) {
  // expected-error @+1 {{needs a band that lies within its scores}}
  %0 = rx.attention(%x, %x, %x) attributes {halves = 0, lower = -3 : si64, upper = 4 : si64, scale = 1.0 : f32, slope = 1.0 : f32} {
  ^bb0(%dots: tensor<1x4x4xf32>):
    rx.score %dots : tensor<1x4x4xf32>
  } : (!x, !x, !x) -> !x
  return
}

// -----

!x = tensor<1x4x8xf32>
func.func @scale(%x: !x) {
  // expected-error @+1 {{needs a positive scale}}
  %0 = rx.attention(%x, %x, %x) attributes {halves = 0, lower = -3 : si64, upper = 3 : si64, scale = -1.0 : f32, slope = 1.0 : f32} {
  ^bb0(%dots: tensor<1x4x4xf32>):
    rx.score %dots : tensor<1x4x4xf32>
  } : (!x, !x, !x) -> !x
  return
}

// -----

!x = tensor<1x4x8xf32>
func.func @region(%x: !x) {
  // expected-error @+1 {{needs a region of elementwise work}}
  %0 = rx.attention(%x, %x, %x) attributes {halves = 0, lower = -3 : si64, upper = 3 : si64, scale = 1.0 : f32, slope = 1.0 : f32} {
  ^bb0(%dots: tensor<1x4x4xf32>):
    %1 = rx.materialize %dots : tensor<1x4x4xf32>
    rx.score %1 : tensor<1x4x4xf32>
  } : (!x, !x, !x) -> !x
  return
}
