// Valid IR that the importer never makes is refused before any pass sees it.
// RUN: rocm-opt %s --rx-pipeline --split-input-file --verify-diagnostics

!n = tensor<?xf32, #rx.extents<affine_map<()[n] -> (n)> over [<"n" from 1 to 8>]>>
// expected-error @+1 {{cannot compile arguments that are not tensors of fixed size}}
func.func @ranged(%x: !n) -> !n {
  return %x : !n
}

// -----

// expected-error @+1 {{cannot compile arguments}}
func.func @unranked(%x: tensor<*xf32>) { return }

// -----

// expected-error @+1 {{cannot compile arguments}}
func.func @scalar(%x: f32) { return }

// -----

// expected-error @+1 {{cannot compile arguments}}
func.func @complex(%x: tensor<4xcomplex<f32>>) { return }

// -----

// expected-error @+1 {{cannot compile arguments}}
func.func @count_past_64_bits(%x: tensor<4000000000x4000000000x4xf32>) { return }

// -----

// expected-error @+1 {{cannot compile a function that is not one block}}
func.func private @declaration()

// -----

// expected-error @+1 {{cannot compile a function that is not one block}}
func.func @two_blocks() {
  return
^second:
  return
}

// -----

func.func @calls() {
  // expected-error @+1 {{the pipeline takes what the importer makes}}
  call @calls() : () -> ()
  return
}

// -----

func.func @two_results(%x: tensor<4xi32>) -> tensor<4xi32> {
  // expected-error @+1 {{the pipeline takes what the importer makes}}
  %low, %high = arith.mulsi_extended %x, %x : tensor<4xi32>
  return %high : tensor<4xi32>
}

// -----

func.func @sparse_constant() -> tensor<4xf32> {
  // expected-error @+1 {{the pipeline takes what the importer makes}}
  %0 = arith.constant sparse<[[1]], [2.0]> : tensor<4xf32>
  return %0 : tensor<4xf32>
}

// -----

func.func @late_op() -> tensor<4xf32> {
  // expected-error @+1 {{the pipeline takes what the importer makes}}
  %0 = rx.prepared 0 : tensor<4xf32>
  return %0 : tensor<4xf32>
}
