// DEFINE: %{schedule} = rocm-opt %s --rx-fuse-kernels --rx-schedule-kernels --mlir-print-local-scope
// RUN: %{schedule} | FileCheck %s --check-prefixes=CHECK,AMD -DTARGET=gfx942
// RUN: %{schedule} --target gfx1100 | FileCheck %s --check-prefixes=CHECK,AMD -DTARGET=gfx1100
// RUN: %{schedule} --target sm_90 | FileCheck %s --check-prefixes=CHECK,SM90 -DTARGET=sm_90

// CHECK: module attributes {rx.target = "[[TARGET]]"}

// CHECK-LABEL: @maps_store_16_bytes_where_the_count_allows
// CHECK: map [4096]{{.*}} width = 4 :
// CHECK: map [4096]{{.*}} width = 8 :
// CHECK: map [7]{{.*}}grid = #rx.extents<affine_map<() -> (1)>>{{.*}} width = 1 :
func.func @maps_store_16_bytes_where_the_count_allows(%x: tensor<4096xf32>, %h: tensor<4096xf16>, %odd: tensor<7xf32>)
    -> (tensor<4096xf32>, tensor<4096xf16>, tensor<7xf32>) {
  return %x, %h, %odd : tensor<4096xf32>, tensor<4096xf16>, tensor<7xf32>
}

// CHECK-LABEL: @empty_map_has_no_blocks
// CHECK: grid = #rx.extents<affine_map<() -> (0)>>
func.func @empty_map_has_no_blocks(%x: tensor<0xf32>) -> tensor<0xf32> {
  return %x : tensor<0xf32>
}

!square = tensor<1024x1024xf32>

// CHECK-LABEL: @lanes_follow_memory
// CHECK: across_rows = 0 {{.*}} keep = {{[1-9]}}
// CHECK: across_rows = 1
func.func @lanes_follow_memory(%x: !square) -> (tensor<1024xf32>, tensor<1024xf32>) {
  %0 = rx.reduce add %x along [1] : !square to tensor<1024xf32>
  %1 = rx.reduce add %x along [0] : !square to tensor<1024xf32>
  return %0, %1 : tensor<1024xf32>, tensor<1024xf32>
}

// CHECK-LABEL: @long_row_is_not_kept_in_registers
// CHECK: keep = 0
func.func @long_row_is_not_kept_in_registers(%x: tensor<1024x262144xf32>) -> tensor<1024xf32> {
  %0 = rx.reduce add %x along [1] : tensor<1024x262144xf32> to tensor<1024xf32>
  return %0 : tensor<1024xf32>
}

!halves = tensor<1x4096x4096xf16>

// CHECK-LABEL: @only_sm_90_copies_and_multiplies_asynchronously
// AMD:  async = 0 {{.*}} unit = 0 {{.*}} width = 4
// SM90: async = 1 {{.*}} unit = 1 {{.*}} width = 4
func.func @only_sm_90_copies_and_multiplies_asynchronously(%h: !halves) -> tensor<1x4096x4096xf32> {
  %0 = rx.matmul [%h], [%h] : [!halves], [!halves] to tensor<1x4096x4096xf32>
  return %0 : tensor<1x4096x4096xf32>
}

!t = tensor<1x24x24xf32>

// CHECK-LABEL: @stores_narrow_when_a_crop_misaligns_them
// CHECK: rx.kernel {{.*}} width = 2 :
func.func @stores_narrow_when_a_crop_misaligns_them(%x: !t) -> tensor<24x20xf32> {
  %0 = rx.matmul [%x], [%x] : [!t], [!t] to !t
  %1 = rx.view %0 at affine_map<(i, j) -> (0, i, j + 2)> : !t to tensor<24x20xf32>
  return %1 : tensor<24x20xf32>
}

// CHECK-LABEL: @interleaved_rows_are_stored_together
// CHECK: interleave = 2 :
func.func @interleaved_rows_are_stored_together(%x: !t) -> tensor<12x24x2xf32> {
  %0 = rx.matmul [%x], [%x] : [!t], [!t] to !t
  %1 = rx.view %0 at affine_map<(i, j, phase) -> (0, 2 * i + phase, j)> : !t to tensor<12x24x2xf32>
  return %1 : tensor<12x24x2xf32>
}
