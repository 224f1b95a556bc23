// RUN: rocm-opt %s --rx-fuse-kernels | FileCheck %s --implicit-check-not=rx.kernel

// CHECK-LABEL: @small_pool_joins
// CHECK: rx.kernel "contract"
func.func @small_pool_joins(%w: tensor<1x128x8xf32>, %x: tensor<1x16384x8x4xf32>) -> tensor<1x128x16384xf32> {
  %0 = math.absf %x : tensor<1x16384x8x4xf32>
  %1 = rx.reduce max %0 along [3] : tensor<1x16384x8x4xf32> to tensor<1x16384x8xf32>
  %2 = rx.matmul [%w], [%1] : [tensor<1x128x8xf32>], [tensor<1x16384x8xf32>] to tensor<1x128x16384xf32>
  return %2 : tensor<1x128x16384xf32>
}

// CHECK-LABEL: @apart_when_the_pool_is_larger
// CHECK: rx.kernel "map"
// CHECK: rx.kernel "contract"
func.func @apart_when_the_pool_is_larger(%w: tensor<1x128x8xf32>, %x: tensor<1x16384x8x5xf32>) -> tensor<1x128x16384xf32> {
  %0 = math.absf %x : tensor<1x16384x8x5xf32>
  %1 = rx.reduce max %0 along [3] : tensor<1x16384x8x5xf32> to tensor<1x16384x8xf32>
  %2 = rx.matmul [%w], [%1] : [tensor<1x128x8xf32>], [tensor<1x16384x8xf32>] to tensor<1x128x16384xf32>
  return %2 : tensor<1x128x16384xf32>
}

// CHECK-LABEL: @apart_when_several_tiles_load_it
// CHECK: rx.kernel "map"
// CHECK: rx.kernel "contract"
func.func @apart_when_several_tiles_load_it(%w: tensor<1x256x8xf32>, %x: tensor<1x16384x8x4xf32>) -> tensor<1x256x16384xf32> {
  %0 = math.absf %x : tensor<1x16384x8x4xf32>
  %1 = rx.reduce max %0 along [3] : tensor<1x16384x8x4xf32> to tensor<1x16384x8xf32>
  %2 = rx.matmul [%w], [%1] : [tensor<1x256x8xf32>], [tensor<1x16384x8xf32>] to tensor<1x256x16384xf32>
  return %2 : tensor<1x256x16384xf32>
}

// CHECK-LABEL: @apart_when_blocks_are_few
// CHECK: rx.kernel "map"
// CHECK: rx.kernel "contract"
func.func @apart_when_blocks_are_few(%w: tensor<1x128x8xf32>, %x: tensor<1x4096x8x4xf32>) -> tensor<1x128x4096xf32> {
  %0 = math.absf %x : tensor<1x4096x8x4xf32>
  %1 = rx.reduce max %0 along [3] : tensor<1x4096x8x4xf32> to tensor<1x4096x8xf32>
  %2 = rx.matmul [%w], [%1] : [tensor<1x128x8xf32>], [tensor<1x4096x8xf32>] to tensor<1x128x4096xf32>
  return %2 : tensor<1x128x4096xf32>
}
