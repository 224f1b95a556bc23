// RUN: %hip | FileCheck %s
// RUN: %hip --target gfx942 | %assemble=gfx942 | %check-isa --check-prefixes=ISA,GFX942
// RUN: %hip --target gfx1100 | %assemble=gfx1100 | %check-isa --check-prefixes=ISA,GFX1100

// A softmax reads its row once, and keeps it in registers.
// CHECK:     RX_KERNEL({{.*}}) reduce_0(
// CHECK:       row.kept<
// CHECK:       load<4>(in0 +
// CHECK-NOT:   in0
// CHECK:       row.total(
// CHECK-NOT:   in0
// CHECK:       row.total(
// CHECK-NOT:   in0
// CHECK:       store(out0 +

// ISA-LABEL: reduce_0:
// GFX942:  global_load_dwordx4
// GFX1100: global_load_b128
// ISA:     v_exp_f32
// ISA-NOT: global_load
// GFX942:  global_store_dwordx4
// GFX1100: global_store_b128
// ISA: .private_segment_fixed_size: 0

!t = tensor<4096x2048xf32>
!row = tensor<4096xf32>
#rows = affine_map<(i, j) -> (i)>
func.func @main(%x: !t) -> !t {
  %0 = rx.reduce max %x along [1] : !t to !row
  %1 = rx.view %0 at #rows : !row to !t
  %2 = arith.subf %x, %1 : !t
  %3 = math.exp %2 : !t
  %4 = rx.reduce add %3 along [1] : !t to !row
  %5 = rx.view %4 at #rows : !row to !t
  %6 = arith.divf %3, %5 : !t
  return %6 : !t
}
