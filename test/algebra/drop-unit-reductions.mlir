// RUN: rocm-opt %s --rx-drop-unit-reductions --split-input-file | FileCheck %s

// CHECK-LABEL: @one_element
// CHECK-NEXT:  rx.view %arg0
// CHECK-NEXT:  return
func.func @one_element(%x: tensor<4x1xf32>) -> tensor<4xf32> {
  %m = rx.reduce max %x along [1] : tensor<4x1xf32> to tensor<4xf32>
  return %m : tensor<4xf32>
}

// -----

// CHECK-LABEL: @unchanged_for_more
// CHECK-NEXT:  rx.reduce max
func.func @unchanged_for_more(%x: tensor<4x3xf32>) -> tensor<4xf32> {
  %m = rx.reduce max %x along [1] : tensor<4x3xf32> to tensor<4xf32>
  return %m : tensor<4xf32>
}
