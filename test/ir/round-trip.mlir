// RUN: rocm-opt %s | rocm-opt --mlir-print-local-scope | FileCheck %s
// RUN: rocm-opt %s --mlir-print-op-generic | rocm-opt --mlir-print-local-scope | FileCheck %s

// CHECK-LABEL: @sources
// CHECK-NEXT: rx.weight "w" : tensor<2xf32>
// CHECK-NEXT: rx.weight "fed" replaceable : tensor<2xf32>
// CHECK-NEXT: rx.prepared 3 : tensor<2xf16>
// CHECK-NEXT: rx.iota : tensor<5xi64>
func.func @sources() {
  %0 = rx.weight "w" : tensor<2xf32>
  %1 = rx.weight "fed" replaceable : tensor<2xf32>
  %2 = rx.prepared 3 : tensor<2xf16>
  %3 = rx.iota : tensor<5xi64>
  return
}

// CHECK-LABEL: @primitives
// CHECK-NEXT: rx.view %arg0 at affine_map<(d0, d1) -> (d1, d0)> : tensor<2x3xf32> to tensor<3x2xf32>
// CHECK-NEXT: rx.view %arg0 at affine_map<(d0) -> (0, d0 - 1)> where affine_map<(d0) -> (d0 - 1)> else(1.500000e+00 : f32) : tensor<2x3xf32> to tensor<4xf32>
// CHECK-NEXT: rx.contract %arg0 [0, 2], %0 [2, 1] : tensor<2x3xf32>, tensor<3x2xf32> to tensor<2x2xf32>
// CHECK-NEXT: rx.reduce max %arg0 along [0, 1] : tensor<2x3xf32> to tensor<f32>
// CHECK-NEXT: rx.gather %arg0[%arg1] : tensor<2x3xf32>, tensor<2xi32> to tensor<2xf32>
// CHECK-NEXT: rx.concat %0, %2 along 0 : tensor<3x2xf32>, tensor<2x2xf32> to tensor<5x2xf32>
// CHECK-NEXT: rx.materialize %0 : tensor<3x2xf32>
func.func @primitives(%x: tensor<2x3xf32>, %i: tensor<2xi32>) {
  %0 = rx.view %x at affine_map<(i, j) -> (j, i)> : tensor<2x3xf32> to tensor<3x2xf32>
  %1 = rx.view %x at affine_map<(i) -> (0, i - 1)> where affine_map<(i) -> (i - 1)> else (1.5 : f32) : tensor<2x3xf32> to tensor<4xf32>
  %2 = rx.contract %x [0, 2], %0 [2, 1] : tensor<2x3xf32>, tensor<3x2xf32> to tensor<2x2xf32>
  %3 = rx.reduce max %x along [0, 1] : tensor<2x3xf32> to tensor<f32>
  %4 = rx.gather %x[%i] : tensor<2x3xf32>, tensor<2xi32> to tensor<2xf32>
  %5 = rx.concat %0, %2 along 0 : tensor<3x2xf32>, tensor<2x2xf32> to tensor<5x2xf32>
  %6 = rx.materialize %0 : tensor<3x2xf32>
  return
}

// CHECK-LABEL: @products
// CHECK-NEXT: rx.matmul[%arg0, %arg0], [%arg0, %arg0] : [tensor<1x2x8xf16>, tensor<1x2x8xf16>], [tensor<1x2x8xf16>, tensor<1x2x8xf16>] to tensor<1x2x2xf32>
// CHECK-NEXT: rx.repair %0 where %arg2 from %arg1, %arg1 {mask = affine_map<(d0, d1, d2) -> (d1 - d2)>}
func.func @products(%h: tensor<1x2x8xf16>, %x: tensor<1x2x5xf32>, %doubt: tensor<1x2x2xi1>) {
  %0 = rx.matmul [%h, %h], [%h, %h] : [tensor<1x2x8xf16>, tensor<1x2x8xf16>], [tensor<1x2x8xf16>, tensor<1x2x8xf16>] to tensor<1x2x2xf32>
  %1 = rx.repair %0 where %doubt from %x, %x {mask = affine_map<(b, m, k) -> (m - k)>} : tensor<1x2x2xf32>, tensor<1x2x2xi1>, tensor<1x2x5xf32>, tensor<1x2x5xf32>
  return
}

!rows = tensor<?x4xf32, #rx.extents<affine_map<()[n] -> (n, 4)> over [<"n" from 1 to 8>]>>

// CHECK-LABEL: @kernel_with_a_ranged_grid
// CHECK-NEXT: rx.kernel "copy" map [32](%arg0) attributes {grid = #rx.extents<affine_map<()[s0] -> (s0 ceildiv 2)> over{{ ?}}[<"n" from 1 to 8>]>, places = [{{.*}}], schedule = {width = 4 : i64}, threads = 64 : i64} {
// CHECK-NEXT: ^bb0(%arg1: tensor<?x4xf32, #rx.extents<affine_map<()[s0] -> (s0, 4)> over{{ ?}}[<"n" from 1 to 8>]>>):
// CHECK-NEXT:   rx.yield %arg1
func.func @kernel_with_a_ranged_grid(%x: !rows) {
  %0 = rx.kernel "copy" map [32] (%x) attributes {
      places = [affine_map<(i) -> (i floordiv 4, i mod 4)>], schedule = {width = 4}, threads = 64,
      grid = #rx.extents<affine_map<()[n] -> (n ceildiv 2)> over [<"n" from 1 to 8>]>} {
  ^bb0(%a: !rows):
    rx.yield %a : !rows
  } : (!rows) -> !rows
  return
}
