// RUN: rocm-opt %s --split-input-file --verify-diagnostics

!cell = tensor<2x8xf32>
func.func @weights_are_not_square(%x: tensor<3x2x1x1x8xf32>, %r: tensor<1x1x8x7xf32>,
                                  %h: tensor<2x1x8xf32>) {
  // expected-error @below {{operands and result must agree in shape}}
  %0 = rx.recurrence %x by %r with [] from [%h] {
  ^bb0(%given: !cell, %product: !cell, %state: !cell):
    rx.next %product : !cell
  } : (tensor<3x2x1x1x8xf32>, tensor<1x1x8x7xf32>, tensor<2x1x8xf32>) -> tensor<1x3x2x1x8xf32>
  return
}

// -----

!cell = tensor<2x8xf32>
func.func @cell_mixes_units(%x: tensor<3x2x1x1x8xf32>, %r: tensor<1x1x8x8xf32>,
                            %h: tensor<2x1x8xf32>) {
  // expected-error @below {{cell must be elementwise}}
  %0 = rx.recurrence %x by %r with [] from [%h] {
  ^bb0(%given: !cell, %product: !cell, %state: !cell):
    %1 = rx.view %product at affine_map<(i, j) -> (i, 7 - j)> : !cell to !cell
    rx.next %1 : !cell
  } : (tensor<3x2x1x1x8xf32>, tensor<1x1x8x8xf32>, tensor<2x1x8xf32>) -> tensor<1x3x2x1x8xf32>
  return
}

// -----

func.func @sort_keeps_too_many(%x: tensor<2x3xf32>) {
  // expected-error @below {{result must have the rows of the source, and none longer}}
  %0 = rx.sort %x : tensor<2x3xf32> to tensor<2x4xi64>
  return
}

// -----

func.func @scatter_misses_a_line(%x: tensor<2x3xf32>, %keys: tensor<1x5xi64>, %u: tensor<1x5xf32>) {
  // expected-error @below {{keys and source must agree on every other axis}}
  %0 = rx.scatter %u at %keys into %x along 1 : tensor<1x5xf32>, tensor<1x5xi64> to tensor<2x3xf32>
  return
}

// -----

func.func @kernel_lacks_its_op(%x: tensor<4xf32>) {
  // expected-error @below {{needs exactly one op that its skeleton computes}}
  %0 = rx.kernel "sort" indexed [4] (%x) attributes {places = [affine_map<(i) -> (i)>]} {
  ^bb0(%in: tensor<4xf32>):
    rx.yield %in : tensor<4xf32>
  } : (tensor<4xf32>) -> tensor<4xf32>
  return
}
