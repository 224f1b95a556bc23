// RUN: rocm-opt %s --rx-fuse-kernels --mlir-print-local-scope | FileCheck %s --implicit-check-not=rx.kernel --implicit-check-not="cell ="

!t = tensor<1x24x24xf32>

// CHECK-LABEL: @producer_and_epilogue_join
// CHECK: rx.kernel "gemm" contract [1, 24, 24](%arg0)
func.func @producer_and_epilogue_join(%x: !t) -> tensor<576xf32> {
  %0 = arith.negf %x : !t
  %1 = rx.matmul [%0], [%x] {rx.label = "gemm"} : [!t], [!t] to !t
  %2 = arith.addf %1, %x : !t
  %3 = rx.view %2 at affine_map<(i) -> (0, i floordiv 24, i mod 24)> : !t to tensor<576xf32>
  %4 = math.tanh %3 : tensor<576xf32>
  return %4 : tensor<576xf32>
}

// CHECK-LABEL: @apart_when_the_producer_is_costly
// CHECK: rx.kernel "map"
// CHECK: rx.kernel "contract"
func.func @apart_when_the_producer_is_costly(%x: !t) -> !t {
  %0 = math.exp %x : !t
  %1 = rx.matmul [%0], [%x] : [!t], [!t] to !t
  return %1 : !t
}

// CHECK-LABEL: @apart_when_stores_would_scatter
// CHECK: rx.kernel "contract"
// CHECK: rx.kernel "map"
func.func @apart_when_stores_would_scatter(%x: !t) -> !t {
  %0 = rx.matmul [%x], [%x] : [!t], [!t] to !t
  %1 = rx.view %0 at affine_map<(b, i, j) -> (b, j, i)> : !t to !t
  return %1 : !t
}

// CHECK-LABEL: @crop_joins
// CHECK: rx.kernel "contract" {{.*}}places = [affine_map<(d0, d1, d2) -> (d1 - 1, d2 - 2)>]
func.func @crop_joins(%x: !t) -> tensor<22x21xf32> {
  %0 = rx.matmul [%x], [%x] : [!t], [!t] to !t
  %1 = rx.view %0 at affine_map<(i, j) -> (0, i + 1, j + 2)> : !t to tensor<22x21xf32>
  return %1 : tensor<22x21xf32>
}

// CHECK-LABEL: @apart_when_the_crop_keeps_little
// CHECK: rx.kernel "contract"
// CHECK: rx.kernel "map"
func.func @apart_when_the_crop_keeps_little(%x: !t) -> tensor<4x21xf32> {
  %0 = rx.matmul [%x], [%x] : [!t], [!t] to !t
  %1 = rx.view %0 at affine_map<(i, j) -> (0, i + 1, j + 2)> : !t to tensor<4x21xf32>
  return %1 : tensor<4x21xf32>
}

// A column that the crop leaves out would land in the next row.
// CHECK-LABEL: @apart_when_a_crop_is_reshaped
// CHECK: rx.kernel "contract"
// CHECK: rx.kernel "map"
func.func @apart_when_a_crop_is_reshaped(%x: !t) -> tensor<504xf32> {
  %0 = rx.matmul [%x], [%x] : [!t], [!t] to !t
  %1 = rx.view %0 at affine_map<(i, j) -> (0, i, j)> : !t to tensor<24x21xf32>
  %2 = rx.view %1 at affine_map<(i) -> (i floordiv 21, i mod 21)> : tensor<24x21xf32> to tensor<504xf32>
  return %2 : tensor<504xf32>
}

// CHECK-LABEL: @pool_is_a_cell
// CHECK: rx.kernel "contract" {{.*}}cell = array<i64: 2, 3>
func.func @pool_is_a_cell(%x: !t) -> tensor<12x8xf32> {
  %0 = rx.matmul [%x], [%x] : [!t], [!t] to !t
  %1 = rx.view %0 at affine_map<(i, j, u, v) -> (0, 2 * i + u, 3 * j + v)> : !t to tensor<12x8x2x3xf32>
  %2 = rx.reduce max %1 along [2, 3] : tensor<12x8x2x3xf32> to tensor<12x8xf32>
  return %2 : tensor<12x8xf32>
}

// CHECK-LABEL: @apart_when_windows_overlap
// CHECK: rx.kernel "contract"
// CHECK: rx.kernel "map"
func.func @apart_when_windows_overlap(%x: !t) -> tensor<24x23xf32> {
  %0 = rx.matmul [%x], [%x] : [!t], [!t] to !t
  %1 = rx.view %0 at affine_map<(i, j, v) -> (0, i, j + v)> : !t to tensor<24x23x2xf32>
  %2 = rx.reduce max %1 along [2] : tensor<24x23x2xf32> to tensor<24x23xf32>
  return %2 : tensor<24x23xf32>
}

// CHECK-LABEL: @cell_is_spread_back
// CHECK: rx.kernel "contract" {{.*}}cell = array<i64: 24, 1>
func.func @cell_is_spread_back(%x: !t) -> !t {
  %0 = rx.matmul [%x], [%x] : [!t], [!t] to !t
  %1 = rx.reduce max %0 along [1] : !t to tensor<1x24xf32>
  %2 = rx.view %1 at affine_map<(b, i, j) -> (b, j)> : tensor<1x24xf32> to !t
  %3 = arith.subf %0, %2 : !t
  return %3 : !t
}

// CHECK-LABEL: @apart_when_cells_differ
// CHECK: rx.kernel "contract" {{.*}}cell = array<i64: 24, 1>
// CHECK: rx.kernel "reduce"
func.func @apart_when_cells_differ(%x: !t) -> (tensor<1x24xf32>, tensor<1x24xf32>) {
  %0 = rx.matmul [%x], [%x] : [!t], [!t] to !t
  %1 = rx.reduce max %0 along [1] : !t to tensor<1x24xf32>
  %2 = rx.reduce max %0 along [2] : !t to tensor<1x24xf32>
  return %1, %2 : tensor<1x24xf32>, tensor<1x24xf32>
}

// CHECK-LABEL: @apart_when_the_cell_fits_no_tile
// CHECK: rx.kernel "contract"
// CHECK: rx.kernel "reduce"
func.func @apart_when_the_cell_fits_no_tile(%x: !t, %w: tensor<1x1024x24xf32>) -> tensor<1x24xf32> {
  %0 = rx.matmul [%x], [%w] : [!t], [tensor<1x1024x24xf32>] to tensor<1x24x1024xf32>
  %1 = rx.reduce max %0 along [2] : tensor<1x24x1024xf32> to tensor<1x24xf32>
  return %1 : tensor<1x24xf32>
}

// CHECK-LABEL: @apart_when_the_reduced_axis_is_cropped
// CHECK: rx.kernel "contract"
// CHECK: rx.kernel "reduce"
func.func @apart_when_the_reduced_axis_is_cropped(%x: !t) -> tensor<24xf32> {
  %0 = rx.matmul [%x], [%x] : [!t], [!t] to !t
  %1 = rx.view %0 at affine_map<(i, j) -> (0, i, j)> : !t to tensor<24x21xf32>
  %2 = rx.reduce max %1 along [1] : tensor<24x21xf32> to tensor<24xf32>
  return %2 : tensor<24xf32>
}
