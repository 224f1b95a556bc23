// RUN: %hip | FileCheck %s
// RUN: %hip --target gfx942 | %assemble=gfx942 | %check-isa --check-prefixes=ISA,GFX942
// RUN: %hip --target gfx1100 | %assemble=gfx1100 | %check-isa --check-prefixes=ISA,GFX1100

// CHECK:      struct map_0_config
// CHECK:        using Index = I32;
// CHECK:      RX_KERNEL({{.*}}) map_0(
// CHECK-NEXT:   const float *__restrict__ in0,
// CHECK-NEXT:   const float *__restrict__ in1,
// CHECK-NEXT:   float *__restrict__ out0)
// CHECK:        map<Config>(
// CHECK-DAG:      load<4>(in0 + (vector * 4))
// CHECK-DAG:      load<4>(in1 +
// CHECK:          store(out0 + (vector * 4),

// ISA-LABEL: map_0:
// GFX942-COUNT-2:  global_load_dwordx4
// GFX942:          global_store_dwordx4
// GFX1100-COUNT-2: global_load_b128
// GFX1100:         global_store_b128
// ISA: .group_segment_fixed_size: 0
// ISA: .private_segment_fixed_size: 0

!t = tensor<1024x1024xf32>
func.func @main(%x: !t, %bias: tensor<1024xf32>) -> !t {
  %0 = rx.view %bias at affine_map<(i, j) -> (j)> : tensor<1024xf32> to !t
  %1 = arith.addf %x, %0 : !t
  %2 = math.tanh %1 : !t
  return %2 : !t
}
