// RUN: rocm-opt %s --split-input-file --rx-pipeline | FileCheck %s

// CHECK-LABEL: @prepare
// CHECK: rx.kernel {{.*}}
// CHECK: -> tensor<512x256xf32>
// CHECK-LABEL: @main
// CHECK-NOT: rx.kernel "reduce"
// CHECK: rx.kernel "gemv" reduce [512, 256]{{.*}}across_rows = 0
// CHECK-COUNT-2: rx.reduce add
// CHECK-NOT: rx.kernel
func.func @main(%x: tensor<1x256xf32>) -> tensor<1x512xf32> {
  %w = rx.weight "w" : tensor<256x512xf32>
  %square = arith.mulf %x, %x : tensor<1x256xf32>
  %sum = rx.reduce add %square along [1] : tensor<1x256xf32> to tensor<1xf32>
  %scale = math.rsqrt %sum : tensor<1xf32>
  %scales = rx.view %scale at affine_map<(i, j) -> (i)> : tensor<1xf32> to tensor<1x256xf32>
  %normed = arith.mulf %x, %scales : tensor<1x256xf32>
  %y = rx.contract %normed [0, 2], %w [2, 1] : tensor<1x256xf32>, tensor<256x512xf32> to tensor<1x512xf32>
  return %y : tensor<1x512xf32>
}

// -----

// A norm that is stored anyway stays apart. Weights in the right order are not copied.
// CHECK-NOT: @prepare
// CHECK-LABEL: @main
// CHECK: rx.kernel "reduce" reduce [1, 256]
// CHECK: rx.kernel "gemv" reduce [512, 256]
func.func @main(%x: tensor<1x256xf32>) -> (tensor<1x512xf32>, tensor<1x256xf32>) {
  %w = rx.weight "w" : tensor<512x256xf32>
  %square = arith.mulf %x, %x : tensor<1x256xf32>
  %sum = rx.reduce add %square along [1] : tensor<1x256xf32> to tensor<1xf32>
  %scale = math.rsqrt %sum : tensor<1xf32>
  %scales = rx.view %scale at affine_map<(i, j) -> (i)> : tensor<1xf32> to tensor<1x256xf32>
  %normed = arith.mulf %x, %scales : tensor<1x256xf32>
  %y = rx.contract %normed [0, 2], %w [1, 2] : tensor<1x256xf32>, tensor<512x256xf32> to tensor<1x512xf32>
  return %y, %normed : tensor<1x512xf32>, tensor<1x256xf32>
}

// -----

// So does one before a large product.
// CHECK-LABEL: @main
// CHECK: rx.kernel "reduce" reduce [1, 256]
// CHECK: rx.kernel "gemv" reduce [65536, 256]
func.func @main(%x: tensor<1x256xf32>) -> tensor<1x65536xf32> {
  %w = rx.weight "w" : tensor<65536x256xf32>
  %square = arith.mulf %x, %x : tensor<1x256xf32>
  %sum = rx.reduce add %square along [1] : tensor<1x256xf32> to tensor<1xf32>
  %scale = math.rsqrt %sum : tensor<1xf32>
  %scales = rx.view %scale at affine_map<(i, j) -> (i)> : tensor<1xf32> to tensor<1x256xf32>
  %normed = arith.mulf %x, %scales : tensor<1x256xf32>
  %y = rx.contract %normed [0, 2], %w [1, 2] : tensor<1x256xf32>, tensor<65536x256xf32> to tensor<1x65536xf32>
  return %y : tensor<1x65536xf32>
}
