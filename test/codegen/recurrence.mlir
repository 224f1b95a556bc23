// RUN: %hip --target gfx942 | %assemble=gfx942 | %check-isa --check-prefixes=ISA,GFX942
// RUN: %hip --target gfx1100 | %assemble=gfx1100 | %check-isa --check-prefixes=ISA,GFX1100

// No weight is read between the barriers of a step. Values pass between blocks by accesses that
// reach past the caches which those do not share.
// ISA-LABEL: recurrence_0:
// GFX942:      global_load_dwordx4
// GFX942:      global_load_dwordx2 {{.*}} sc1
// GFX1100:     global_load_b128
// GFX1100:     global_load_b64 {{.*}} glc
// ISA:         s_barrier
// ISA-NOT:     global_load
// ISA:         v_{{(pk_|dual_)?}}fma
// ISA-NOT:     global_load
// ISA:         s_barrier
// ISA:       .private_segment_fixed_size: 0

!projected = tensor<512x10x1x4x256xf32>
!weights = tensor<3x4x256x256xf32>
!feed = tensor<2x4x256x256xf32>
!h = tensor<10x3x256xf32>
!c = tensor<10x256xf32>
!all = tensor<1x512x10x3x256xf32>
func.func @main(%x: !projected, %r: !weights, %w: !feed, %h: !h) -> !all {
  %all = rx.recurrence %x by %r fed %w with [] from [%h] {
  ^bb0(%x0: !c, %x1: !c, %x2: !c, %x3: !c, %p0: !c, %p1: !c, %p2: !c, %p3: !c, %state: !c):
    %0 = arith.addf %x0, %p0 : !c
    %1 = arith.addf %x1, %p1 : !c
    %2 = arith.addf %x2, %p2 : !c
    %3 = arith.addf %x3, %p3 : !c
    %4 = arith.mulf %0, %1 : !c
    %5 = arith.mulf %2, %3 : !c
    %6 = arith.addf %4, %5 : !c
    %7 = math.tanh %6 : !c
    rx.next %7 : !c
  } : (!projected, !weights, !feed, !h) -> !all
  return %all : !all
}
