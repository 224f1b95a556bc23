// RUN: rocm-opt %s --rx-compose-views --mlir-print-local-scope | FileCheck %s

!four = tensor<4xf32>
!six = tensor<6xf32>
!ten = tensor<10xf32>

// CHECK-LABEL: @slice_reads_its_source
// CHECK-NEXT: rx.view %arg1 at affine_map<(d0) -> (d0 + 1)>
// CHECK-NEXT: return
func.func @slice_reads_its_source(%a: !four, %b: !six) -> !four {
  %0 = rx.concat %a, %b along 0 : !four, !six to !ten
  %1 = rx.view %0 at affine_map<(i) -> (i + 5)> : !ten to !four
  return %1 : !four
}

// CHECK-LABEL: @unchanged_when_the_slice_straddles
// CHECK-NEXT: rx.concat
func.func @unchanged_when_the_slice_straddles(%a: !four, %b: !six) -> !four {
  %0 = rx.concat %a, %b along 0 : !four, !six to !ten
  %1 = rx.view %0 at affine_map<(i) -> (i + 3)> : !ten to !four
  return %1 : !four
}

// CHECK-LABEL: @constants_become_padding
// CHECK-NEXT: rx.view %arg0 at affine_map<(d0) -> (d0 - 4)> where affine_map<(d0) -> (d0 - 4, -d0 + 9)> else(2.0
func.func @constants_become_padding(%x: !six) -> tensor<14xf32> {
  %c = arith.constant dense<2.0> : !four
  %0 = rx.concat %c, %x, %c along 0 : !four, !six, !four to tensor<14xf32>
  return %0 : tensor<14xf32>
}

// CHECK-LABEL: @unchanged_when_constants_differ
// CHECK: rx.concat
func.func @unchanged_when_constants_differ(%x: !six) -> tensor<14xf32> {
  %c = arith.constant dense<2.0> : !four
  %d = arith.constant dense<3.0> : !four
  %0 = rx.concat %c, %x, %d along 0 : !four, !six, !four to tensor<14xf32>
  return %0 : tensor<14xf32>
}

// CHECK-LABEL: @unchanged_when_two_sources_vary
// CHECK: rx.concat
func.func @unchanged_when_two_sources_vary(%x: !six, %y: !four) -> tensor<14xf32> {
  %c = arith.constant dense<2.0> : !four
  %0 = rx.concat %c, %x, %y along 0 : !four, !six, !four to tensor<14xf32>
  return %0 : tensor<14xf32>
}

// CHECK-LABEL: @roll_is_a_view
// CHECK-NEXT: rx.view %arg0 at affine_map<(d0) -> ({{\(d0 \+ 6\) mod 10|d0 - \(\(d0 \+ 6\) floordiv 10\) \* 10 \+ 6}})>
// CHECK-NEXT: return
func.func @roll_is_a_view(%x: !ten) -> !ten {
  %0 = rx.view %x at affine_map<(i) -> (i + 6)> : !ten to !four
  %1 = rx.view %x at affine_map<(i) -> (i)> : !ten to !six
  %2 = rx.concat %0, %1 along 0 : !four, !six to !ten
  return %2 : !ten
}

// CHECK-LABEL: @unchanged_when_strides_differ
// CHECK: rx.concat
func.func @unchanged_when_strides_differ(%x: !ten) -> !ten {
  %0 = rx.view %x at affine_map<(i) -> (i * 2)> : !ten to !four
  %1 = rx.view %x at affine_map<(i) -> (i)> : !ten to !six
  %2 = rx.concat %0, %1 along 0 : !four, !six to !ten
  return %2 : !ten
}

// CHECK-LABEL: @unchanged_when_a_slice_is_padded
// CHECK: rx.concat
func.func @unchanged_when_a_slice_is_padded(%x: !ten) -> !ten {
  %0 = rx.view %x at affine_map<(i) -> (i - 1)> where affine_map<(i) -> (i - 1)> else (0.0 : f32) : !ten to !four
  %1 = rx.view %x at affine_map<(i) -> (i)> : !ten to !six
  %2 = rx.concat %0, %1 along 0 : !four, !six to !ten
  return %2 : !ten
}
