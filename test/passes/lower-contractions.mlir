// DEFINE: %{check} = FileCheck %s --implicit-check-not=rx.contract --implicit-check-not=rx.repair --check-prefixes
// RUN: rocm-opt %s --target gfx942 --rx-lower-contractions | %{check}=CHECK,SPLIT
// RUN: rocm-opt %s --target sm_90 --rx-lower-contractions | %{check}=CHECK,SPLIT
// RUN: rocm-opt %s --target gfx1100 --rx-lower-contractions | %{check}=CHECK,FP32
// RUN: rocm-opt %s --target gfx942 --rx-lower-contractions=precision=tf32 | %{check}=CHECK,TF32
// RUN: rocm-opt %s --target sm_90 --rx-lower-contractions=precision=tf32 | %{check}=CHECK,TF32
// RUN: rocm-opt %s --target gfx1100 --rx-lower-contractions=precision=tf32 | %{check}=CHECK,TF32
// RUN: rocm-opt %s --target gfx942 --rx-lower-contractions=precision=fp16 | %{check}=CHECK,FP16
// RUN: rocm-opt %s --target sm_90 --rx-lower-contractions=precision=fp16 | %{check}=CHECK,FP16
// RUN: rocm-opt %s --target gfx1100 --rx-lower-contractions=precision=fp16 | %{check}=CHECK,FP16
// RUN: rocm-opt %s --target gfx942 --rx-lower-contractions=force | FileCheck %s --check-prefix=FORCED

!large = tensor<4096x4096xf32>

// CHECK-LABEL: @large_product
// FP32:  rx.matmul{{.*}} {rx.label = "gemm"} : [tensor<1x4096x4096xf32>], [tensor<1x4096x4096xf32>]
// SPLIT-COUNT-2: rx.reduce max {{.*}} {rx.label = "pack"}
// SPLIT: rx.matmul{{.*}} : [[[HALF:tensor<1x4096x4096xf16>]], [[HALF]]], [[[HALF]], [[HALF]]]
// SPLIT: rx.repair
// TF32-COUNT-2: rx.reduce max {{.*}} {rx.label = "pack"}
// TF32:  rx.matmul{{.*}} : [tensor<1x4096x4096xf16>], [tensor<1x4096x4096xf16>]
// TF32:  rx.repair
// FP16-NOT: rx.reduce
// FP16:  rx.matmul{{.*}} : [tensor<1x4096x4096xf16>], [tensor<1x4096x4096xf16>]
// CHECK-NOT: rx.reduce
func.func @large_product(%a: !large, %b: !large) -> !large {
  %0 = rx.contract %a [0, 2], %b [2, 1] : !large, !large to !large
  return %0 : !large
}

// The depth is padded to whole chunks.
// CHECK-LABEL: @fp32_when_packing_does_not_pay
// CHECK: rx.matmul{{.*}} : [tensor<1x9x16xf32>], [tensor<1x11x16xf32>]
// FORCED-LABEL: @fp32_when_packing_does_not_pay
// FORCED: rx.matmul{{.*}} : [tensor<1x9x16xf16>, tensor<1x9x16xf16>]
func.func @fp32_when_packing_does_not_pay(%a: tensor<9x13xf32>, %b: tensor<13x11xf32>) -> tensor<9x11xf32> {
  %0 = rx.contract %a [0, 2], %b [2, 1] : tensor<9x13xf32>, tensor<13x11xf32> to tensor<9x11xf32>
  return %0 : tensor<9x11xf32>
}

// CHECK-LABEL: @columns_hold_the_innermost_axis
// CHECK: rx.matmul{{.*}} to tensor<1x11x9xf32>
func.func @columns_hold_the_innermost_axis(%a: tensor<9x13xf32>, %b: tensor<13x11xf32>) -> tensor<11x9xf32> {
  %0 = rx.contract %a [1, 2], %b [2, 0] : tensor<9x13xf32>, tensor<13x11xf32> to tensor<11x9xf32>
  return %0 : tensor<11x9xf32>
}

// CHECK-LABEL: @fp32_when_every_summed_axis_slides
// CHECK: rx.matmul{{.*}} {rx.label = "conv"} : [tensor<1x16x8xf32>], [tensor<1x57x8xf32>]
// FORCED-LABEL: @fp32_when_every_summed_axis_slides
// FORCED: rx.matmul{{.*}} : [tensor<1x16x8xf32>], [tensor<1x57x8xf32>]
func.func @fp32_when_every_summed_axis_slides(%x: tensor<64xf32>, %w: tensor<16x8xf32>) -> tensor<16x57xf32> {
  %0 = rx.view %x at affine_map<(i, t) -> (i + t)> : tensor<64xf32> to tensor<57x8xf32>
  %1 = rx.contract %0 [1, 2], %w [0, 2] : tensor<57x8xf32>, tensor<16x8xf32> to tensor<16x57xf32>
  return %1 : tensor<16x57xf32>
}

// CHECK-LABEL: @gemv_when_one_side_is_a_vector
// CHECK:      %[[TERMS:.+]] = arith.mulf
// CHECK-NEXT: rx.reduce add %[[TERMS]] along [1] {rx.label = "gemv"}
// FORCED-LABEL: @gemv_when_one_side_is_a_vector
// FORCED: rx.reduce add {{.*}} {rx.label = "gemv"}
func.func @gemv_when_one_side_is_a_vector(%a: !large, %v: tensor<4096xf32>) -> tensor<4096xf32> {
  %0 = rx.contract %a [0, 1], %v [1] : !large, tensor<4096xf32> to tensor<4096xf32>
  return %0 : tensor<4096xf32>
}

// CHECK-LABEL: @gemv_when_the_result_is_tiny
// CHECK: rx.reduce add {{.*}} {rx.label = "gemv"}
func.func @gemv_when_the_result_is_tiny(%a: tensor<3x64xf32>) -> tensor<3x3xf32> {
  %0 = rx.contract %a [0, 2], %a [1, 2] : tensor<3x64xf32>, tensor<3x64xf32> to tensor<3x3xf32>
  return %0 : tensor<3x3xf32>
}

// CHECK-LABEL: @gemv_when_shallow
// CHECK: rx.reduce add {{.*}} {rx.label = "gemv"}
func.func @gemv_when_shallow(%a: tensor<64x3xf32>) -> tensor<64x64xf32> {
  %0 = rx.contract %a [0, 2], %a [1, 2] : tensor<64x3xf32>, tensor<64x3xf32> to tensor<64x64xf32>
  return %0 : tensor<64x64xf32>
}

!integers = tensor<64x64xi32>

// CHECK-LABEL: @gemv_when_not_fp32
// CHECK:      arith.muli
// CHECK-NEXT: rx.reduce add
func.func @gemv_when_not_fp32(%a: !integers) -> !integers {
  %0 = rx.contract %a [0, 2], %a [2, 1] : !integers, !integers to !integers
  return %0 : !integers
}
