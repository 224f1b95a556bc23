// RUN: rocm-opt %s --rx-stack-recurrences | FileCheck %s

// Each of these breaks one condition.
// DEFINE: %{stays} = rocm-opt - --rx-stack-recurrences=force | FileCheck %s --check-prefix=STAYS
// RUN: sed 's/%%next = math.tanh %%upperSum/%%next = math.sin %%upperSum/' %s | %{stays}
// RUN: sed 's/from \[%%h\] {$/from [%%h] attributes {reversed = 1} {/' %s | %{stays}
// RUN: sed 's/-> (0, t, b, 0, k)/-> (0, 63 - t, b, 0, k)/' %s | %{stays}
// RUN: sed 's/by %%v with \[\] from \[%%h\]/by %%v with [] from [%%last]/' %s | %{stays}
// The weights would not fit a team's registers.
// RUN: sed 's/x8x/x2048x/g; s/x8x/x2048x/g' %s | %{stays}
// STAYS-NOT: fed

// With many rows, a matmul projects faster.
// RUN: sed 's/x8x/x256x/g; s/x8x/x256x/g; s/\([<x]\)2x/\12000x/' %s > %t
// RUN: rocm-opt %t --rx-set-target=name=gfx1100 --rx-stack-recurrences | FileCheck %s --check-prefix=STAYS
// RUN: rocm-opt %t --rx-set-target=name=gfx1100 --rx-stack-recurrences=force | FileCheck %s --check-prefix=FORCED
// FORCED: fed

// CHECK:     %[[WEIGHTS:.+]] = rx.concat %arg1, %arg3 along 0
// CHECK:     %[[BOTH:.+]] = rx.recurrence %arg0 by %[[WEIGHTS]] fed %arg2
// CHECK-NOT: {{rx.recurrence|rx.contract}}
// CHECK-DAG: rx.view %[[BOTH]] {{.*}} to tensor<2x1x8xf32>
// CHECK-DAG: rx.view %[[BOTH]] {{.*}} to tensor<1x64x2x1x8xf32>

!projected = tensor<64x2x1x1x8xf32>
!w = tensor<1x1x8x8xf32>
!h = tensor<2x1x8xf32>
!cell = tensor<2x8xf32>
!y = tensor<64x2x8xf32>
!all = tensor<1x64x2x1x8xf32>
func.func @main(%x: !projected, %r: !w, %w: !w, %v: !w, %h: !h) -> (!all, !h) {
  %lower = rx.recurrence %x by %r with [] from [%h] {
  ^bb0(%given: !cell, %product: !cell, %state: !cell):
    %sum = arith.addf %given, %product : !cell
    %next = math.tanh %sum : !cell
    rx.next %next : !cell
  } : (!projected, !w, !h) -> !all
  %last = rx.view %lower at affine_map<(b, l, u) -> (0, 63, b, l, u)> : !all to !h
  %y = rx.view %lower at affine_map<(t, b, k) -> (0, t, b, 0, k)> : !all to !y
  %z = rx.contract %y [0, 1, 5], %w [2, 3, 4, 5] : !y, !w to !projected
  %upper = rx.recurrence %z by %v with [] from [%h] {
  ^bb0(%given: !cell, %product: !cell, %state: !cell):
    %upperSum = arith.addf %given, %product : !cell
    %next = math.tanh %upperSum : !cell
    rx.next %next : !cell
  } : (!projected, !w, !h) -> !all
  return %upper, %last : !all, !h
}
