// RUN: rocm-opt %s --canonicalize | FileCheck %s

!t = tensor<3x3xf32>
#same = affine_map<(i, j) -> (i, j)>
#lower = affine_map<(i, j) -> (i - j)>

// CHECK-LABEL: @ops_that_do_nothing
// CHECK-NEXT: return %arg0
func.func @ops_that_do_nothing(%x: !t) -> !t {
  %0 = rx.view %x at #same : !t to !t
  %1 = rx.reduce max %0 along [] : !t to !t
  %2 = rx.concat %1 along 1 : !t to !t
  return %2 : !t
}

// CHECK-LABEL: @views_that_mask_crop_or_transpose_stay
// CHECK-COUNT-3: rx.view %arg0
func.func @views_that_mask_crop_or_transpose_stay(%x: !t) -> (!t, tensor<2x3xf32>, !t) {
  %0 = rx.view %x at #same where #lower else (0.0 : f32) : !t to !t
  %1 = rx.view %x at #same : !t to tensor<2x3xf32>
  %2 = rx.view %x at affine_map<(i, j) -> (j, i)> : !t to !t
  return %0, %1, %2 : !t, tensor<2x3xf32>, !t
}

// CHECK-LABEL: @view_of_a_splat
// CHECK-NEXT: %[[SPLAT:.+]] = arith.constant dense<2.0{{.*}}> : tensor<3x3xf32>
// CHECK-NEXT: return %[[SPLAT]], %[[SPLAT]]
func.func @view_of_a_splat() -> (!t, !t) {
  %two = arith.constant dense<2.0> : tensor<f32>
  %0 = rx.view %two at affine_map<(i, j) -> ()> : tensor<f32> to !t
  %1 = rx.view %two at affine_map<(i, j) -> ()> where #lower else (2.0 : f32) : tensor<f32> to !t
  return %0, %1 : !t, !t
}

// CHECK-LABEL: @view_stays_when_the_fill_differs
// CHECK: rx.view
func.func @view_stays_when_the_fill_differs() -> !t {
  %zero = arith.constant dense<0.0> : !t
  %0 = rx.view %zero at #same where #lower else (-0.0 : f32) : !t to !t
  return %0 : !t
}

!n = tensor<?xf32, #rx.extents<affine_map<()[n] -> (n)> over [<"n" from 1 to 8>]>>

// CHECK-LABEL: @view_stays_when_its_size_is_a_range
// CHECK: rx.view
func.func @view_stays_when_its_size_is_a_range() -> !n {
  %two = arith.constant dense<2.0> : tensor<f32>
  %0 = rx.view %two at affine_map<(i) -> ()> : tensor<f32> to !n
  return %0 : !n
}

// CHECK-LABEL: @materialize_stays
// CHECK-NEXT: rx.materialize
func.func @materialize_stays(%x: !t) -> !t {
  %0 = rx.materialize %x : !t
  return %0 : !t
}
