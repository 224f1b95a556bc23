// RUN: rocm-opt %s --rx-pipeline --emit-hip | FileCheck %s

!huge = tensor<65536x65536xf16>
!t = tensor<64xf32>

// CHECK-LABEL: struct map_0_config
// CHECK-NEXT:    using Index = I64;
func.func @count_past_32_bits(%x: !huge) -> !huge {
  return %x : !huge
}

// CHECK-LABEL: struct map_1_config
// CHECK-NEXT:    using Index = I32;
// CHECK:         loadOne(in0 + ({{.*}}I64(vector) * 262144
func.func @only_the_offset_is_past_32_bits(%x: !huge) -> tensor<65532xf16> {
  %0 = rx.view %x at affine_map<(i) -> (i, 0)> : !huge to tensor<65532xf16>
  return %0 : tensor<65532xf16>
}

// CHECK-LABEL: struct map_2_config
// CHECK:         in0 + within(
func.func @guarded_loads_stay_inside_the_buffer(%x: !t) -> tensor<72xf32> {
  %0 = rx.view %x at affine_map<(i) -> (i - 8)> where affine_map<(i) -> (i - 8)> else (0.0 : f32) : !t to tensor<72xf32>
  return %0 : tensor<72xf32>
}

// CHECK-LABEL: struct map_3_config
// CHECK:         int *__restrict__ fault
// CHECK:         checkIndex({{.*}}, 64, {{.*}}, fault)
func.func @gather_checks_its_index(%x: !t, %i: tensor<i64>) -> tensor<f32> {
  %0 = rx.gather %x[%i] : !t, tensor<i64> to tensor<f32>
  return %0 : tensor<f32>
}

// CHECK-NOT: struct map_4_config
func.func @equal_kernels_are_printed_once(%x: !huge) -> !huge {
  return %x : !huge
}
