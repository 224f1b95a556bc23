// RUN: rocm-opt %s --rx-sink-broadcasts --mlir-print-local-scope | FileCheck %s

!row = tensor<4xf32>
!full = tensor<4x4xf32>
#rows = affine_map<(i, j) -> (i)>

// CHECK-LABEL: @chain_runs_once_per_row
// CHECK:      %[[SUM:.+]] = arith.addf %arg0, %{{.+}} : tensor<4xf32>
// CHECK-NEXT: %[[ROOT:.+]] = math.sqrt %[[SUM]] : tensor<4xf32>
// CHECK-NEXT: %[[SPREAD:.+]] = rx.view %[[ROOT]] at affine_map<(d0, d1) -> (d0)>
// CHECK-NEXT: return %[[SPREAD]]
func.func @chain_runs_once_per_row(%x: !row) -> !full {
  %one = arith.constant dense<1.0> : !full
  %0 = rx.view %x at #rows : !row to !full
  %1 = arith.addf %0, %one : !full
  %2 = math.sqrt %1 : !full
  return %2 : !full
}

// CHECK-LABEL: @unchanged_when_operands_repeat_along_different_axes
// CHECK: arith.addf {{.*}} : tensor<4x4xf32>
func.func @unchanged_when_operands_repeat_along_different_axes(%x: !row) -> !full {
  %0 = rx.view %x at #rows : !row to !full
  %1 = rx.view %x at affine_map<(i, j) -> (j)> : !row to !full
  %2 = arith.addf %0, %1 : !full
  return %2 : !full
}

// CHECK-LABEL: @unchanged_when_the_guard_varies
// CHECK: math.exp {{.*}} : tensor<4x4xf32>
func.func @unchanged_when_the_guard_varies(%x: !row) -> !full {
  %0 = rx.view %x at #rows where affine_map<(i, j) -> (2 - j)> else (0.0 : f32) : !row to !full
  %1 = math.exp %0 : !full
  return %1 : !full
}

// CHECK-LABEL: @unchanged_when_nothing_is_saved
// CHECK-NEXT: math.exp %arg0 : tensor<4x1xf32>
func.func @unchanged_when_nothing_is_saved(%x: tensor<4x1xf32>) -> tensor<4x1xf32> {
  %0 = math.exp %x : tensor<4x1xf32>
  return %0 : tensor<4x1xf32>
}
