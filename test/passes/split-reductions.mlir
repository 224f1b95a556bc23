// RUN: rocm-opt %s --target gfx942 --rx-split-reductions --mlir-print-local-scope | FileCheck %s

// CHECK-LABEL: @even_pieces_need_no_guard
// CHECK-NEXT: %[[PIECES:.+]] = rx.view %arg0
// CHECK-NOT:    where
// CHECK-NEXT: %[[PARTIAL:.+]] = rx.reduce add %[[PIECES]] along [2] {rx.label = "gemv"}
// CHECK-NEXT: rx.reduce add %[[PARTIAL]] along [0] : {{.*}} to tensor<2xf32>
func.func @even_pieces_need_no_guard(%x: tensor<2x1000x1000xf32>) -> tensor<2xf32> {
  %0 = rx.reduce add %x along [1, 2] {rx.label = "gemv"} : tensor<2x1000x1000xf32> to tensor<2xf32>
  return %0 : tensor<2xf32>
}

// CHECK-LABEL: @prime_length_is_padded_with_the_identity
// CHECK-NEXT: rx.view %arg0 {{.*}} where {{.*}} + 1000002)> else(0xFF800000 : f32)
// CHECK-COUNT-2: rx.reduce max
func.func @prime_length_is_padded_with_the_identity(%x: tensor<1000003xf32>) -> tensor<f32> {
  %0 = rx.reduce max %x along [0] : tensor<1000003xf32> to tensor<f32>
  return %0 : tensor<f32>
}

// CHECK-LABEL: @neighbouring_rows_count_as_one_block
// CHECK-COUNT-2: rx.reduce add
func.func @neighbouring_rows_count_as_one_block(%x: tensor<65536x1024xf32>) -> tensor<1024xf32> {
  %0 = rx.reduce add %x along [0] : tensor<65536x1024xf32> to tensor<1024xf32>
  return %0 : tensor<1024xf32>
}

// CHECK-LABEL: @unchanged_when_rows_fill_the_gpu
// CHECK-NEXT: rx.reduce add %arg0
func.func @unchanged_when_rows_fill_the_gpu(%x: tensor<1024x65536xf32>) -> tensor<1024xf32> {
  %0 = rx.reduce add %x along [1] : tensor<1024x65536xf32> to tensor<1024xf32>
  return %0 : tensor<1024xf32>
}

// CHECK-LABEL: @unchanged_when_short
// CHECK-NEXT: rx.reduce add %arg0
func.func @unchanged_when_short(%x: tensor<4096xf32>) -> tensor<f32> {
  %0 = rx.reduce add %x along [0] : tensor<4096xf32> to tensor<f32>
  return %0 : tensor<f32>
}

// CHECK-LABEL: @unchanged_when_empty
// CHECK-NEXT: rx.reduce add %arg0
func.func @unchanged_when_empty(%x: tensor<0x1000000xf32>) -> tensor<0xf32> {
  %0 = rx.reduce add %x along [1] : tensor<0x1000000xf32> to tensor<0xf32>
  return %0 : tensor<0xf32>
}

// CHECK-LABEL: @unchanged_when_a_team_keeps_the_row
// CHECK-NEXT: rx.reduce add %arg0
func.func @unchanged_when_a_team_keeps_the_row(%x: tensor<1000000xf32>) -> tensor<1000000xf32> {
  %0 = rx.reduce add %x along [0] : tensor<1000000xf32> to tensor<f32>
  %1 = rx.view %0 at affine_map<(i) -> ()> : tensor<f32> to tensor<1000000xf32>
  %2 = arith.divf %x, %1 : tensor<1000000xf32>
  return %2 : tensor<1000000xf32>
}

// CHECK-LABEL: @long_scan_takes_in_the_totals_of_earlier_pieces
// CHECK:      %[[TOTALS:.+]] = rx.reduce max
// CHECK-NEXT: %[[RUNNING:.+]] = rx.scan max %[[TOTALS]] along 0 :
// CHECK-NEXT: %[[BEFORE:.+]] = rx.view %[[RUNNING]] {{.*}} else(0xFF800000 : f32)
// CHECK-NEXT: %[[INSIDE:.+]] = rx.scan max %arg0 along 0 every
// CHECK-NEXT: arith.maximumf %[[BEFORE]], %[[INSIDE]]
func.func @long_scan_takes_in_the_totals_of_earlier_pieces(%x: tensor<1000003xf32>) -> tensor<1000003xf32> {
  %0 = rx.scan max %x along 0 : tensor<1000003xf32>
  return %0 : tensor<1000003xf32>
}

// CHECK-LABEL: @unchanged_when_a_scan_is_short
// CHECK-NEXT: rx.scan add %arg0 along 0 :
func.func @unchanged_when_a_scan_is_short(%x: tensor<50000xf32>) -> tensor<50000xf32> {
  %0 = rx.scan add %x along 0 : tensor<50000xf32>
  return %0 : tensor<50000xf32>
}
