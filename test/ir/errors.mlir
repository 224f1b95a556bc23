// RUN: rocm-opt %s --split-input-file --verify-diagnostics

func.func @view_dimensions(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{map must have one dimension per result axis}}
  %0 = rx.view %x at affine_map<(i, j) -> (i, j)> : tensor<2x3xf32> to tensor<6xf32>
  return
}

// -----

func.func @view_results(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{map must have one result per source axis}}
  %0 = rx.view %x at affine_map<(i) -> (i)> : tensor<2x3xf32> to tensor<6xf32>
  return
}

// -----

func.func @view_guard_without_fill(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{needs a guard and a fill value together}}
  %0 = "rx.view"(%x) <{map = affine_map<(i) -> (0, i)>, guard = affine_map<(i) -> (2 - i)>}> : (tensor<2x3xf32>) -> tensor<6xf32>
  return
}

// -----

func.func @view_guard_dimensions(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{guard must have one dimension per result axis}}
  %0 = rx.view %x at affine_map<(i) -> (0, i)> where affine_map<(i, j) -> (2 - i)> else (0.0 : f32) : tensor<2x3xf32> to tensor<6xf32>
  return
}

// -----

func.func @view_fill_type(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{fill value must have the element type}}
  %0 = rx.view %x at affine_map<(i) -> (0, i)> where affine_map<(i) -> (2 - i)> else (0.0 : f16) : tensor<2x3xf32> to tensor<6xf32>
  return
}

// -----

func.func @contract_label_count(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{needs one label per operand axis}}
  %0 = rx.contract %x [0], %x [0, 1] : tensor<2x3xf32>, tensor<2x3xf32> to tensor<2x3xf32>
  return
}

// -----

func.func @contract_negative_label(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{label -1 is negative or repeats in one operand}}
  %0 = rx.contract %x [0, -1], %x [0, -1] : tensor<2x3xf32>, tensor<2x3xf32> to tensor<2xf32>
  return
}

// -----

func.func @contract_repeated_label(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{label 0 is negative or repeats in one operand}}
  %0 = rx.contract %x [0, 0], %x [0, 1] : tensor<2x3xf32>, tensor<2x3xf32> to tensor<2x3xf32>
  return
}

// -----

func.func @contract_sum_of_one_operand(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{label 1 is used only once}}
  %0 = rx.contract %x [0, 1], %x [0, 2] : tensor<2x3xf32>, tensor<2x3xf32> to tensor<2xf32>
  return
}

// -----

func.func @contract_result_axis_of_no_operand(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{label 1 is used only once}}
  %0 = rx.contract %x [0, 2], %x [0, 2] : tensor<2x3xf32>, tensor<2x3xf32> to tensor<2x5xf32>
  return
}

// -----

func.func @contract_extents(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{label 0 has different extents}}
  %0 = rx.contract %x [0, 1], %x [0, 1] : tensor<2x3xf32>, tensor<2x3xf32> to tensor<3xf32>
  return
}

// -----

func.func @reduce_axes_descend(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{axes must ascend and exist in the source}}
  %0 = rx.reduce add %x along [1, 0] : tensor<2x3xf32> to tensor<f32>
  return
}

// -----

func.func @reduce_missing_axis(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{axes must ascend and exist in the source}}
  %0 = rx.reduce add %x along [2] : tensor<2x3xf32> to tensor<2x3xf32>
  return
}

// -----

func.func @reduce_result(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{result must have the source's other axes}}
  %0 = rx.reduce add %x along [0] : tensor<2x3xf32> to tensor<2xf32>
  return
}

// -----

func.func @gather_indices(%x: tensor<2x3xf32>, %i: tensor<3xi64>) {
  // expected-error @+1 {{indices must have the result's shape}}
  %0 = rx.gather %x[%i] : tensor<2x3xf32>, tensor<3xi64> to tensor<2xf32>
  return
}

// -----

func.func @gather_source(%x: tensor<2x3xf32>, %i: tensor<3xi64>) {
  // expected-error @+1 {{source must have the result's shape and one more axis}}
  %0 = rx.gather %x[%i] : tensor<2x3xf32>, tensor<3xi64> to tensor<3xf32>
  return
}

// -----

func.func @gather_from_a_scalar(%x: tensor<f32>, %i: tensor<i64>) {
  // expected-error @+1 {{source must have the result's shape and one more axis}}
  %0 = rx.gather %x[%i] : tensor<f32>, tensor<i64> to tensor<f32>
  return
}

// -----

func.func @concat_axis(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{axis -1 does not exist}}
  %0 = rx.concat %x along -1 : tensor<2x3xf32> to tensor<2x3xf32>
  return
}

// -----

func.func @concat_other_axes(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{sources must agree on all other axes}}
  %0 = rx.concat %x, %x along 0 : tensor<2x3xf32>, tensor<2x3xf32> to tensor<4x4xf32>
  return
}

// -----

func.func @concat_length(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{result must be as long as its sources together}}
  %0 = rx.concat %x, %x along 0 : tensor<2x3xf32>, tensor<2x3xf32> to tensor<5x3xf32>
  return
}

// -----

func.func @matmul_three_planes(%h: tensor<1x2x8xf16>) {
  // expected-error @+1 {{needs one or two planes per operand}}
  %0 = rx.matmul [%h, %h, %h], [%h, %h, %h] : [tensor<1x2x8xf16>, tensor<1x2x8xf16>, tensor<1x2x8xf16>], [tensor<1x2x8xf16>, tensor<1x2x8xf16>, tensor<1x2x8xf16>] to tensor<1x2x2xf32>
  return
}

// -----

func.func @matmul_mixed_types(%h: tensor<1x2x8xf16>, %x: tensor<1x2x8xf32>) {
  // expected-error @+1 {{planes must have one type}}
  %0 = rx.matmul [%h, %x], [%x] : [tensor<1x2x8xf16>, tensor<1x2x8xf32>], [tensor<1x2x8xf32>] to tensor<1x2x2xf32>
  return
}

// -----

func.func @matmul_window_on_packed_operand(%h: tensor<1x2x8xf16>) {
  // expected-error @+1 {{a window must map (n, t) to a row of a fresh right operand}}
  %0 = rx.matmul [%h], [%h] at affine_map<(n, t) -> (n + t)> : [tensor<1x2x8xf16>], [tensor<1x2x8xf16>] to tensor<1x2x2xf32>
  return
}

// -----

func.func @matmul_part_of_a_tap(%h: tensor<1x2x24xf16>, %x: tensor<1x3x16xf32>) {
  // expected-error @+1 {{with a whole number of taps}}
  %0 = rx.matmul [%h], [%x] at affine_map<(n, t) -> (n + t)> : [tensor<1x2x24xf16>], [tensor<1x3x16xf32>] to tensor<1x2x2xf32>
  return
}

// -----

func.func @matmul_shapes(%h: tensor<1x2x8xf16>) {
  // expected-error @+1 {{shapes must be [b, m, k] and [b, n, k] to [b, m, n]}}
  %0 = rx.matmul [%h], [%h] : [tensor<1x2x8xf16>], [tensor<1x2x8xf16>] to tensor<1x2x8xf32>
  return
}

// -----

func.func @repair_shapes(%x: tensor<1x2x8xf32>, %doubt: tensor<1x2x8xi1>) {
  // expected-error @+1 {{shapes must be [b, m, k] and [b, n, k] to [b, m, n]}}
  %0 = rx.repair %x where %doubt from %x, %x : tensor<1x2x8xf32>, tensor<1x2x8xi1>, tensor<1x2x8xf32>, tensor<1x2x8xf32>
  return
}

// -----

func.func @kernel_arguments(%x: tensor<4xf32>) {
  // expected-error @+1 {{body must take the inputs}}
  %0 = rx.kernel "k" map [4] (%x) attributes {places = [affine_map<(i) -> (i)>]} {
  ^bb0(%a: tensor<4xf16>):
    rx.yield %a : tensor<4xf16>
  } : (tensor<4xf32>) -> tensor<4xf16>
  return
}

// -----

func.func @kernel_results(%x: tensor<4xf32>) {
  // expected-error @+1 {{body must yield the results}}
  %0 = rx.kernel "k" map [4] (%x) attributes {places = [affine_map<(i) -> (i)>]} {
  ^bb0(%a: tensor<4xf32>):
    rx.yield %a : tensor<4xf32>
  } : (tensor<4xf32>) -> tensor<4xf16>
  return
}

// -----

func.func @kernel_domain(%x: tensor<4xf32>) {
  // expected-error @+1 {{domain must have 2 axes}}
  %0 = rx.kernel "k" reduce [4] (%x) attributes {places = [affine_map<(i) -> (i)>]} {
  ^bb0(%a: tensor<4xf32>):
    rx.yield %a : tensor<4xf32>
  } : (tensor<4xf32>) -> tensor<4xf32>
  return
}

// -----

func.func @kernel_place_count(%x: tensor<4xf32>) {
  // expected-error @+1 {{needs one place per result}}
  %0 = rx.kernel "k" map [4] (%x) attributes {places = []} {
  ^bb0(%a: tensor<4xf32>):
    rx.yield %a : tensor<4xf32>
  } : (tensor<4xf32>) -> tensor<4xf32>
  return
}

// -----

func.func @kernel_place_shape(%x: tensor<4xf32>) {
  // expected-error @+1 {{a place must map the domain to its result's axes}}
  %0 = rx.kernel "k" map [4] (%x) attributes {places = [affine_map<(i) -> (i, 0)>]} {
  ^bb0(%a: tensor<4xf32>):
    rx.yield %a : tensor<4xf32>
  } : (tensor<4xf32>) -> tensor<4xf32>
  return
}

// -----

func.func @view_divides_by_zero(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{may divide only by positive sizes, and name only the result's dimensions}}
  %0 = rx.view %x at affine_map<(i) -> (0, i mod 0)> : tensor<2x3xf32> to tensor<3xf32>
  return
}

// -----

func.func @view_guard_has_a_symbol_of_no_size(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{may divide only by positive sizes, and name only the result's dimensions}}
  %0 = rx.view %x at affine_map<(i) -> (0, i)> where affine_map<(i)[s] -> (s - i)> else (0.0 : f32) : tensor<2x3xf32> to tensor<3xf32>
  return
}

// -----

func.func @contract_huge_label(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{labels must be below 1024}}
  %0 = rx.contract %x [0, 1024], %x [0, 1024] : tensor<2x3xf32>, tensor<2x3xf32> to tensor<2xf32>
  return
}

// -----

func.func @contract_mask(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{mask must have one dimension per label}}
  %0 = rx.contract %x [0, 1], %x [0, 1] {rx.mask = affine_map<(i) -> (i)>} : tensor<2x3xf32>, tensor<2x3xf32> to tensor<2xf32>
  return
}

// -----

func.func @matmul_depth(%x: tensor<1x3x3xf32>) {
  // expected-error @+1 {{depth must be a multiple of 16 bytes}}
  %0 = rx.matmul [%x], [%x] : [tensor<1x3x3xf32>], [tensor<1x3x3xf32>] to tensor<1x3x3xf32>
  return
}

// -----

func.func @repair_mask(%x: tensor<1x3x3xf32>, %doubt: tensor<1x3x3xi1>) {
  // expected-error @+1 {{mask must be over (b, m, k)}}
  %0 = rx.repair %x where %doubt from %x, %x {mask = affine_map<(k) -> (k)>} : tensor<1x3x3xf32>, tensor<1x3x3xi1>, tensor<1x3x3xf32>, tensor<1x3x3xf32>
  return
}

// -----

func.func @kernel_empty_domain(%x: tensor<4xf32>) {
  // expected-error @+1 {{only a map's domain may be empty}}
  %0 = rx.kernel "k" reduce [0, 4] (%x) attributes {places = [affine_map<(i, j) -> (j)>]} {
  ^bb0(%a: tensor<4xf32>):
    rx.yield %a : tensor<4xf32>
  } : (tensor<4xf32>) -> tensor<4xf32>
  return
}

// -----

func.func @kernel_without_matmul(%x: tensor<4xf32>) {
  // expected-error @+1 {{needs exactly one matmul if it is a contract, and otherwise none}}
  %0 = rx.kernel "k" contract [1, 1, 4] (%x) attributes {places = [affine_map<(b, i, j) -> (j)>]} {
  ^bb0(%a: tensor<4xf32>):
    rx.yield %a : tensor<4xf32>
  } : (tensor<4xf32>) -> tensor<4xf32>
  return
}

// -----

func.func @kernel_cell(%x: tensor<4xf32>) {
  // expected-error @+1 {{only a contract has a cell, of positive rows and columns}}
  %0 = rx.kernel "k" map [4] (%x) attributes {cell = array<i64: 1, 2>, places = [affine_map<(i) -> (i)>]} {
  ^bb0(%a: tensor<4xf32>):
    rx.yield %a : tensor<4xf32>
  } : (tensor<4xf32>) -> tensor<4xf32>
  return
}
