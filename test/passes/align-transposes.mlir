// RUN: rocm-opt %s --rx-align-pools | FileCheck %s

!a = tensor<32x8xf32>
!b = tensor<8x40xf32>
!sums = tensor<32x40xf32>
!turned = tensor<40x32xf32>
#turn = affine_map<(i, j) -> (j, i)>

// CHECK-LABEL: @rows_become_columns
// CHECK:      %[[SUMS:.+]] = rx.contract {{.*}} to tensor<40x32xf32>
// CHECK-NEXT: %[[POWERS:.+]] = math.exp %[[SUMS]]
// CHECK-NEXT: return %[[POWERS]]
func.func @rows_become_columns(%a: !a, %b: !b) -> !turned {
  %0 = rx.contract %a [0, 2], %b [2, 1] : !a, !b to !sums
  %1 = math.exp %0 : !sums
  %2 = rx.view %1 at #turn : !sums to !turned
  return %2 : !turned
}

// CHECK-LABEL: @unchanged_when_only_a_contraction_reads_it
// CHECK-NEXT: rx.contract {{.*}} to tensor<32x40xf32>
func.func @unchanged_when_only_a_contraction_reads_it(%a: !a, %b: !b) -> tensor<40x8xf32> {
  %0 = rx.contract %a [0, 2], %b [2, 1] : !a, !b to !sums
  %1 = rx.view %0 at #turn : !sums to !turned
  %2 = rx.contract %1 [0, 2], %a [2, 1] : !turned, !a to tensor<40x8xf32>
  return %2 : tensor<40x8xf32>
}

// CHECK-LABEL: @unchanged_when_columns_would_be_few
// CHECK-NEXT: rx.contract {{.*}} to tensor<8x40xf32>
func.func @unchanged_when_columns_would_be_few(%a: tensor<8x8xf32>, %b: !b) -> tensor<40x8xf32> {
  %0 = rx.contract %a [0, 2], %b [2, 1] : tensor<8x8xf32>, !b to !b
  %1 = rx.view %0 at #turn : !b to tensor<40x8xf32>
  return %1 : tensor<40x8xf32>
}

// CHECK-LABEL: @unchanged_when_windows_overlap
// CHECK: rx.contract {{.*}} to tensor<32x40xf32>
func.func @unchanged_when_windows_overlap(%a: !a, %x: tensor<47xf32>) -> !turned {
  %b = rx.view %x at affine_map<(k, j) -> (k + j)> : tensor<47xf32> to !b
  %0 = rx.contract %a [0, 2], %b [2, 1] : !a, !b to !sums
  %1 = rx.view %0 at #turn : !sums to !turned
  return %1 : !turned
}
