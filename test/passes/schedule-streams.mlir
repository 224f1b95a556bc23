// RUN: rocm-opt %s --rx-fuse-kernels --rx-schedule-kernels | FileCheck %s --implicit-check-not=rx.kernel

!image = tensor<64x130x130xf32>
!taps = tensor<64x128x128x3x3xf32>
!pooled = tensor<64x128x128xf32>
#slide = affine_map<(c, y, x, i, j) -> (c, y + i, x + j)>

// CHECK-LABEL: @window_is_tiled_in_strips
// CHECK: rx.kernel "map" {{.*}} strip = {{[2-8]}} : i64, strip_loop = 1
func.func @window_is_tiled_in_strips(%x: !image) -> !pooled {
  %0 = rx.view %x at #slide : !image to !taps
  %1 = rx.reduce max %0 along [3, 4] : !taps to !pooled
  return %1 : !pooled
}

// CHECK-LABEL: @flat_when_the_guard_is_no_box
// CHECK: rx.kernel "map" {{.*}}laps = 1
func.func @flat_when_the_guard_is_no_box(%x: !image) -> !pooled {
  %0 = rx.view %x at #slide where affine_map<(c, y, x, i, j) -> (i - j)> else(0.0 : f32) : !image to !taps
  %1 = rx.reduce max %0 along [3, 4] : !taps to !pooled
  return %1 : !pooled
}

// CHECK-LABEL: @flat_when_windows_do_not_overlap
// CHECK: rx.kernel "map" {{.*}}laps = 1
func.func @flat_when_windows_do_not_overlap(%x: tensor<64x384x384xf32>) -> !pooled {
  %0 = rx.view %x at affine_map<(c, y, x, i, j) -> (c, y * 3 + i, x * 3 + j)> : tensor<64x384x384xf32> to !taps
  %1 = rx.reduce max %0 along [3, 4] : !taps to !pooled
  return %1 : !pooled
}

// CHECK-LABEL: @long_window_is_a_map_only_if_it_slides
// CHECK: rx.kernel "map" {{.*}} strip =
// CHECK: rx.kernel "reduce"
func.func @long_window_is_a_map_only_if_it_slides(%x: tensor<7000xf32>, %y: tensor<98000xf32>) -> (tensor<2000xf32>, tensor<2000xf32>) {
  %0 = rx.view %x at affine_map<(x, i) -> (x * 3 + i)> : tensor<7000xf32> to tensor<2000x49xf32>
  %1 = rx.reduce max %0 along [1] : tensor<2000x49xf32> to tensor<2000xf32>
  %2 = rx.view %y at affine_map<(x, i) -> (x * 49 + i)> : tensor<98000xf32> to tensor<2000x49xf32>
  %3 = rx.reduce max %2 along [1] : tensor<2000x49xf32> to tensor<2000xf32>
  return %1, %3 : tensor<2000xf32>, tensor<2000xf32>
}

// CHECK-LABEL: @transpose_is_tiled_only_if_it_moves_the_last_axis
// CHECK: rx.kernel "map" {{.*}}box_gap = 1 :
// CHECK: rx.kernel "map" {{.*}}laps = 1
func.func @transpose_is_tiled_only_if_it_moves_the_last_axis(%x: !pooled) -> (!pooled, tensor<128x64x128xf32>) {
  %0 = rx.view %x at affine_map<(c, y, x) -> (c, x, y)> : !pooled to !pooled
  %1 = rx.view %x at affine_map<(y, c, x) -> (c, y, x)> : !pooled to tensor<128x64x128xf32>
  return %0, %1 : !pooled, tensor<128x64x128xf32>
}

!wide = tensor<16x4194304xf32>

// CHECK-LABEL: @blocks_share_a_large_repeated_input
// CHECK: rx.kernel "map" {{.*}}laps = 16
func.func @blocks_share_a_large_repeated_input(%x: !wide, %w: tensor<4194304xf32>) -> !wide {
  %0 = rx.view %w at affine_map<(i, j) -> (j)> : tensor<4194304xf32> to !wide
  %1 = arith.mulf %x, %0 : !wide
  return %1 : !wide
}

!rows = tensor<1024x65536xf32>
!sums = tensor<1024xf32>

// CHECK-LABEL: @team_keeps_a_row_that_is_read_again
// CHECK: rx.kernel "reduce" {{.*}} keep = 1 {{.*}} team = 4
func.func @team_keeps_a_row_that_is_read_again(%x: !rows) -> !rows {
  %0 = rx.reduce add %x along [1] : !rows to !sums
  %1 = rx.view %0 at affine_map<(i, j) -> (i)> : !sums to !rows
  %2 = arith.divf %x, %1 : !rows
  return %2 : !rows
}

// CHECK-LABEL: @no_team_for_one_sweep_which_siblings_share
// CHECK: rx.kernel "reduce" {{.*}} row_lanes = 1 : i64, width
func.func @no_team_for_one_sweep_which_siblings_share(%x: !rows, %y: !rows, %z: !rows) -> (!sums, !sums) {
  %0 = arith.subf %x, %y : !rows
  %1 = arith.mulf %0, %0 : !rows
  %2 = rx.reduce add %1 along [1] : !rows to !sums
  %3 = arith.subf %x, %z : !rows
  %4 = arith.mulf %3, %3 : !rows
  %5 = rx.reduce add %4 along [1] : !rows to !sums
  return %2, %5 : !sums, !sums
}

// CHECK-LABEL: @scan_takes_in_its_neighbours
// CHECK: rx.kernel "scan" {{.*}}across_rows = 1
func.func @scan_takes_in_its_neighbours(%x: !rows) -> !rows {
  %0 = math.absf %x : !rows
  %1 = rx.scan min %0 along 0 : !rows
  %2 = arith.addf %1, %x : !rows
  return %2 : !rows
}

// CHECK-LABEL: @sparse_taps_get_no_box
// CHECK: rx.kernel "map" {{.*}} lds_bytes = 0
func.func @sparse_taps_get_no_box(%x: tensor<64x129x129xf32>) -> tensor<64x64x64xf32> {
  %0 = rx.view %x at affine_map<(c, y, x, i, j) -> (c, y * 2 + i, x * 2 + j)> : tensor<64x129x129xf32> to tensor<64x64x64x3x3xf32>
  %1 = rx.reduce max %0 along [3, 4] : tensor<64x64x64x3x3xf32> to tensor<64x64x64xf32>
  return %1 : tensor<64x64x64xf32>
}

// CHECK-LABEL: @flat_when_one_vector_spans_the_moved_axis
// CHECK: rx.kernel "map" {{.*}}laps = 1
func.func @flat_when_one_vector_spans_the_moved_axis(%x: tensor<8x4096xf16>) -> tensor<4096x8xf16> {
  %0 = rx.view %x at affine_map<(i, j) -> (j, i)> : tensor<8x4096xf16> to tensor<4096x8xf16>
  return %0 : tensor<4096x8xf16>
}
