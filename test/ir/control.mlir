// RUN: rocm-opt %s --split-input-file --verify-diagnostics

func.func @branches_agree(%c: tensor<i64>, %x: tensor<2xf32>, %y: tensor<3xf32>) {
  // expected-error @+1 {{must end in an rx.pass of}}
  %r = rx.if %c { rx.pass %x : tensor<2xf32> } else { rx.pass %y : tensor<3xf32> } : (tensor<i64>) -> tensor<2xf32>
  return
}

// -----

func.func @rows_are_aligned(%x: tensor<5x3xf32>) {
  // expected-error @+1 {{needs one aligned row for each trip}}
  rx.loop <"n" from 0 to 5> over [%x] from [] { ^bb0(%row: tensor<3xf32>): rx.pass } : (tensor<5x3xf32>) -> ()
  return
}

// -----

func.func @every_trip_has_a_row(%x: tensor<4x4xf32>) {
  // expected-error @+1 {{needs one aligned row for each trip}}
  rx.loop <"n" from 0 to 5> over [%x] from [] { ^bb0(%row: tensor<4xf32>): rx.pass } : (tensor<4x4xf32>) -> ()
  return
}

// -----

func.func @an_open_loop_counts(%x: tensor<2xf32>) {
  // expected-error @+1 {{its first state must hold an i64}}
  %r = rx.loop open <"n" from 0 to 5> over [] from [%x] {
  ^bb0(%state: tensor<2xf32>):
    rx.pass %state : tensor<2xf32>
  } : (tensor<2xf32>) -> tensor<2xf32>
  return
}
