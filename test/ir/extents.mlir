// RUN: rocm-opt %s --split-input-file --verify-diagnostics

// Sizes agree by the names of their dimensions, whatever symbols stand for them.
!mk = tensor<?x?xf32, #rx.extents<affine_map<()[m, k] -> (m, k)> over [<"m" from 1 to 8>, <"k" from 0 to 64>]>>
!km = tensor<?x?xf32, #rx.extents<affine_map<()[m, k] -> (k, m)> over [<"m" from 1 to 8>, <"k" from 0 to 64>]>>
!k4 = tensor<?x4xf32, #rx.extents<affine_map<()[k] -> (k, 4)> over [<"k" from 0 to 64>]>>
!m4 = tensor<?x4xf32, #rx.extents<affine_map<()[m] -> (m, 4)> over [<"m" from 1 to 8>]>>
!both = tensor<?x4xf32, #rx.extents<affine_map<()[m, k] -> (m + k, 4)> over [<"m" from 1 to 8>, <"k" from 0 to 64>]>>
func.func @sizes_agree_by_name(%a: !mk, %t: !km, %b: !k4) {
  %0 = rx.contract %a [0, 2], %b [2, 1] : !mk, !k4 to !m4
  %1 = rx.contract %t [2, 0], %b [2, 1] : !km, !k4 to !m4
  %2 = rx.reduce add %0 along [0] : !m4 to tensor<4xf32>
  %3 = rx.concat %0, %b along 0 : !m4, !k4 to !both
  return
}

// -----

!m = tensor<?xf32, #rx.extents<affine_map<()[s] -> (s)> over [<"m" from 1 to 8>]>>
!n = tensor<?xf32, #rx.extents<affine_map<()[s] -> (s)> over [<"n" from 1 to 8>]>>
func.func @other_name(%a: !m, %b: !n) {
  // expected-error @+1 {{label 0 has different extents}}
  %0 = rx.contract %a [0], %b [0] : !m, !n to tensor<f32>
  return
}

// -----

!n4 = tensor<?x4xf32, #rx.extents<affine_map<()[n] -> (n, 4)> over [<"n" from 1 to 8>]>>
!twice = tensor<?xf32, #rx.extents<affine_map<()[n] -> (2 * n)> over [<"n" from 1 to 8>]>>
func.func @other_expression(%a: !n4) {
  // expected-error @+1 {{result must have the source's other axes}}
  %0 = rx.reduce add %a along [1] : !n4 to !twice
  return
}

// -----

// expected-error @+1 {{dimension 'n' has no valid size from 9 to 8}}
#backward = #rx.dimension<"n" from 9 to 8>

// -----

// expected-error @+1 {{dimension 'n' has no valid size from -1 to 8}}
#negative = #rx.dimension<"n" from -1 to 8>

// -----

// expected-error @+1 {{sizes must have one symbol per named dimension and no other input}}
#unnamed_symbol = #rx.extents<affine_map<()[n] -> (n)>>

// -----

// expected-error @+1 {{sizes must have one symbol per named dimension and no other input}}
#has_an_index = #rx.extents<affine_map<(i) -> (i)>>
