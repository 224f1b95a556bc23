// RUN: rocm-opt %s --rx-fuse-kernels --rx-plan-memory --mlir-print-local-scope | FileCheck %s --implicit-check-not=rx.kernel --implicit-check-not=rx.overlay --implicit-check-not=rx.concat

!wide = tensor<4x16x64xf32>
!t = tensor<4x16xf32>
!two = tensor<4x32xf32>
!three = tensor<4x48xf32>

// CHECK-LABEL: @sources_are_stored_in_the_result
// CHECK: %[[A:.+]] = rx.kernel {{.*}}offsets = #rx.extents<affine_map<() -> (-1)>>
// CHECK: rx.view {{.*}} -> (d0, d1)> where {{.*}} {rx.part} : tensor<4x16xf32> to tensor<4x32xf32>
// CHECK: %[[B:.+]] = rx.kernel {{.*}}offsets = #rx.extents<affine_map<() -> (-1)>>
// CHECK: rx.view {{.*}} -> (d0, d1 - 16)> where {{.*}} {rx.part}
// CHECK: %[[ALL:.+]] = rx.overlay %[[A]], %[[B]]
// CHECK: return %[[ALL]]
func.func @sources_are_stored_in_the_result(%x: !wide, %y: !wide) -> !two {
  %a = rx.reduce add %x along [2] : !wide to !t
  %b = rx.reduce add %y along [2] : !wide to !t
  %0 = rx.concat %a, %b along 1 : !t, !t to !two
  return %0 : !two
}

// CHECK-LABEL: @a_prefix_shares_the_buffer
// CHECK-SAME: rx.arena = #rx.extents<affine_map<() -> (768)>>
// CHECK-COUNT-2: rx.kernel {{.*}}offsets = #rx.extents<affine_map<() -> (0)>>
// CHECK: %[[PREFIX:.+]] = rx.overlay {{.*}} : tensor<4x48xf32>
// CHECK: rx.kernel {{.*}}(%[[PREFIX]]) {{.*}}offsets = #rx.extents<affine_map<() -> (0)>>
// CHECK: %[[ALL:.+]] = rx.overlay
// CHECK: rx.kernel {{.*}}(%[[ALL]]) {{.*}}offsets = #rx.extents<affine_map<() -> (-1)>>
func.func @a_prefix_shares_the_buffer(%x: !wide, %y: !wide) -> !three {
  %a = rx.reduce add %x along [2] : !wide to !t
  %b = rx.reduce add %y along [2] : !wide to !t
  %0 = rx.concat %a, %b along 1 : !t, !t to !two
  %1 = rx.view %0 at affine_map<(i, j) -> (i, j * 2)> : !two to !t
  %c = rx.materialize %1 : !t
  %2 = rx.concat %a, %b, %c along 1 : !t, !t, !t to !three
  %3 = math.exp %2 : !three
  return %3 : !three
}

// CHECK-LABEL: @unchanged_when_two_sources_need_copies
// CHECK-COUNT-2: rx.kernel
// CHECK: rx.concat
func.func @unchanged_when_two_sources_need_copies(%x: tensor<4x32x64xf32>, %y: !t, %z: !t) -> tensor<4x64xf32> {
  %a = rx.reduce add %x along [2] : tensor<4x32x64xf32> to !two
  %0 = rx.concat %a, %y, %z along 1 : !two, !t, !t to tensor<4x64xf32>
  return %0 : tensor<4x64xf32>
}

// CHECK-LABEL: @unchanged_when_most_would_be_copied
// CHECK-COUNT-2: rx.kernel
// CHECK: rx.concat
func.func @unchanged_when_most_would_be_copied(%x: !wide, %y: !two) -> !three {
  %a = rx.reduce add %x along [2] : !wide to !t
  %0 = rx.concat %a, %y along 1 : !t, !two to !three
  return %0 : !three
}

// CHECK-LABEL: @unchanged_when_too_small_for_a_copy
// CHECK-COUNT-2: rx.kernel
// CHECK: rx.concat
func.func @unchanged_when_too_small_for_a_copy(%x: !wide, %y: !t) -> !two {
  %a = rx.reduce add %x along [2] : !wide to !t
  %0 = rx.concat %a, %y along 1 : !t, !t to !two
  %1 = math.exp %0 : !two
  return %1 : !two
}

// CHECK-LABEL: @unchanged_when_stores_would_scatter
// CHECK-COUNT-3: rx.kernel
// CHECK: rx.concat
func.func @unchanged_when_stores_would_scatter(%x: tensor<4x2x64xf32>, %y: tensor<4x2x64xf32>) -> tensor<4x4xf32> {
  %a = rx.reduce add %x along [2] : tensor<4x2x64xf32> to tensor<4x2xf32>
  %b = rx.reduce add %y along [2] : tensor<4x2x64xf32> to tensor<4x2xf32>
  %0 = rx.concat %a, %b along 1 : tensor<4x2xf32>, tensor<4x2xf32> to tensor<4x4xf32>
  return %0 : tensor<4x4xf32>
}
