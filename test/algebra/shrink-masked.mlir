// RUN: rocm-opt %s --rx-shrink-masked --split-input-file | FileCheck %s

!t = tensor<4096x4096xf32>
// CHECK: detail = "a mask on the result leaves 4 strips", fired = true
// CHECK-LABEL: @lower_triangle_of_result_is_four_strips
// CHECK:       rx.contract {{.*}} to tensor<1024x1024xf32>
// CHECK:       rx.contract {{.*}} to tensor<1024x2048xf32>
// CHECK:       rx.contract {{.*}} to tensor<1024x3072xf32>
// CHECK:       rx.contract {{.*}} to tensor<1024x4096xf32>
// CHECK:       rx.concat {{.*}} along 0
func.func @lower_triangle_of_result_is_four_strips(%a: !t, %b: !t) -> !t {
  %p = rx.contract %a [0, 2], %b [2, 1] : !t, !t to !t
  %n = rx.iota : tensor<4096xi64>
  %i = rx.view %n at affine_map<(i, j) -> (i)> : tensor<4096xi64> to tensor<4096x4096xi64>
  %j = rx.view %n at affine_map<(i, j) -> (j)> : tensor<4096xi64> to tensor<4096x4096xi64>
  %m = arith.cmpi sge, %i, %j : tensor<4096x4096xi64>
  %r = arith.select %m, %p, %a : tensor<4096x4096xi1>, !t
  return %r : !t
}

// -----

!t = tensor<4096x4096xf32>
// CHECK-LABEL: @triangular_operand_shortens_the_sums
// CHECK:       rx.contract {{.*}} : tensor<1024x1024xf32>, {{.*}} to tensor<1024x4096xf32>
// CHECK:       rx.contract {{.*}} : tensor<1024x2048xf32>, {{.*}} to tensor<1024x4096xf32>
// CHECK:       rx.contract {{.*}} : tensor<1024x3072xf32>, {{.*}} to tensor<1024x4096xf32>
// CHECK:       rx.contract {{.*}} : tensor<1024x4096xf32>, {{.*}} to tensor<1024x4096xf32>
// CHECK:       rx.concat {{.*}} along 0
func.func @triangular_operand_shortens_the_sums(%a: !t, %b: !t) -> !t {
  %l = rx.view %a at affine_map<(i, j) -> (i, j)> where affine_map<(i, j) -> (i - j)> else (0.0 : f32) : !t to !t
  %p = rx.contract %l [0, 2], %b [2, 1] : !t, !t to !t
  return %p : !t
}

// -----

!t = tensor<8x8xf32>
// CHECK-LABEL: @diagonal_operand_is_a_scale
// CHECK-NOT:   rx.contract
// CHECK:       arith.mulf
// CHECK-NOT:   rx.contract
// CHECK:       return
func.func @diagonal_operand_is_a_scale(%a: !t, %b: !t) -> !t {
  %l = rx.view %a at affine_map<(i, j) -> (i, j)> where affine_map<(i, j) -> (i - j, j - i)> else (0.0 : f32) : !t to !t
  %p = rx.contract %l [0, 2], %b [2, 1] : !t, !t to !t
  return %p : !t
}

// -----

!t = tensor<8x8xf32>
// CHECK-LABEL: @only_selected_diagonal_is_computed
// CHECK:       rx.contract {{.*}} [0, 1], {{.*}} [0, 1] {{.*}} to tensor<8xf32>
func.func @only_selected_diagonal_is_computed(%a: !t, %b: !t) -> !t {
  %n = rx.iota : tensor<8xi64>
  %i = rx.view %n at affine_map<(i, j) -> (i)> : tensor<8xi64> to tensor<8x8xi64>
  %j = rx.view %n at affine_map<(i, j) -> (j)> : tensor<8xi64> to tensor<8x8xi64>
  %m = arith.cmpi eq, %i, %j : tensor<8x8xi64>
  %p = rx.contract %a [0, 2], %b [2, 1] : !t, !t to !t
  %e = math.exp %p : !t
  %r = arith.select %m, %e, %a : tensor<8x8xi1>, !t
  return %r : !t
}

// -----

!t = tensor<8x8xf32>
// CHECK-LABEL: @only_viewed_diagonal_is_computed
// CHECK:       rx.contract {{.*}} [0, 1], {{.*}} [0, 1] {{.*}} to tensor<8xf32>
func.func @only_viewed_diagonal_is_computed(%a: !t, %b: !t) -> tensor<8xf32> {
  %p = rx.contract %a [0, 2], %b [2, 1] : !t, !t to !t
  %r = rx.view %p at affine_map<(i) -> (i, i)> : !t to tensor<8xf32>
  return %r : tensor<8xf32>
}

// -----

!t = tensor<8x8xf32>
// CHECK-LABEL: @minus_infinity_hides_scaled_results
// CHECK:       rx.contract {{.*}} [0, 1], {{.*}} [0, 1] {{.*}} to tensor<8xf32>
func.func @minus_infinity_hides_scaled_results(%a: !t, %b: !t) -> !t {
  %z = arith.constant dense<0.0> : !t
  %m = rx.view %z at affine_map<(i, j) -> (i, j)> where affine_map<(i, j) -> (i - j, j - i)> else (0xFF800000 : f32) : !t to !t
  %s = arith.constant dense<0.25> : !t
  %p = rx.contract %a [0, 2], %b [2, 1] : !t, !t to !t
  %e = arith.mulf %p, %s : !t
  %r = arith.addf %e, %m : !t
  return %r : !t
}

// -----

!t = tensor<1024x1024xf32>
// CHECK: detail = "would not pay: a mask on the result leaves 4 strips", fired = false
// CHECK-LABEL: @unchanged_when_strips_would_not_pay
// CHECK:       rx.contract {{.*}} to tensor<1024x1024xf32>
// CHECK-NOT:   rx.contract
// CHECK:       return
func.func @unchanged_when_strips_would_not_pay(%a: !t, %b: !t) -> !t {
  %p = rx.contract %a [0, 2], %b [2, 1] : !t, !t to !t
  %n = rx.iota : tensor<1024xi64>
  %i = rx.view %n at affine_map<(i, j) -> (i)> : tensor<1024xi64> to tensor<1024x1024xi64>
  %j = rx.view %n at affine_map<(i, j) -> (j)> : tensor<1024xi64> to tensor<1024x1024xi64>
  %m = arith.cmpi sge, %i, %j : tensor<1024x1024xi64>
  %r = arith.select %m, %p, %a : tensor<1024x1024xi1>, !t
  return %r : !t
}

// -----

!t = tensor<2048x2048xf32>
// CHECK: detail = "strips along the mask on the result would save too little", fired = false
// CHECK-LABEL: @unchanged_when_strips_save_little
// CHECK:       rx.contract {{.*}} to tensor<2048x2048xf32>
// CHECK-NOT:   rx.contract
// CHECK:       return
func.func @unchanged_when_strips_save_little(%a: !t, %b: !t) -> !t {
  %p = rx.contract %a [0, 2], %b [2, 1] : !t, !t to !t
  %n = rx.iota : tensor<2048xi64>
  %i = rx.view %n at affine_map<(i, j) -> (i)> : tensor<2048xi64> to tensor<2048x2048xi64>
  %j = rx.view %n at affine_map<(i, j) -> (j)> : tensor<2048xi64> to tensor<2048x2048xi64>
  %m = arith.cmpi sge, %i, %j : tensor<2048x2048xi64>
  %r = arith.select %m, %p, %a : tensor<2048x2048xi1>, !t
  return %r : !t
}

// -----

!t = tensor<4096x4096xf32>
// CHECK-LABEL: @strips_when_the_mask_also_transposes
// CHECK:       rx.concat
func.func @strips_when_the_mask_also_transposes(%a: !t, %b: !t) -> !t {
  %p = rx.contract %a [0, 2], %b [2, 1] : !t, !t to !t
  %r = rx.view %p at affine_map<(i, j) -> (j, i)> where affine_map<(i, j) -> (i - j)> else (0.0 : f32) : !t to !t
  return %r : !t
}

// CHECK-LABEL: @strips_when_a_product_reads_the_mask
// CHECK:       rx.concat
func.func @strips_when_a_product_reads_the_mask(%a: !t, %b: !t, %c: tensor<4096xf32>) -> tensor<4096xf32> {
  %p = rx.contract %a [0, 2], %b [2, 1] : !t, !t to !t
  %r = rx.view %p at affine_map<(i, j) -> (i, j)> where affine_map<(i, j) -> (i - j)> else (0.0 : f32) : !t to !t
  %y = rx.contract %r [0, 1], %c [1] : !t, tensor<4096xf32> to tensor<4096xf32>
  return %y : tensor<4096xf32>
}

!two = tensor<2x4096x4096xf32>
// CHECK-LABEL: @strips_when_a_batch_joins_the_rows
// CHECK:       rx.concat
func.func @strips_when_a_batch_joins_the_rows(%a: !two, %b: !t) -> !two {
  %p = rx.contract %a [0, 1, 3], %b [3, 2] : !two, !t to !two
  %r = rx.view %p at affine_map<(n, i, j) -> (n, i, j)> where affine_map<(n, i, j) -> (i - j)> else (0.0 : f32) : !two to !two
  return %r : !two
}

// CHECK-LABEL: @unchanged_when_tiles_can_skip
// CHECK:       rx.contract {{.*}} to tensor<4096x4096xf32>
// CHECK-NOT:   rx.contract
// CHECK:       return
func.func @unchanged_when_tiles_can_skip(%a: !t, %b: !t) -> !t {
  %p = rx.contract %a [0, 2], %b [2, 1] : !t, !t to !t
  %r = rx.view %p at affine_map<(i, j) -> (i, j)> where affine_map<(i, j) -> (i - j)> else (0.0 : f32) : !t to !t
  return %r : !t
}

// -----

!t = tensor<4096x4096xf32>
// CHECK-LABEL: @unchanged_when_another_user_reads_all
// CHECK:       rx.contract {{.*}} to tensor<4096x4096xf32>
// CHECK-NOT:   rx.contract
// CHECK:       return
func.func @unchanged_when_another_user_reads_all(%a: !t, %b: !t) -> !t {
  %p = rx.contract %a [0, 2], %b [2, 1] : !t, !t to !t
  %l = rx.view %p at affine_map<(i, j) -> (i, j)> where affine_map<(i, j) -> (i - j)> else (0.0 : f32) : !t to !t
  %r = arith.addf %l, %p : !t
  return %r : !t
}

// -----

!t = tensor<4096x4096xf32>
// CHECK-LABEL: @unchanged_when_users_read_both_triangles
// CHECK:       rx.contract {{.*}} to tensor<4096x4096xf32>
// CHECK-NOT:   rx.contract
// CHECK:       return
func.func @unchanged_when_users_read_both_triangles(%a: !t, %b: !t) -> !t {
  %p = rx.contract %a [0, 2], %b [2, 1] : !t, !t to !t
  %l = rx.view %p at affine_map<(i, j) -> (i, j)> where affine_map<(i, j) -> (i - j)> else (0.0 : f32) : !t to !t
  %u = rx.view %p at affine_map<(i, j) -> (i, j)> where affine_map<(i, j) -> (j - i)> else (0.0 : f32) : !t to !t
  %r = arith.addf %l, %u : !t
  return %r : !t
}

// -----

!t = tensor<8x8xf32>
// CHECK-LABEL: @unchanged_when_operand_is_not_filled_with_zero
// CHECK:       rx.contract {{.*}} to tensor<8x8xf32>
// CHECK-NOT:   rx.contract
// CHECK:       return
func.func @unchanged_when_operand_is_not_filled_with_zero(%a: !t, %b: !t) -> !t {
  %l = rx.view %a at affine_map<(i, j) -> (i, j)> where affine_map<(i, j) -> (i - j, j - i)> else (1.0 : f32) : !t to !t
  %p = rx.contract %l [0, 2], %b [2, 1] : !t, !t to !t
  return %p : !t
}

// -----

!t = tensor<8x8xf32>
// CHECK-LABEL: @unchanged_when_operand_selects_another_value
// CHECK:       rx.contract {{.*}} to tensor<8x8xf32>
// CHECK-NOT:   rx.contract
// CHECK:       return
func.func @unchanged_when_operand_selects_another_value(%a: !t, %b: !t) -> !t {
  %n = rx.iota : tensor<8xi64>
  %i = rx.view %n at affine_map<(i, j) -> (i)> : tensor<8xi64> to tensor<8x8xi64>
  %j = rx.view %n at affine_map<(i, j) -> (j)> : tensor<8xi64> to tensor<8x8xi64>
  %m = arith.cmpi eq, %i, %j : tensor<8x8xi64>
  %l = arith.select %m, %a, %b : tensor<8x8xi1>, !t
  %p = rx.contract %l [0, 2], %b [2, 1] : !t, !t to !t
  return %p : !t
}

// -----

!t = tensor<4096x4096xf32>
// CHECK-LABEL: @unchanged_when_guard_is_padding
// CHECK:       rx.contract {{.*}} to tensor<4096x4096xf32>
// CHECK-NOT:   rx.contract
// CHECK:       return
func.func @unchanged_when_guard_is_padding(%a: !t, %b: !t, %x: tensor<4096xf32>) -> !t {
  %l = rx.view %x at affine_map<(i, j) -> (i - j)> where affine_map<(i, j) -> (i - j)> else (0.0 : f32) : tensor<4096xf32> to !t
  %p = rx.contract %l [0, 2], %b [2, 1] : !t, !t to !t
  return %p : !t
}

// -----

!t = tensor<8x8xf32>
// CHECK-LABEL: @unchanged_when_mask_is_an_input
// CHECK:       rx.contract {{.*}} to tensor<8x8xf32>
// CHECK-NOT:   rx.contract
// CHECK:       return
func.func @unchanged_when_mask_is_an_input(%a: !t, %b: !t, %m: tensor<8x8xi1>) -> !t {
  %p = rx.contract %a [0, 2], %b [2, 1] : !t, !t to !t
  %r = arith.select %m, %p, %a : tensor<8x8xi1>, !t
  return %r : !t
}

// -----

!t = tensor<8x8xf32>
// CHECK-LABEL: @unchanged_when_mask_multiplies
// CHECK:       rx.contract {{.*}} to tensor<8x8xf32>
// CHECK-NOT:   rx.contract
// CHECK:       return
func.func @unchanged_when_mask_multiplies(%a: !t, %b: !t) -> !t {
  %o = arith.constant dense<1.0> : !t
  %m = rx.view %o at affine_map<(i, j) -> (i, j)> where affine_map<(i, j) -> (i - j, j - i)> else (0.0 : f32) : !t to !t
  %p = rx.contract %a [0, 2], %b [2, 1] : !t, !t to !t
  %r = arith.mulf %p, %m : !t
  return %r : !t
}

// -----

!t = tensor<8x8xf32>
// CHECK-LABEL: @unchanged_when_added_mask_is_finite
// CHECK:       rx.contract {{.*}} to tensor<8x8xf32>
// CHECK-NOT:   rx.contract
// CHECK:       return
func.func @unchanged_when_added_mask_is_finite(%a: !t, %b: !t) -> !t {
  %z = arith.constant dense<0.0> : !t
  %m = rx.view %z at affine_map<(i, j) -> (i, j)> where affine_map<(i, j) -> (i - j, j - i)> else (-1.0e30 : f32) : !t to !t
  %p = rx.contract %a [0, 2], %b [2, 1] : !t, !t to !t
  %r = arith.addf %p, %m : !t
  return %r : !t
}

// -----

!t = tensor<8x8xf32>
// CHECK-LABEL: @unchanged_when_a_zero_would_become_infinite
// CHECK:       rx.contract {{.*}} to tensor<8x8xf32>
// CHECK-NOT:   rx.contract
// CHECK:       return
func.func @unchanged_when_a_zero_would_become_infinite(%a: !t, %b: !t) -> !t {
  %z = arith.constant dense<0.0> : !t
  %m = rx.view %z at affine_map<(i, j) -> (i, j)> where affine_map<(i, j) -> (i - j, j - i)> else (0xFF800000 : f32) : !t to !t
  %p = rx.contract %a [0, 2], %b [2, 1] : !t, !t to !t
  %e = arith.divf %a, %p : !t
  %r = arith.addf %e, %m : !t
  return %r : !t
}
