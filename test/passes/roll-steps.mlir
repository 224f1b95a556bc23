// RUN: rocm-opt %s --rx-roll-steps --cse | FileCheck %s

// Each of these breaks one condition in the third step.
// DEFINE: %{stays} = rocm-opt - --rx-roll-steps=force | FileCheck %s --check-prefix=STAYS
// RUN: sed 's/%%h3 = math.tanh/%%h3 = math.exp/' %s | %{stays}
// RUN: sed 's/rx.concat %%x2, %%h2/rx.concat %%x2, %%h1/' %s | %{stays}
// RUN: sed 's/rx.concat %%x2, %%h2/rx.concat %%h1, %%h2/' %s | %{stays}
// RUN: sed 's/arith.addf %%p2, %%bias/arith.addf %%p2, %%h1/' %s | %{stays}
// The cell mixes rows.
// RUN: sed 's/arith.addf \(%%p.\), %%bias : !h/rx.view \1 at #mirror : !h to !h/' %s | %{stays}
// STAYS-NOT: rx.recurrence

// Inputs that follow no stride are joined, and outputs that differ are left apart.
// RUN: sed 's/(2, i, j)/(0, i, j)/; s/%%y2 = math.exp/%%y2 = math.sin/' %s \
// RUN:   | rocm-opt - --rx-roll-steps --cse | FileCheck %s --check-prefix=UNEVEN
// UNEVEN: rx.concat {{.*}} to tensor<4x2x4xf32>
// UNEVEN: rx.recurrence
// UNEVEN: math.sin {{.*}} : tensor<2x4xf32>

// Large steps are faster as matmuls.
// RUN: sed 's/2x4xf32/4096x2048xf32/; s/2x8xf32/4096x4096xf32/; s/4x8xf32/2048x4096xf32/; s/8x4xf32/16384x2048xf32/' %s > %t
// RUN: rocm-opt %t --rx-roll-steps | FileCheck %s --check-prefix=STAYS
// RUN: rocm-opt %t --rx-roll-steps=force | FileCheck %s --check-prefix=FORCED
// FORCED: rx.recurrence

// CHECK:      %[[PROJECTED:.+]] = rx.contract %arg0 [0, 1, 5], {{.*}} to tensor<4x2x1x1x4xf32>
// CHECK-NOT:  rx.contract
// CHECK:      rx.recurrence %[[PROJECTED]]
// CHECK-NEXT: ^bb0(%[[X:.+]]: {{.*}}, %[[PRODUCT:.+]]: {{.*}}, %[[BIAS:.+]]: {{.*}}, %{{.*}}):
// CHECK-NEXT:   %[[SUM:.+]] = arith.addf %[[X]], %[[PRODUCT]]
// CHECK-NEXT:   arith.addf %[[SUM]], %[[BIAS]]
// CHECK-NEXT:   math.tanh
// CHECK-NEXT:   rx.next
// CHECK-NOT:  rx.contract
// CHECK:      math.exp {{.*}} : tensor<4x2x4xf32>
// CHECK-NOT:  {{math.exp|rx.concat}}

!x = tensor<4x2x4xf32>
!h = tensor<2x4xf32>
!joined = tensor<2x8xf32>
!w = tensor<4x8xf32>
!all = tensor<8x4xf32>
#mirror = affine_map<(i, j) -> (1 - i, j)>
func.func @main(%x: !x, %h0: !h, %w: !w, %bias: !h) -> !all {
  %x0 = rx.view %x at affine_map<(i, j) -> (0, i, j)> : !x to !h
  %j0 = rx.concat %x0, %h0 along 1 : !h, !h to !joined
  %p0 = rx.contract %j0 [0, 2], %w [1, 2] : !joined, !w to !h
  %s0 = arith.addf %p0, %bias : !h
  %h1 = math.tanh %s0 : !h
  %y0 = math.exp %h1 : !h

  %x1 = rx.view %x at affine_map<(i, j) -> (1, i, j)> : !x to !h
  %j1 = rx.concat %x1, %h1 along 1 : !h, !h to !joined
  %p1 = rx.contract %j1 [0, 2], %w [1, 2] : !joined, !w to !h
  %s1 = arith.addf %p1, %bias : !h
  %h2 = math.tanh %s1 : !h
  %y1 = math.exp %h2 : !h

  %x2 = rx.view %x at affine_map<(i, j) -> (2, i, j)> : !x to !h
  %j2 = rx.concat %x2, %h2 along 1 : !h, !h to !joined
  %p2 = rx.contract %j2 [0, 2], %w [1, 2] : !joined, !w to !h
  %s2 = arith.addf %p2, %bias : !h
  %h3 = math.tanh %s2 : !h
  %y2 = math.exp %h3 : !h

  %x3 = rx.view %x at affine_map<(i, j) -> (3, i, j)> : !x to !h
  %j3 = rx.concat %x3, %h3 along 1 : !h, !h to !joined
  %p3 = rx.contract %j3 [0, 2], %w [1, 2] : !joined, !w to !h
  %s3 = arith.addf %p3, %bias : !h
  %h4 = math.tanh %s3 : !h
  %y3 = math.exp %h4 : !h

  %all = rx.concat %y0, %y1, %y2, %y3 along 0 : !h, !h, !h, !h to !all
  return %all : !all
}
