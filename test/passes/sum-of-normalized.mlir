// RUN: rocm-opt %s --rx-reduce-in-pieces=force | FileCheck %s

!t = tensor<4x1024xf32>
!row = tensor<4xf32>
#rows = affine_map<(i, j) -> (i)>

// CHECK-LABEL: @sum_follows_from_pieces
// CHECK-NOT: rx.reduce {{.*}} : tensor<4x1024xf32> to
func.func @sum_follows_from_pieces(%x: !t, %other: !t) -> !row {
  %sum = rx.reduce add %x along [1] : !t to !row
  %mean = rx.view %sum at #rows : !row to !t
  %centred = arith.subf %x, %mean : !t
  %squares = arith.mulf %centred, %centred : !t
  %variance = rx.reduce add %squares along [1] : !t to !row
  %scale = rx.view %variance at #rows : !row to !t
  %y = arith.divf %centred, %scale : !t
  %total = rx.reduce add %y along [1] : !t to !row
  return %total : !row
}

// CHECK-LABEL: @unchanged_when_not_affine
// CHECK: rx.reduce {{.*}} : tensor<4x1024xf32> to
func.func @unchanged_when_not_affine(%x: !t, %other: !t) -> !row {
  %sum = rx.reduce add %x along [1] : !t to !row
  %mean = rx.view %sum at #rows : !row to !t
  %centred = arith.subf %x, %mean : !t
  %squares = arith.mulf %centred, %centred : !t
  %variance = rx.reduce add %squares along [1] : !t to !row
  %scale = rx.view %variance at #rows : !row to !t
  %y = arith.divf %scale, %centred : !t
  %total = rx.reduce add %y along [1] : !t to !row
  return %total : !row
}

// CHECK-LABEL: @unchanged_when_the_scale_varies
// CHECK: rx.reduce {{.*}} : tensor<4x1024xf32> to
func.func @unchanged_when_the_scale_varies(%x: !t, %other: !t) -> !row {
  %sum = rx.reduce add %x along [1] : !t to !row
  %mean = rx.view %sum at #rows : !row to !t
  %centred = arith.subf %x, %mean : !t
  %squares = arith.mulf %centred, %centred : !t
  %variance = rx.reduce add %squares along [1] : !t to !row
  %scale = rx.view %variance at #rows : !row to !t
  %scaled = arith.divf %centred, %scale : !t
  %y = arith.mulf %scaled, %other : !t
  %total = rx.reduce add %y along [1] : !t to !row
  return %total : !row
}

// CHECK-LABEL: @unchanged_for_a_maximum
// CHECK: rx.reduce {{.*}} : tensor<4x1024xf32> to
func.func @unchanged_for_a_maximum(%x: !t, %other: !t) -> !row {
  %sum = rx.reduce add %x along [1] : !t to !row
  %mean = rx.view %sum at #rows : !row to !t
  %centred = arith.subf %x, %mean : !t
  %squares = arith.mulf %centred, %centred : !t
  %variance = rx.reduce add %squares along [1] : !t to !row
  %scale = rx.view %variance at #rows : !row to !t
  %y = arith.divf %centred, %scale : !t
  %total = rx.reduce max %y along [1] : !t to !row
  return %total : !row
}
