// RUN: rocm-opt %s --rx-plan-memory --mlir-print-local-scope | FileCheck %s
// RUN: %python %S/Inputs/check_random_memory_plans.py

#same = affine_map<(i) -> (i)>

// CHECK-LABEL: @a_chain_alternates_between_two_aligned_slots
// CHECK-SAME: rx.arena = #rx.extents<affine_map<() -> (512)>>
func.func @a_chain_alternates_between_two_aligned_slots() -> (tensor<3xf32>) {
  // CHECK: offsets = #rx.extents<affine_map<() -> (0)>>
  %a = rx.kernel "fill" map [3]() attributes {places = [#same]} {
    %ones = arith.constant dense<1.0> : tensor<3xf32>
    rx.yield %ones : tensor<3xf32>
  } : () -> tensor<3xf32>
  // CHECK: offsets = #rx.extents<affine_map<() -> (256)>>
  %b = rx.kernel "fill" map [3](%a) attributes {places = [#same]} {
  ^bb0(%in0: tensor<3xf32>):
    %ones = arith.constant dense<1.0> : tensor<3xf32>
    rx.yield %ones : tensor<3xf32>
  } : (tensor<3xf32>) -> tensor<3xf32>
  // CHECK: offsets = #rx.extents<affine_map<() -> (0)>>
  %c = rx.kernel "fill" map [3](%b) attributes {places = [#same]} {
  ^bb0(%in0: tensor<3xf32>):
    %ones = arith.constant dense<1.0> : tensor<3xf32>
    rx.yield %ones : tensor<3xf32>
  } : (tensor<3xf32>) -> tensor<3xf32>
  // CHECK: offsets = #rx.extents<affine_map<() -> (-1)>>
  %d = rx.kernel "fill" map [3](%c) attributes {places = [#same]} {
  ^bb0(%in0: tensor<3xf32>):
    %ones = arith.constant dense<1.0> : tensor<3xf32>
    rx.yield %ones : tensor<3xf32>
  } : (tensor<3xf32>) -> tensor<3xf32>
  return %d : tensor<3xf32>
}

// CHECK-LABEL: @a_buffer_is_kept_until_its_last_reader
// CHECK-SAME: rx.arena = #rx.extents<affine_map<() -> (768)>>
func.func @a_buffer_is_kept_until_its_last_reader() -> (tensor<64xf32>) {
  // CHECK: offsets = #rx.extents<affine_map<() -> (0)>>
  %a = rx.kernel "fill" map [64]() attributes {places = [#same]} {
    %ones = arith.constant dense<1.0> : tensor<64xf32>
    rx.yield %ones : tensor<64xf32>
  } : () -> tensor<64xf32>
  // CHECK: offsets = #rx.extents<affine_map<() -> (256)>>
  %b = rx.kernel "fill" map [64](%a) attributes {places = [#same]} {
  ^bb0(%in0: tensor<64xf32>):
    %ones = arith.constant dense<1.0> : tensor<64xf32>
    rx.yield %ones : tensor<64xf32>
  } : (tensor<64xf32>) -> tensor<64xf32>
  // CHECK: offsets = #rx.extents<affine_map<() -> (512)>>
  %c = rx.kernel "fill" map [64](%b) attributes {places = [#same]} {
  ^bb0(%in0: tensor<64xf32>):
    %ones = arith.constant dense<1.0> : tensor<64xf32>
    rx.yield %ones : tensor<64xf32>
  } : (tensor<64xf32>) -> tensor<64xf32>
  // CHECK: offsets = #rx.extents<affine_map<() -> (-1)>>
  %d = rx.kernel "fill" map [64](%a, %c) attributes {places = [#same]} {
  ^bb0(%in0: tensor<64xf32>, %in1: tensor<64xf32>):
    %ones = arith.constant dense<1.0> : tensor<64xf32>
    rx.yield %ones : tensor<64xf32>
  } : (tensor<64xf32>, tensor<64xf32>) -> tensor<64xf32>
  return %d : tensor<64xf32>
}

// CHECK-LABEL: @neighbouring_gaps_merge
// CHECK-SAME: rx.arena = #rx.extents<affine_map<() -> (768)>>
func.func @neighbouring_gaps_merge() -> (tensor<1xf32>) {
  // CHECK: offsets = #rx.extents<affine_map<() -> (0, 256)>>
  %a, %b = rx.kernel "fill" map [64]() attributes {places = [#same, #same]} {
    %ones = arith.constant dense<1.0> : tensor<64xf32>
    rx.yield %ones, %ones : tensor<64xf32>, tensor<64xf32>
  } : () -> (tensor<64xf32>, tensor<64xf32>)
  // CHECK: offsets = #rx.extents<affine_map<() -> (512)>>
  %c = rx.kernel "fill" map [64](%a, %b) attributes {places = [#same]} {
  ^bb0(%in0: tensor<64xf32>, %in1: tensor<64xf32>):
    %ones = arith.constant dense<1.0> : tensor<64xf32>
    rx.yield %ones : tensor<64xf32>
  } : (tensor<64xf32>, tensor<64xf32>) -> tensor<64xf32>
  // CHECK: offsets = #rx.extents<affine_map<() -> (0)>>
  %d = rx.kernel "fill" map [128](%c) attributes {places = [#same]} {
  ^bb0(%in0: tensor<64xf32>):
    %ones = arith.constant dense<1.0> : tensor<128xf32>
    rx.yield %ones : tensor<128xf32>
  } : (tensor<64xf32>) -> tensor<128xf32>
  // CHECK: offsets = #rx.extents<affine_map<() -> (-1)>>
  %e = rx.kernel "fill" map [1](%d) attributes {places = [#same]} {
  ^bb0(%in0: tensor<128xf32>):
    %ones = arith.constant dense<1.0> : tensor<1xf32>
    rx.yield %ones : tensor<1xf32>
  } : (tensor<128xf32>) -> tensor<1xf32>
  return %e : tensor<1xf32>
}

// CHECK-LABEL: @an_unread_result_is_released_and_its_gap_grows
// CHECK-SAME: rx.arena = #rx.extents<affine_map<() -> (512)>>
func.func @an_unread_result_is_released_and_its_gap_grows() -> (tensor<1xf32>) {
  // CHECK: offsets = #rx.extents<affine_map<() -> (0)>>
  %unread = rx.kernel "fill" map [64]() attributes {places = [#same]} {
    %ones = arith.constant dense<1.0> : tensor<64xf32>
    rx.yield %ones : tensor<64xf32>
  } : () -> tensor<64xf32>
  // CHECK: offsets = #rx.extents<affine_map<() -> (0)>>
  %a = rx.kernel "fill" map [128]() attributes {places = [#same]} {
    %ones = arith.constant dense<1.0> : tensor<128xf32>
    rx.yield %ones : tensor<128xf32>
  } : () -> tensor<128xf32>
  // CHECK: offsets = #rx.extents<affine_map<() -> (-1)>>
  %b = rx.kernel "fill" map [1](%a) attributes {places = [#same]} {
  ^bb0(%in0: tensor<128xf32>):
    %ones = arith.constant dense<1.0> : tensor<1xf32>
    rx.yield %ones : tensor<1xf32>
  } : (tensor<128xf32>) -> tensor<1xf32>
  return %b : tensor<1xf32>
}

// CHECK-LABEL: @a_returned_result_stays_outside_though_it_is_read
// CHECK-SAME: rx.arena = #rx.extents<affine_map<() -> (0)>>
func.func @a_returned_result_stays_outside_though_it_is_read() -> (tensor<64xf32>, tensor<64xf32>) {
  // CHECK: offsets = #rx.extents<affine_map<() -> (-1)>>
  %a = rx.kernel "fill" map [64]() attributes {places = [#same]} {
    %ones = arith.constant dense<1.0> : tensor<64xf32>
    rx.yield %ones : tensor<64xf32>
  } : () -> tensor<64xf32>
  // CHECK: offsets = #rx.extents<affine_map<() -> (-1)>>
  %b = rx.kernel "fill" map [64](%a) attributes {places = [#same]} {
  ^bb0(%in0: tensor<64xf32>):
    %ones = arith.constant dense<1.0> : tensor<64xf32>
    rx.yield %ones : tensor<64xf32>
  } : (tensor<64xf32>) -> tensor<64xf32>
  return %a, %b : tensor<64xf32>, tensor<64xf32>
}
