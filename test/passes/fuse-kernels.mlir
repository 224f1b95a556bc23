// RUN: rocm-opt %s --rx-fuse-kernels | FileCheck %s --implicit-check-not=rx.kernel
// RUN: not rocm-opt %s --rx-fuse-kernels --rx-fuse-kernels 2>&1 | FileCheck %s --check-prefix=TWICE
// TWICE: cannot be fused; run --rx-lower-contractions and --rx-outline-constants first, and fuse only once

!t = tensor<64x64xf32>
!row = tensor<64xf32>
#rows = affine_map<(i, j) -> (i)>
#transpose = affine_map<(i, j) -> (j, i)>

// CHECK-LABEL: @chain_is_one_map
// CHECK-NEXT: %{{.+}}:2 = rx.kernel "map" map [4096](%arg0)
func.func @chain_is_one_map(%x: !t) -> (!t, !t) {
  %0 = rx.view %x at #transpose : !t to !t
  %1 = math.exp %0 : !t
  %2 = arith.addf %1, %x : !t
  %3 = math.tanh %2 : !t
  return %2, %3 : !t, !t
}

// CHECK-LABEL: @softmax_is_one_kernel
// CHECK-NEXT: rx.kernel "reduce" reduce [64, 64](%arg0)
// CHECK: rx.reduce max {{.*}} {rx.place =
// CHECK: rx.reduce add {{.*}} {rx.place =
// CHECK: } : (tensor<64x64xf32>) -> tensor<64x64xf32>
func.func @softmax_is_one_kernel(%x: !t) -> !t {
  %0 = rx.reduce max %x along [1] : !t to !row
  %1 = rx.view %0 at #rows : !row to !t
  %2 = arith.subf %x, %1 : !t
  %3 = math.exp %2 : !t
  %4 = rx.reduce add %3 along [1] : !t to !row
  %5 = rx.view %4 at #rows : !row to !t
  %6 = arith.divf %3, %5 : !t
  return %6 : !t
}

// CHECK-LABEL: @apart_when_another_row_is_read
// CHECK: rx.kernel "reduce"
// CHECK: rx.kernel "map"
func.func @apart_when_another_row_is_read(%x: !t) -> !t {
  %0 = rx.reduce max %x along [1] : !t to !row
  %1 = rx.view %0 at affine_map<(i, j) -> (j)> : !row to !t
  %2 = arith.subf %x, %1 : !t
  return %2 : !t
}

// CHECK-LABEL: @reductions_of_the_same_rows_share_a_kernel
// CHECK: rx.kernel "reduce"
func.func @reductions_of_the_same_rows_share_a_kernel(%x: !t) -> (!row, !row) {
  %0 = rx.reduce max %x along [1] : !t to !row
  %1 = rx.reduce add %x along [1] : !t to !row
  return %0, %1 : !row, !row
}

// CHECK-LABEL: @apart_when_axes_differ
// CHECK-COUNT-2: rx.kernel "reduce"
func.func @apart_when_axes_differ(%x: !t) -> (!row, !row) {
  %0 = rx.reduce max %x along [1] : !t to !row
  %1 = rx.reduce add %x along [0] : !t to !row
  return %0, %1 : !row, !row
}

// CHECK-LABEL: @short_reduction_is_unrolled
// CHECK: rx.kernel "map" map [4096]
// CHECK-NOT: rx.place
func.func @short_reduction_is_unrolled(%x: tensor<4096x9xf32>) -> tensor<4096xf32> {
  %0 = rx.reduce max %x along [1] : tensor<4096x9xf32> to tensor<4096xf32>
  return %0 : tensor<4096xf32>
}

// CHECK-LABEL: @not_unrolled_when_rows_are_few
// CHECK: rx.kernel "reduce" reduce [64, 9]
func.func @not_unrolled_when_rows_are_few(%x: tensor<64x9xf32>) -> !row {
  %0 = rx.reduce max %x along [1] : tensor<64x9xf32> to !row
  return %0 : !row
}

// CHECK-LABEL: @not_unrolled_when_spread_back
// CHECK: rx.kernel "reduce" reduce [4096, 9]
func.func @not_unrolled_when_spread_back(%x: tensor<4096x9xf32>) -> tensor<4096x9xf32> {
  %0 = rx.reduce max %x along [1] : tensor<4096x9xf32> to tensor<4096xf32>
  %1 = rx.view %0 at #rows : tensor<4096xf32> to tensor<4096x9xf32>
  %2 = arith.subf %x, %1 : tensor<4096x9xf32>
  return %2 : tensor<4096x9xf32>
}

// CHECK-LABEL: @cheap_producer_is_repeated
// CHECK: rx.kernel "map" map [4096]
func.func @cheap_producer_is_repeated(%x: !row) -> !t {
  %0 = arith.negf %x : !row
  %1 = rx.view %0 at #rows : !row to !t
  return %1 : !t
}

// CHECK-LABEL: @costly_producer_is_stored
// CHECK: rx.kernel "map" map [64]
// CHECK: rx.kernel "map" map [4096]
func.func @costly_producer_is_stored(%x: !row) -> !t {
  %0 = math.exp %x : !row
  %1 = rx.view %0 at #rows : !row to !t
  return %1 : !t
}

// CHECK-LABEL: @materialize_reaches_memory
// CHECK: %[[STORED:.+]] = rx.kernel "map"
// CHECK: rx.kernel "reduce" reduce [64, 64](%[[STORED]])
func.func @materialize_reaches_memory(%x: !t) -> !row {
  %0 = rx.view %x at #transpose : !t to !t
  %1 = rx.materialize %0 : !t
  %2 = rx.reduce add %1 along [1] : !t to !row
  return %2 : !row
}

// CHECK-LABEL: @each_result_has_its_own_buffer
// CHECK: %[[FIRST:.+]] = rx.kernel "map"
// CHECK: %[[SECOND:.+]] = rx.kernel "map"
// CHECK: return %[[FIRST]], %[[SECOND]]
func.func @each_result_has_its_own_buffer(%x: !t) -> (!t, !t) {
  return %x, %x : !t, !t
}

// CHECK-LABEL: @not_unrolled_when_concatenated
// CHECK: rx.kernel "reduce" reduce [4096, 9]
// CHECK: rx.kernel "map" map [4224]
func.func @not_unrolled_when_concatenated(%x: tensor<4096x9xf32>, %y: !row) -> tensor<4224xf32> {
  %0 = rx.reduce max %x along [1] : tensor<4096x9xf32> to tensor<4096xf32>
  %1 = rx.concat %0, %y, %y along 0 : tensor<4096xf32>, !row, !row to tensor<4224xf32>
  return %1 : tensor<4224xf32>
}
