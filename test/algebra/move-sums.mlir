// RUN: rocm-opt %s --rx-move-sums --rx-compose-views --split-input-file | FileCheck %s

// CHECK: rx.rewrites = [{bytes_after = {{[0-9]+}} : i64, bytes_before = {{[0-9]+}} : i64,
// CHECK-SAME: fired = true, flops_after = 100 : i64, flops_before = 832 : i64, law = "move-sums", node = "total"}]
// CHECK-LABEL: @gemm_and_sum_become_gemv
// CHECK:       %[[COLUMNS:.+]] = rx.reduce add {{.*}} to tensor<12xf32>
// CHECK:       %[[Y:.+]] = rx.contract %arg0 [0, 1], %[[COLUMNS]] [1] {{.*}} to tensor<4xf32>
// CHECK:       arith.divf %[[Y]]
// CHECK-NEXT:  return
func.func @gemm_and_sum_become_gemv(%x: tensor<4x12xf32>) -> tensor<4xf32> {
  %w = rx.weight "w" : tensor<12x8xf32>
  %two = arith.constant dense<2.0> : tensor<4x8xf32>
  %y = rx.contract %x [0, 2], %w [2, 1] : tensor<4x12xf32>, tensor<12x8xf32> to tensor<4x8xf32>
  %h = arith.divf %y, %two : tensor<4x8xf32>
  %s = rx.reduce add %h along [1] : tensor<4x8xf32> to tensor<4xf32> loc("total")
  return %s : tensor<4xf32>
}

// -----

// CHECK-LABEL: @bias_counts_once_per_row
// CHECK-DAG:   %[[FOUR:.+]] = arith.constant dense<4.000000e+00> : tensor<8xf32>
// CHECK-DAG:   %[[B:.+]] = rx.weight "b"
// CHECK-DAG:   %[[ALL:.+]] = arith.mulf %[[B]], %[[FOUR]]
// CHECK-DAG:   %[[Y:.+]] = rx.contract {{.*}} : tensor<12xf32>, tensor<8x12xf32> to tensor<8xf32>
// CHECK:       arith.addf %[[Y]], %[[ALL]]
func.func @bias_counts_once_per_row(%x: tensor<4x12xf32>) -> tensor<8xf32> {
  %w = rx.weight "w" : tensor<12x8xf32>
  %b = rx.weight "b" : tensor<8xf32>
  %y = rx.contract %x [0, 2], %w [2, 1] : tensor<4x12xf32>, tensor<12x8xf32> to tensor<4x8xf32>
  %bb = rx.view %b at affine_map<(i, j) -> (j)> : tensor<8xf32> to tensor<4x8xf32>
  %h = arith.addf %y, %bb : tensor<4x8xf32>
  %s = rx.reduce add %h along [0] : tensor<4x8xf32> to tensor<8xf32>
  return %s : tensor<8xf32>
}

// -----

// An infinity in %x must not reach the pools that hold only columns of %z.
// CHECK-LABEL: @pool_over_concat
// CHECK-NOT:   rx.concat
// CHECK:       return
func.func @pool_over_concat(%x: tensor<4x12xf32>, %z: tensor<4x3xf32>) -> tensor<4x3xf32> {
  %w = rx.weight "w" : tensor<12x6xf32>
  %y = rx.contract %x [0, 2], %w [2, 1] : tensor<4x12xf32>, tensor<12x6xf32> to tensor<4x6xf32>
  %c = rx.concat %y, %z along 1 : tensor<4x6xf32>, tensor<4x3xf32> to tensor<4x9xf32>
  %v = rx.view %c at affine_map<(i, p, k) -> (i, p * 3 + k)> : tensor<4x9xf32> to tensor<4x3x3xf32>
  %s = rx.reduce add %v along [2] : tensor<4x3x3xf32> to tensor<4x3xf32>
  return %s : tensor<4x3xf32>
}

// -----

// CHECK: detail = "the summed values have another user", fired = false
// CHECK-LABEL: @unchanged_with_second_user
// CHECK:       %[[Y:.+]] = rx.contract
// CHECK-NEXT:  rx.reduce add %[[Y]]
func.func @unchanged_with_second_user(%x: tensor<4x12xf32>) -> (tensor<4xf32>, tensor<4x8xf32>) {
  %w = rx.weight "w" : tensor<12x8xf32>
  %y = rx.contract %x [0, 2], %w [2, 1] : tensor<4x12xf32>, tensor<12x8xf32> to tensor<4x8xf32>
  %s = rx.reduce add %y along [1] : tensor<4x8xf32> to tensor<4xf32>
  return %s, %y : tensor<4xf32>, tensor<4x8xf32>
}

// -----

// CHECK: detail = "math.tanh is not linear", fired = false
// CHECK-LABEL: @unchanged_past_nonlinear_op
// CHECK:       %[[T:.+]] = math.tanh
// CHECK-NEXT:  rx.reduce add %[[T]]
func.func @unchanged_past_nonlinear_op(%x: tensor<4x12xf32>) -> tensor<4xf32> {
  %w = rx.weight "w" : tensor<12x8xf32>
  %y = rx.contract %x [0, 2], %w [2, 1] : tensor<4x12xf32>, tensor<12x8xf32> to tensor<4x8xf32>
  %t = math.tanh %y : tensor<4x8xf32>
  %s = rx.reduce add %t along [1] : tensor<4x8xf32> to tensor<4xf32>
  return %s : tensor<4xf32>
}

// -----

// CHECK-LABEL: @unchanged_for_max
// CHECK:       %[[Y:.+]] = rx.contract
// CHECK-NEXT:  rx.reduce max %[[Y]]
func.func @unchanged_for_max(%x: tensor<4x12xf32>) -> tensor<4xf32> {
  %w = rx.weight "w" : tensor<12x8xf32>
  %y = rx.contract %x [0, 2], %w [2, 1] : tensor<4x12xf32>, tensor<12x8xf32> to tensor<4x8xf32>
  %s = rx.reduce max %y along [1] : tensor<4x8xf32> to tensor<4xf32>
  return %s : tensor<4xf32>
}

// -----

// CHECK: detail = "a scale varies along the sum", fired = false
// CHECK-LABEL: @unchanged_when_scale_varies
// CHECK:       %[[H:.+]] = arith.mulf
// CHECK-NEXT:  rx.reduce add %[[H]]
func.func @unchanged_when_scale_varies(%x: tensor<4x12xf32>, %g: tensor<4x8xf32>) -> tensor<4xf32> {
  %w = rx.weight "w" : tensor<12x8xf32>
  %y = rx.contract %x [0, 2], %w [2, 1] : tensor<4x12xf32>, tensor<12x8xf32> to tensor<4x8xf32>
  %h = arith.mulf %y, %g : tensor<4x8xf32>
  %s = rx.reduce add %h along [1] : tensor<4x8xf32> to tensor<4xf32>
  return %s : tensor<4xf32>
}

// -----

// CHECK-LABEL: @unchanged_when_product_divides
// CHECK:       %[[H:.+]] = arith.divf
// CHECK-NEXT:  rx.reduce add %[[H]]
func.func @unchanged_when_product_divides(%x: tensor<4x12xf32>) -> tensor<4xf32> {
  %w = rx.weight "w" : tensor<12x8xf32>
  %two = arith.constant dense<2.0> : tensor<4x8xf32>
  %y = rx.contract %x [0, 2], %w [2, 1] : tensor<4x12xf32>, tensor<12x8xf32> to tensor<4x8xf32>
  %h = arith.divf %two, %y : tensor<4x8xf32>
  %s = rx.reduce add %h along [1] : tensor<4x8xf32> to tensor<4xf32>
  return %s : tensor<4xf32>
}

// -----

// CHECK-LABEL: @unchanged_when_scale_is_infinite
// CHECK:       %[[H:.+]] = arith.mulf
// CHECK-NEXT:  rx.reduce add %[[H]]
func.func @unchanged_when_scale_is_infinite(%x: tensor<4x12xf32>) -> tensor<4xf32> {
  %w = rx.weight "w" : tensor<12x8xf32>
  %inf = arith.constant dense<0x7F800000> : tensor<4x8xf32>
  %y = rx.contract %x [0, 2], %w [2, 1] : tensor<4x12xf32>, tensor<12x8xf32> to tensor<4x8xf32>
  %h = arith.mulf %y, %inf : tensor<4x8xf32>
  %s = rx.reduce add %h along [1] : tensor<4x8xf32> to tensor<4xf32>
  return %s : tensor<4xf32>
}

// -----

// CHECK-LABEL: @unchanged_when_padding_is_not_zero
// CHECK:       %[[V:.+]] = rx.view {{.*}} else
// CHECK-NEXT:  rx.reduce add %[[V]] {{.*}} tensor<4x9xf32>
func.func @unchanged_when_padding_is_not_zero(%x: tensor<4x12xf32>) -> tensor<4xf32> {
  %w = rx.weight "w" : tensor<12x8xf32>
  %y = rx.contract %x [0, 2], %w [2, 1] : tensor<4x12xf32>, tensor<12x8xf32> to tensor<4x8xf32>
  %v = rx.view %y at affine_map<(i, j) -> (i, j - 1)> where affine_map<(i, j) -> (j - 1)> else (1.0 : f32) : tensor<4x8xf32> to tensor<4x9xf32>
  %s = rx.reduce add %v along [1] : tensor<4x9xf32> to tensor<4xf32>
  return %s : tensor<4xf32>
}

// -----

// CHECK-LABEL: @unchanged_for_fp16
// CHECK:       %[[Y:.+]] = rx.contract
// CHECK-NEXT:  rx.reduce add %[[Y]]
func.func @unchanged_for_fp16(%x: tensor<4x12xf16>) -> tensor<4xf16> {
  %w = rx.weight "half" : tensor<12x8xf16>
  %y = rx.contract %x [0, 2], %w [2, 1] : tensor<4x12xf16>, tensor<12x8xf16> to tensor<4x8xf16>
  %s = rx.reduce add %y along [1] : tensor<4x8xf16> to tensor<4xf16>
  return %s : tensor<4xf16>
}

// -----

// CHECK-LABEL: @unchanged_without_contraction
// CHECK:       %[[D:.+]] = arith.subf
// CHECK-NEXT:  rx.reduce add %[[D]]
func.func @unchanged_without_contraction(%x: tensor<4x8xf32>) -> tensor<4xf32> {
  %mean = arith.constant dense<1000.0> : tensor<4x8xf32>
  %d = arith.subf %x, %mean : tensor<4x8xf32>
  %s = rx.reduce add %d along [1] : tensor<4x8xf32> to tensor<4xf32>
  return %s : tensor<4xf32>
}
