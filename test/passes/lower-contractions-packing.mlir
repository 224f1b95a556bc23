// RUN: rocm-opt %s --target gfx942 --rx-lower-contractions=force --mlir-print-local-scope | FileCheck %s

// The image is packed, not its nine windows.
// CHECK-LABEL: @windows_slide_over_the_packed_copy
// CHECK-COUNT-2: rx.materialize {{.*}} : tensor<2x64x8xf16>
// CHECK: rx.matmul{{.*}} {rx.label = "conv"}
func.func @windows_slide_over_the_packed_copy(%x: tensor<16x64xf32>, %w: tensor<8x16x9xf32>) -> tensor<8x56xf32> {
  %0 = rx.view %x at affine_map<(c, i, t) -> (c, i + t)> : tensor<16x64xf32> to tensor<16x56x9xf32>
  %1 = rx.contract %0 [2, 1, 3], %w [0, 2, 3] : tensor<16x56x9xf32>, tensor<8x16x9xf32> to tensor<8x56xf32>
  return %1 : tensor<8x56xf32>
}

// Packed windows are padded with zeros, so these are packed whole.
// CHECK-LABEL: @windows_are_copied_when_the_fill_is_not_zero
// CHECK-COUNT-2: rx.materialize {{.*}} : tensor<2x9x64x8xf16>
func.func @windows_are_copied_when_the_fill_is_not_zero(%x: tensor<16x64xf32>, %w: tensor<8x16x9xf32>) -> tensor<8x64xf32> {
  %0 = rx.view %x at affine_map<(c, i, t) -> (c, i + t)> where affine_map<(c, i, t) -> (63 - i - t)> else (1.0 : f32) : tensor<16x64xf32> to tensor<16x64x9xf32>
  %1 = rx.contract %0 [2, 1, 3], %w [0, 2, 3] : tensor<16x64x9xf32>, tensor<8x16x9xf32> to tensor<8x64xf32>
  return %1 : tensor<8x64xf32>
}

!deep = tensor<32x16384xf32>

// CHECK-LABEL: @depth_is_sliced_to_fill_the_gpu
// CHECK: rx.repair
// CHECK: rx.reduce add %{{.+}} along [0] : tensor<{{[0-9]+}}x32x32xf32> to tensor<32x32xf32>
func.func @depth_is_sliced_to_fill_the_gpu(%a: !deep, %b: !deep) -> tensor<32x32xf32> {
  %0 = rx.contract %a [0, 2], %b [1, 2] : !deep, !deep to tensor<32x32xf32>
  return %0 : tensor<32x32xf32>
}

// CHECK-LABEL: @depth_stays_whole_when_masked
// CHECK: rx.repair {{.*}} {mask = affine_map<(d0, d1, d2) -> (d2 - d1)>}
// CHECK-NOT: rx.reduce
func.func @depth_stays_whole_when_masked(%a: !deep, %b: !deep) -> tensor<32x32xf32> {
  %0 = rx.contract %a [0, 2], %b [1, 2] {rx.mask = affine_map<(m, n, k) -> (k - m)>} : !deep, !deep to tensor<32x32xf32>
  return %0 : tensor<32x32xf32>
}

!huge = tensor<8192x65536xf32>

// CHECK-LABEL: @depth_is_sliced_to_keep_the_carry_exact
// CHECK: rx.repair
// CHECK: rx.reduce add %{{.+}} along [0]
func.func @depth_is_sliced_to_keep_the_carry_exact(%a: !huge, %b: !huge) -> tensor<8192x8192xf32> {
  %0 = rx.contract %a [0, 2], %b [1, 2] : !huge, !huge to tensor<8192x8192xf32>
  return %0 : tensor<8192x8192xf32>
}
