// RUN: rocm-opt %s --split-input-file --rx-hoist-prepare | FileCheck %s --implicit-check-not=@prepare

// CHECK-LABEL: module @last_value_before_the_inputs_is_stored
// CHECK-NEXT: func.func @prepare() -> tensor<4xf32>
// CHECK-NEXT:   rx.weight "w" replaceable
// CHECK-NEXT:   math.exp
// CHECK-NEXT:   %[[ROOT:.+]] = math.sqrt
// CHECK-NEXT:   return %[[ROOT]]
// CHECK:      func.func @main
// CHECK-NEXT:   %[[READY:.+]] = rx.prepared 0
// CHECK-NEXT:   arith.mulf %arg0, %[[READY]]
module @last_value_before_the_inputs_is_stored {
  func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
    %w = rx.weight "w" replaceable : tensor<4xf32>
    %0 = math.exp %w : tensor<4xf32>
    %1 = math.sqrt %0 : tensor<4xf32>
    %2 = arith.mulf %x, %1 : tensor<4xf32>
    return %2 : tensor<4xf32>
  }
}

// -----

// CHECK-LABEL: module @stops_short_of_an_expansion
// CHECK-NEXT: func.func @prepare() -> tensor<8xf32>
// CHECK:      func.func @main
// CHECK-NEXT:   rx.prepared 0 : tensor<8xf32>
// CHECK:        arith.addf
module @stops_short_of_an_expansion {
  func.func @main() -> tensor<8x8xf32> {
    %w = rx.weight "w" : tensor<8xf32>
    %0 = math.exp %w : tensor<8xf32>
    %1 = rx.view %0 at affine_map<(i, j) -> (i)> : tensor<8xf32> to tensor<8x8xf32>
    %2 = rx.view %0 at affine_map<(i, j) -> (j)> : tensor<8xf32> to tensor<8x8xf32>
    %3 = arith.addf %1, %2 : tensor<8x8xf32>
    return %3 : tensor<8x8xf32>
  }
}

// -----

// CHECK-LABEL: module @unchanged_when_only_viewed
module @unchanged_when_only_viewed {
  func.func @main() -> tensor<4xf32> {
    %w = rx.weight "w" : tensor<4xf32>
    %0 = rx.view %w at affine_map<(i) -> (3 - i)> : tensor<4xf32> to tensor<4xf32>
    return %0 : tensor<4xf32>
  }
}

// -----

// CHECK-LABEL: module @unchanged_when_no_weight_takes_part
module @unchanged_when_no_weight_takes_part {
  func.func @main() -> tensor<4xf32> {
    %0 = rx.iota : tensor<4xi64>
    %1 = arith.sitofp %0 : tensor<4xi64> to tensor<4xf32>
    return %1 : tensor<4xf32>
  }
}

// -----

// CHECK-LABEL: module @unchanged_when_already_prepared
// CHECK-NEXT: func.func @prepare() {
// CHECK:      func.func @main
// CHECK:        math.exp
module @unchanged_when_already_prepared {
  func.func @prepare() { return }
  func.func @main() -> tensor<4xf32> {
    %w = rx.weight "w" : tensor<4xf32>
    %0 = math.exp %w : tensor<4xf32>
    return %0 : tensor<4xf32>
  }
}
