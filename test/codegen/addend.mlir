// RUN: rocm-opt %s --split-input-file --target gfx942 --rx-pipeline --emit-hip | FileCheck %s

// CHECK-LABEL: auto addend =
// CHECK-NEXT:  load<4>(in{{[0-9]+}} + (vector * 4))
!x = tensor<2048x2048xf32>
func.func @bias(%a: !x, %b: !x, %bias: tensor<2048xf32>) -> !x {
  %product = rx.contract %a [0, 2], %b [2, 1] : !x, !x to !x
  %spread = rx.view %bias at affine_map<(i, j) -> (j)> : tensor<2048xf32> to !x
  %sum = arith.addf %product, %spread : !x
  return %sum : !x
}

// -----

// CHECK-LABEL: auto addend =
// CHECK-NEXT:  = 0.0f;
!x = tensor<2048x2048xf32>
func.func @product_with_another_use(%a: !x, %b: !x, %c: !x) -> (!x, !x) {
  %product = rx.contract %a [0, 2], %b [2, 1] : !x, !x to !x
  %sum = arith.addf %product, %c : !x
  return %sum, %product : !x, !x
}

// -----

// CHECK-LABEL: auto addend =
// CHECK-NEXT:  = 0.0f;
!x = tensor<2048x2048xf32>
func.func @computed_addend(%a: !x, %b: !x, %c: !x) -> !x {
  %product = rx.contract %a [0, 2], %b [2, 1] : !x, !x to !x
  %power = math.exp %c : !x
  %sum = arith.addf %product, %power : !x
  return %sum : !x
}
