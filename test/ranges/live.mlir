// RUN: rocm-opt %s --split-input-file --rx-pipeline --target gfx942 --mlir-print-local-scope \
// RUN:   | sed 's/ over\[[^]]*\]//g' | FileCheck %s

// A product visits batch * sequence rows, and reads its input where the caller has it.
// CHECK-LABEL: @main
// CHECK: rx.kernel "gemm" {{.*}}grid = {{.*}}(s0 * s1) ceildiv
// CHECK-SAME: rx.dense = array<i64: 0
// CHECK-SAME: rx.live_domain = array<i64: 1, 1, 128, 1, 1, 128, 8, 0>
#b = #rx.dimension<"b" from 2 to 8>
#s = #rx.dimension<"s" from 1 to 128>
#shape = #rx.extents<affine_map<()[b, s] -> (b, s, 256)> over [#b, #s]>
func.func @main(%x: tensor<8x128x256xf32> {rx.ranged_shape = #shape}, %w: tensor<256x256xf32>)
    -> (tensor<8x128x256xf32> {rx.ranged_shape = #shape}) {
  %y = rx.contract %x [0, 1, 3], %w [3, 2]
      : tensor<8x128x256xf32>, tensor<256x256xf32> to tensor<8x128x256xf32>
  return %y : tensor<8x128x256xf32>
}

// -----

// A mask tells that the product before it is not needed whole.
// CHECK-LABEL: @main
// CHECK: rx.kernel "gemm" {{.*}}grid = {{.*}}s0 ceildiv
#s = #rx.dimension<"s" from 1 to 1024>
#shape = #rx.extents<affine_map<()[s] -> (s, 256)> over [#s]>
#size = #rx.extents<affine_map<()[s] -> (s)> over [#s]>
func.func @main(%x: tensor<1024x256xf32> {rx.ranged_shape = #shape}, %w: tensor<256x256xf32>,
                %n: tensor<i64> {rx.host_size = #size}) -> tensor<256x256xf32> {
  %p = rx.contract %x [0, 2], %w [2, 1] : tensor<1024x256xf32>, tensor<256x256xf32> to tensor<1024x256xf32>
  %iota = rx.iota : tensor<1024xi64>
  %rows = rx.view %iota at affine_map<(i, j) -> (i)> : tensor<1024xi64> to tensor<1024x256xi64>
  %size = rx.view %n at affine_map<(i, j) -> ()> : tensor<i64> to tensor<1024x256xi64>
  %live = arith.cmpi slt, %rows, %size : tensor<1024x256xi64>
  %zero = arith.constant dense<0.0> : tensor<1024x256xf32>
  %stored = rx.materialize %p : tensor<1024x256xf32>
  %masked = arith.select %live, %stored, %zero : tensor<1024x256xi1>, tensor<1024x256xf32>
  %y = rx.contract %masked [2, 1], %masked [2, 0] : tensor<1024x256xf32>, tensor<1024x256xf32> to tensor<256x256xf32>
  return %y : tensor<256x256xf32>
}

// -----

// With no mask, a sum over rows needs the padding. So all of it is computed, and the result that has no
// room for it is a copy.
// CHECK-LABEL: @main
// CHECK: rx.kernel "gemm"
// CHECK-SAME: rx.live_domain = array<i64>
// CHECK: rx.kernel "copy" {{.*}}grid = {{.*}}s0
#s = #rx.dimension<"s" from 1 to 1024>
#shape = #rx.extents<affine_map<()[s] -> (s, 256)> over [#s]>
func.func @main(%x: tensor<1024x256xf32> {rx.ranged_shape = #shape}, %w: tensor<256x256xf32>)
    -> (tensor<1024x256xf32> {rx.ranged_shape = #shape}, tensor<256x256xf32>) {
  %p = rx.contract %x [0, 2], %w [2, 1] : tensor<1024x256xf32>, tensor<256x256xf32> to tensor<1024x256xf32>
  %y = math.exp %p : tensor<1024x256xf32>
  %gram = rx.contract %y [2, 0], %y [2, 1] : tensor<1024x256xf32>, tensor<1024x256xf32> to tensor<256x256xf32>
  return %y, %gram : tensor<1024x256xf32>, tensor<256x256xf32>
}

// -----

// A shifted read needs rows past the size.
// CHECK-LABEL: @main
// CHECK: rx.kernel "gemm"
// CHECK-SAME: rx.live_domain = array<i64>
#s = #rx.dimension<"s" from 1 to 1023>
#shape = #rx.extents<affine_map<()[s] -> (s, 256)> over [#s]>
func.func @main(%x: tensor<1023x256xf32> {rx.ranged_shape = #shape}, %w: tensor<256x256xf32>)
    -> (tensor<1023x256xf32> {rx.ranged_shape = #shape}) {
  %p = rx.contract %x [0, 2], %w [2, 1] : tensor<1023x256xf32>, tensor<256x256xf32> to tensor<1023x256xf32>
  %stored = rx.materialize %p : tensor<1023x256xf32>
  %next = rx.view %stored at affine_map<(i, j) -> ((i + 1) mod 1023, j)> : tensor<1023x256xf32> to tensor<1023x256xf32>
  %y = arith.addf %stored, %next : tensor<1023x256xf32>
  return %y : tensor<1023x256xf32>
}
