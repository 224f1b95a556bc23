// RUN: rocm-opt %s --split-input-file --verify-diagnostics --rx-lower-contractions | FileCheck %s

// CHECK-LABEL: @slices_keep_their_operands
// CHECK: rx.matmul{{.*}}[tensor<16x64x256xf32>], [tensor<16x64x256xf32>]
// CHECK: rx.reduce add
func.func @slices_keep_their_operands(%a: tensor<64x4096xf32>, %b: tensor<4096x64xf32>) -> tensor<64x64xf32> {
  %0 = rx.contract %a [0, 2], %b [2, 1] {rx.config = {halves = 0, slices = 16}} : tensor<64x4096xf32>, tensor<4096x64xf32> to tensor<64x64xf32>
  return %0 : tensor<64x64xf32>
}

// -----

// Composing views replaces this contraction with one that has no batch.
// CHECK-LABEL: @config_survives_composition
// CHECK-NOT: rx.matmul
// CHECK: rx.label = "gemv"
// CHECK-LABEL: @same_without_config
// CHECK: rx.matmul
!batch = tensor<2x64x64xf32>
func.func @config_survives_composition(%a: !batch, %b: tensor<64x64xf32>) -> !batch {
  %r = rx.view %b at affine_map<(n, k, j) -> (k, j)> : tensor<64x64xf32> to !batch
  %0 = rx.contract %a [0, 1, 3], %r [0, 3, 2] {rx.config = {matmul = 0}} : !batch, !batch to !batch
  return %0 : !batch
}
func.func @same_without_config(%a: !batch, %b: tensor<64x64xf32>) -> !batch {
  %r = rx.view %b at affine_map<(n, k, j) -> (k, j)> : tensor<64x64xf32> to !batch
  %0 = rx.contract %a [0, 1, 3], %r [0, 3, 2] : !batch, !batch to !batch
  return %0 : !batch
}

// -----

!square = tensor<1024x1024xf32>
func.func @fp32_needs_both_halves(%a: !square) -> !square {
  // expected-error @+1 {{config parameter 'halves' is 1, but must be one of 0, 2}}
  %0 = rx.contract %a [0, 2], %a [2, 1] {rx.config = {halves = 1}} : !square, !square to !square
  return %0 : !square
}

// -----

!square = tensor<1024x1024xf32>
module attributes {rx.target = "gfx1100"} {
  func.func @wmma_cannot_give_fp32(%a: !square) -> !square {
    // expected-error @+1 {{config parameter 'halves' is 2, but must be one of 0}}
    %0 = rx.contract %a [0, 2], %a [2, 1] {rx.config = {halves = 2}} : !square, !square to !square
    return %0 : !square
  }
}

// -----

!deep = tensor<4096x65536xf32>
func.func @too_deep_for_one_slice(%a: !deep) -> tensor<4096x4096xf32> {
  // expected-error @+1 {{config parameter 'slices' is 1, but must be one of 2}}
  %0 = rx.contract %a [0, 2], %a [1, 2] {rx.config = {slices = 1}} : !deep, !deep to tensor<4096x4096xf32>
  return %0 : tensor<4096x4096xf32>
}
