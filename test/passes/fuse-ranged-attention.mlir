// RUN: rocm-opt %s --rx-fuse-attention=force | FileCheck %s

!heads = tensor<512x64xf32>
!scores = tensor<512x512xf32>
!ints = tensor<512x512xi64>
#size = #rx.extents<affine_map<()[n] -> (n)> over [<"n" from 0 to 512>]>

// CHECK-LABEL: @both_masks_become_operands
// CHECK: rx.attention({{%[0-9]+, %[0-9]+, %[0-9]+}}) key_count %arg3 reach %arg4
// CHECK-NEXT: ^bb0
// CHECK-NEXT: rx.score
func.func @both_masks_become_operands(%q: !heads, %k: !heads, %v: !heads, %count: tensor<i64> {rx.host_size = #size},
                  %past: tensor<i64> {rx.host_size = #size}) -> !heads {
  %n = rx.iota : tensor<512xi64>
  %i = rx.view %n at affine_map<(i, j) -> (i)> : tensor<512xi64> to !ints
  %j = rx.view %n at affine_map<(i, j) -> (j)> : tensor<512xi64> to !ints
  %counts = rx.view %count at affine_map<(i, j) -> ()> : tensor<i64> to !ints
  %pasts = rx.view %past at affine_map<(i, j) -> ()> : tensor<i64> to !ints
  %position = arith.addi %i, %pasts : !ints
  %causal = arith.cmpi sle, %j, %position : !ints
  %counted = arith.cmpi slt, %j, %counts : !ints
  %hidden = arith.constant dense<0xFF800000> : !scores
  %dots = rx.contract %q [0, 2], %k [1, 2] : !heads, !heads to !scores
  %earlier = arith.select %causal, %dots, %hidden : tensor<512x512xi1>, !scores
  %s = arith.select %counted, %earlier, %hidden : tensor<512x512xi1>, !scores
  %top = rx.reduce max %s along [1] : !scores to tensor<512xf32>
  %tops = rx.view %top at affine_map<(i, j) -> (i)> : tensor<512xf32> to !scores
  %shifted = arith.subf %s, %tops : !scores
  %power = math.exp %shifted : !scores
  %sum = rx.reduce add %power along [1] : !scores to tensor<512xf32>
  %sums = rx.view %sum at affine_map<(i, j) -> (i)> : tensor<512xf32> to !scores
  %p = arith.divf %power, %sums : !scores
  %o = rx.contract %p [0, 2], %v [2, 1] : !scores, !heads to !heads
  return %o : !heads
}

// CHECK-LABEL: @count_of_rows_and_offset_that_may_wrap
// CHECK: rx.attention({{.*}}) attributes
// CHECK-COUNT-2: arith.select
func.func @count_of_rows_and_offset_that_may_wrap(%q: !heads, %k: !heads, %v: !heads, %count: tensor<i64> {rx.host_size = #size},
                  %past: tensor<i64>) -> !heads {
  %n = rx.iota : tensor<512xi64>
  %i = rx.view %n at affine_map<(i, j) -> (i)> : tensor<512xi64> to !ints
  %j = rx.view %n at affine_map<(i, j) -> (j)> : tensor<512xi64> to !ints
  %counts = rx.view %count at affine_map<(i, j) -> ()> : tensor<i64> to !ints
  %pasts = rx.view %past at affine_map<(i, j) -> ()> : tensor<i64> to !ints
  %position = arith.addi %i, %pasts : !ints
  %causal = arith.cmpi sle, %j, %position : !ints
  %counted = arith.cmpi slt, %i, %counts : !ints
  %hidden = arith.constant dense<0xFF800000> : !scores
  %dots = rx.contract %q [0, 2], %k [1, 2] : !heads, !heads to !scores
  %earlier = arith.select %causal, %dots, %hidden : tensor<512x512xi1>, !scores
  %s = arith.select %counted, %earlier, %hidden : tensor<512x512xi1>, !scores
  %top = rx.reduce max %s along [1] : !scores to tensor<512xf32>
  %tops = rx.view %top at affine_map<(i, j) -> (i)> : tensor<512xf32> to !scores
  %shifted = arith.subf %s, %tops : !scores
  %power = math.exp %shifted : !scores
  %sum = rx.reduce add %power along [1] : !scores to tensor<512xf32>
  %sums = rx.view %sum at affine_map<(i, j) -> (i)> : tensor<512xf32> to !scores
  %p = arith.divf %power, %sums : !scores
  %o = rx.contract %p [0, 2], %v [2, 1] : !scores, !heads to !heads
  return %o : !heads
}
