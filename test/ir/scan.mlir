// RUN: rocm-opt %s --rx-algebra --split-input-file --verify-diagnostics --mlir-print-local-scope | FileCheck %s

!x = tensor<4x7xf32>
!edge = tensor<4x1xf32>
!y = tensor<4x8xf32>

// CHECK-LABEL: @one_element
// CHECK-NEXT: return %arg0
func.func @one_element(%x: !edge) -> !edge {
  %0 = rx.scan add %x along 1 : !edge
  return %0 : !edge
}

// CHECK-LABEL: @identities_in_front_are_scanned_too
// CHECK-NEXT: %[[PADDED:.+]] = rx.view %arg0 at affine_map<(d0, d1) -> (d0, d1 - 1)> {{.*}} else(1.0
// CHECK-NEXT: %[[SCAN:.+]] = rx.scan mul %[[PADDED]] along 1
// CHECK-NEXT: return %[[SCAN]]
func.func @identities_in_front_are_scanned_too(%x: !x) -> !y {
  %one = arith.constant dense<1.0> : !edge
  %0 = rx.scan mul %x along 1 : !x
  %1 = rx.concat %one, %0 along 1 : !edge, !x to !y
  return %1 : !y
}

// CHECK-LABEL: @unchanged_behind_other_values
// CHECK: rx.scan mul %arg0
func.func @unchanged_behind_other_values(%x: !x) -> !y {
  %zero = arith.constant dense<0.0> : !edge
  %0 = rx.scan mul %x along 1 : !x
  %1 = rx.concat %zero, %0 along 1 : !edge, !x to !y
  return %1 : !y
}

// CHECK-LABEL: @unchanged_before_identities
// CHECK: rx.scan add %arg0
func.func @unchanged_before_identities(%x: !x) -> !y {
  %zero = arith.constant dense<0.0> : !edge
  %0 = rx.scan add %x along 1 : !x
  %1 = rx.concat %0, %zero along 1 : !x, !edge to !y
  return %1 : !y
}

// CHECK-LABEL: @unchanged_along_another_axis
// CHECK: rx.scan add %arg0
func.func @unchanged_along_another_axis(%x: !x) -> !y {
  %zero = arith.constant dense<0.0> : !edge
  %0 = rx.scan add %x along 0 : !x
  %1 = rx.concat %zero, %0 along 1 : !edge, !x to !y
  return %1 : !y
}

// -----

func.func @missing_axis(%x: tensor<4xf32>) {
  // expected-error @+1 {{axis 1 does not exist}}
  %0 = rx.scan add %x along 1 : tensor<4xf32>
  return
}
