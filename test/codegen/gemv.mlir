// RUN: %hip | FileCheck %s
// RUN: %hip --target gfx942 | %assemble=gfx942 | %check-isa --check-prefixes=ISA,GFX942
// RUN: %hip --target gfx1100 | %assemble=gfx1100 | %check-isa --check-prefixes=ISA,GFX1100

// CHECK:     RX_KERNEL({{.*}}) gemv_0(
// CHECK:       row.sweep<
// CHECK-DAG:     load<4>(in0 +
// CHECK-DAG:     load<4>(in1 +
// CHECK:         rx::fma(
// CHECK:       row.total(
// CHECK:       if (row.leads())
// CHECK-NEXT:    storeOne(out0 + (row.index),

// ISA-LABEL: gemv_0:
// GFX942-COUNT-2:  global_load_dwordx4
// GFX1100-COUNT-2: global_load_b128
// ISA: v_{{(pk_|dual_)?fmac?}}_f32
// ISA: .private_segment_fixed_size: 0

func.func @main(%a: tensor<4096x2048xf32>, %v: tensor<2048xf32>) -> tensor<4096xf32> {
  %0 = rx.contract %a [0, 1], %v [1] : tensor<4096x2048xf32>, tensor<2048xf32> to tensor<4096xf32>
  return %0 : tensor<4096xf32>
}
