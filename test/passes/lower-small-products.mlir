// RUN: rocm-opt %s --rx-lower-contractions | FileCheck %s

// CHECK-LABEL: @few_rows
// CHECK: rx.label = "gemv"
func.func @few_rows(%a: tensor<20x128xf32>, %b: tensor<128x512xf32>) -> tensor<20x512xf32> {
  %0 = rx.contract %a [0, 2], %b [2, 1] : tensor<20x128xf32>, tensor<128x512xf32> to tensor<20x512xf32>
  return %0 : tensor<20x512xf32>
}

// CHECK-LABEL: @tiled_with_many_terms
// CHECK: rx.matmul
func.func @tiled_with_many_terms(%a: tensor<20x512xf32>, %b: tensor<512x512xf32>) -> tensor<20x512xf32> {
  %0 = rx.contract %a [0, 2], %b [2, 1] : tensor<20x512xf32>, tensor<512x512xf32> to tensor<20x512xf32>
  return %0 : tensor<20x512xf32>
}

// CHECK-LABEL: @tiled_with_more_rows
// CHECK: rx.matmul
func.func @tiled_with_more_rows(%a: tensor<40x128xf32>, %b: tensor<128x512xf32>) -> tensor<40x512xf32> {
  %0 = rx.contract %a [0, 2], %b [2, 1] : tensor<40x128xf32>, tensor<128x512xf32> to tensor<40x512xf32>
  return %0 : tensor<40x512xf32>
}

// CHECK-LABEL: @tiled_with_windows
// CHECK: rx.matmul
func.func @tiled_with_windows(%a: tensor<20x128xf32>, %x: tensor<639xf32>) -> tensor<20x512xf32> {
  %b = rx.view %x at affine_map<(k, j) -> (k + j)> : tensor<639xf32> to tensor<128x512xf32>
  %0 = rx.contract %a [0, 2], %b [2, 1] : tensor<20x128xf32>, tensor<128x512xf32> to tensor<20x512xf32>
  return %0 : tensor<20x512xf32>
}
