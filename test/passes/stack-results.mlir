// RUN: rocm-opt %s --split-input-file --verify-diagnostics --rx-lower-contractions | FileCheck %s

// 16 filters of 3x3 taps on 6x6 results become 32 of 4x3 on 3x6.
// CHECK-LABEL: @pairs_of_rows
// CHECK: rx.matmul{{.*}} to tensor<1x32x18xf32>
// CHECK: rx.repair {{.*}}mask = {{.*}}tensor<1x32x96xf32>, tensor<1x18x96xf32>
func.func @pairs_of_rows(%x: tensor<8x8x8xf32>) -> tensor<16x6x6xf32> {
  %w = rx.weight "w" : tensor<16x8x3x3xf32>
  %0 = rx.view %x at affine_map<(c, i, j, s, t) -> (c, i + s, j + t)> : tensor<8x8x8xf32> to tensor<8x6x6x3x3xf32>
  %1 = rx.contract %0 [3, 1, 2, 4, 5], %w [0, 3, 4, 5] {rx.config = {stacked_rows = 2}} : tensor<8x6x6x3x3xf32>, tensor<16x8x3x3xf32> to tensor<16x6x6xf32>
  return %1 : tensor<16x6x6xf32>
}

// -----

func.func @windows_that_do_not_overlap(%x: tensor<8x18x8xf32>) -> tensor<16x6x6xf32> {
  %w = rx.weight "w" : tensor<16x8x3x3xf32>
  %0 = rx.view %x at affine_map<(c, i, j, s, t) -> (c, 3 * i + s, j + t)> : tensor<8x18x8xf32> to tensor<8x6x6x3x3xf32>
  // expected-error @+1 {{config parameter 'stacked_rows' is 2, but must be one of 1}}
  %1 = rx.contract %0 [3, 1, 2, 4, 5], %w [0, 3, 4, 5] {rx.config = {stacked_rows = 2}} : tensor<8x6x6x3x3xf32>, tensor<16x8x3x3xf32> to tensor<16x6x6xf32>
  return %1 : tensor<16x6x6xf32>
}

// -----

func.func @taps_between_which_results_fall(%x: tensor<8x10x8xf32>) -> tensor<16x6x6xf32> {
  %w = rx.weight "w" : tensor<16x8x3x3xf32>
  %0 = rx.view %x at affine_map<(c, i, j, s, t) -> (c, i + 2 * s, j + t)> : tensor<8x10x8xf32> to tensor<8x6x6x3x3xf32>
  // expected-error @+1 {{config parameter 'stacked_rows' is 2, but must be one of 1}}
  %1 = rx.contract %0 [3, 1, 2, 4, 5], %w [0, 3, 4, 5] {rx.config = {stacked_rows = 2}} : tensor<8x6x6x3x3xf32>, tensor<16x8x3x3xf32> to tensor<16x6x6xf32>
  return %1 : tensor<16x6x6xf32>
}

// -----

func.func @filters_that_are_inputs(%x: tensor<8x8x8xf32>, %w: tensor<16x8x3x3xf32>) -> tensor<16x6x6xf32> {
  %0 = rx.view %x at affine_map<(c, i, j, s, t) -> (c, i + s, j + t)> : tensor<8x8x8xf32> to tensor<8x6x6x3x3xf32>
  // expected-error @+1 {{config parameter 'stacked_rows' is 2, but must be one of 1}}
  %1 = rx.contract %0 [3, 1, 2, 4, 5], %w [0, 3, 4, 5] {rx.config = {stacked_rows = 2}} : tensor<8x6x6x3x3xf32>, tensor<16x8x3x3xf32> to tensor<16x6x6xf32>
  return %1 : tensor<16x6x6xf32>
}
