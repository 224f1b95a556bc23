// RUN: %hip | FileCheck %s
// RUN: %hip --target gfx942 | %assemble=gfx942 | %check-isa --check-prefixes=ISA,GFX942
// RUN: %hip --target gfx1100 | %assemble=gfx1100 | %check-isa --check-prefixes=ISA,GFX1100

// Results of odd width still load whole vectors, and every tap comes from LDS.
// CHECK:     stageBox<Config, float>
// CHECK:       load<4>(in0
// CHECK:     forEachStrip<Config>
// CHECK-NOT:   in0
// CHECK:     RX_EXPORT

// ISA-LABEL: map_0:
// GFX942:      global_load_dwordx4
// GFX1100:     global_load_b128
// ISA:         s_barrier
// ISA-NOT:     global_load
// ISA:         s_endpgm
func.func @main(%x: tensor<256x512x512xf32>) -> tensor<256x511x511xf32> {
  %0 = rx.view %x at affine_map<(c, y, x, i, j) -> (c, y + i - 1, x + j - 1)>
      where affine_map<(c, y, x, i, j) -> (y + i - 1, 512 - y - i, x + j - 1, 512 - x - j)> else(0xFF800000 : f32)
      : tensor<256x512x512xf32> to tensor<256x511x511x4x4xf32>
  %1 = rx.reduce max %0 along [3, 4] : tensor<256x511x511x4x4xf32> to tensor<256x511x511xf32>
  return %1 : tensor<256x511x511xf32>
}
