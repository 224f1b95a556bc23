// RUN: rocm-opt %s --rx-delay-monotone --split-input-file | FileCheck %s

// CHECK-LABEL: @sigmoid_runs_after_max
// CHECK:       rx.reduce max %arg0
// CHECK:       math.exp {{.*}} : tensor<4xf32>
func.func @sigmoid_runs_after_max(%x: tensor<4x3xf32>) -> tensor<4xf32> {
  %one = arith.constant dense<1.0> : tensor<4x3xf32>
  %n = arith.negf %x : tensor<4x3xf32>
  %e = math.exp %n : tensor<4x3xf32>
  %d = arith.addf %e, %one : tensor<4x3xf32>
  %s = arith.divf %one, %d : tensor<4x3xf32>
  %m = rx.reduce max %s along [1] : tensor<4x3xf32> to tensor<4xf32>
  return %m : tensor<4xf32>
}

// -----

// CHECK-LABEL: @negative_scale_turns_max_into_min
// CHECK:       %[[M:.+]] = rx.reduce min %arg0
// CHECK:       arith.mulf %[[M]]
func.func @negative_scale_turns_max_into_min(%x: tensor<4x3xf32>) -> tensor<4xf32> {
  %s = arith.constant dense<-2.0> : tensor<4x3xf32>
  %h = arith.mulf %x, %s : tensor<4x3xf32>
  %m = rx.reduce max %h along [1] : tensor<4x3xf32> to tensor<4xf32>
  return %m : tensor<4xf32>
}

// -----

// CHECK-LABEL: @padded_pool
// CHECK:       %[[M:.+]] = rx.reduce max
// CHECK-NEXT:  math.tanh %[[M]]
func.func @padded_pool(%x: tensor<4x3xf32>) -> tensor<4x2xf32> {
  %e = math.tanh %x : tensor<4x3xf32>
  %p = rx.view %e at affine_map<(i, p, k) -> (i, p * 2 + k - 1)> where affine_map<(i, p, k) -> (p * 2 + k - 1)> else (0xFF800000 : f32) : tensor<4x3xf32> to tensor<4x2x2xf32>
  %m = rx.reduce max %p along [2] : tensor<4x2x2xf32> to tensor<4x2xf32>
  return %m : tensor<4x2xf32>
}

// -----

// CHECK-LABEL: @unchanged_when_a_window_is_all_padding
// CHECK:       math.tanh %arg0
func.func @unchanged_when_a_window_is_all_padding(%x: tensor<4x3xf32>) -> tensor<4x2xf32> {
  %e = math.tanh %x : tensor<4x3xf32>
  %p = rx.view %e at affine_map<(i, p, k) -> (i, p * 2 + k - 2)> where affine_map<(i, p, k) -> (p * 2 + k - 2)> else (0xFF800000 : f32) : tensor<4x3xf32> to tensor<4x2x2xf32>
  %m = rx.reduce max %p along [2] : tensor<4x2x2xf32> to tensor<4x2xf32>
  return %m : tensor<4x2xf32>
}

// -----

// CHECK-LABEL: @unchanged_when_sign_is_mixed
// CHECK:       %[[H:.+]] = arith.mulf %arg0
// CHECK-NEXT:  rx.reduce max %[[H]]
func.func @unchanged_when_sign_is_mixed(%x: tensor<4x3xf32>) -> tensor<4xf32> {
  %s0 = arith.constant dense<[1.0, -1.0, 2.0, 3.0]> : tensor<4xf32>
  %s = rx.view %s0 at affine_map<(i, j) -> (i)> : tensor<4xf32> to tensor<4x3xf32>
  %h = arith.mulf %x, %s : tensor<4x3xf32>
  %m = rx.reduce max %h along [1] : tensor<4x3xf32> to tensor<4xf32>
  return %m : tensor<4xf32>
}

// -----

// CHECK-LABEL: @unchanged_when_scale_varies
// CHECK:       %[[H:.+]] = arith.mulf %arg0
// CHECK-NEXT:  rx.reduce max %[[H]]
func.func @unchanged_when_scale_varies(%x: tensor<4x3xf32>) -> tensor<4xf32> {
  %s0 = arith.constant dense<[1.0, 2.0, 3.0]> : tensor<3xf32>
  %s = rx.view %s0 at affine_map<(i, j) -> (j)> : tensor<3xf32> to tensor<4x3xf32>
  %h = arith.mulf %x, %s : tensor<4x3xf32>
  %m = rx.reduce max %h along [1] : tensor<4x3xf32> to tensor<4xf32>
  return %m : tensor<4xf32>
}

// -----

// CHECK-LABEL: @unchanged_when_scale_is_zero
// CHECK:       %[[H:.+]] = arith.mulf %arg0
// CHECK-NEXT:  rx.reduce max %[[H]]
func.func @unchanged_when_scale_is_zero(%x: tensor<4x3xf32>) -> tensor<4xf32> {
  %s = arith.constant dense<0.0> : tensor<4x3xf32>
  %h = arith.mulf %x, %s : tensor<4x3xf32>
  %m = rx.reduce max %h along [1] : tensor<4x3xf32> to tensor<4xf32>
  return %m : tensor<4xf32>
}

// -----

// CHECK-LABEL: @unchanged_when_root_may_be_nan
// CHECK:       math.sqrt %arg0
func.func @unchanged_when_root_may_be_nan(%x: tensor<4x3xf32>) -> tensor<4xf32> {
  %h = math.sqrt %x : tensor<4x3xf32>
  %m = rx.reduce max %h along [1] : tensor<4x3xf32> to tensor<4xf32>
  return %m : tensor<4xf32>
}

// -----

// CHECK-LABEL: @unchanged_with_second_user
// CHECK:       %[[H:.+]] = math.exp %arg0
// CHECK-NEXT:  rx.reduce max %[[H]]
func.func @unchanged_with_second_user(%x: tensor<4x3xf32>) -> (tensor<4xf32>, tensor<4x3xf32>) {
  %h = math.exp %x : tensor<4x3xf32>
  %m = rx.reduce max %h along [1] : tensor<4x3xf32> to tensor<4xf32>
  return %m, %h : tensor<4xf32>, tensor<4x3xf32>
}

// -----

// CHECK-LABEL: @leaky_relu_runs_after_max
// CHECK:       %[[M:.+]] = rx.reduce max %arg0
// CHECK:       arith.select {{.*}}, %[[M]]
func.func @leaky_relu_runs_after_max(%x: tensor<4x3xf32>) -> tensor<4xf32> {
  %zero = arith.constant dense<0.0> : tensor<4x3xf32>
  %a = arith.constant dense<0.1> : tensor<4x3xf32>
  %leak = arith.mulf %x, %a : tensor<4x3xf32>
  %below = arith.cmpf olt, %x, %zero : tensor<4x3xf32>
  %s = arith.select %below, %leak, %x : tensor<4x3xi1>, tensor<4x3xf32>
  %m = rx.reduce max %s along [1] : tensor<4x3xf32> to tensor<4xf32>
  return %m : tensor<4xf32>
}

// -----

// CHECK-LABEL: @unchanged_when_the_leak_falls
// CHECK:       %[[S:.+]] = arith.select
// CHECK:       rx.reduce max %[[S]]
func.func @unchanged_when_the_leak_falls(%x: tensor<4x3xf32>) -> tensor<4xf32> {
  %zero = arith.constant dense<0.0> : tensor<4x3xf32>
  %a = arith.constant dense<-0.1> : tensor<4x3xf32>
  %leak = arith.mulf %x, %a : tensor<4x3xf32>
  %below = arith.cmpf olt, %x, %zero : tensor<4x3xf32>
  %s = arith.select %below, %leak, %x : tensor<4x3xi1>, tensor<4x3xf32>
  %m = rx.reduce max %s along [1] : tensor<4x3xf32> to tensor<4xf32>
  return %m : tensor<4xf32>
}
