// RUN: rocm-opt %s --rx-algebra --remarks-filter=rx-algebra 2>&1 | FileCheck %s
// RUN: rocm-opt %s --rx-algebra 2>&1 | FileCheck %s --check-prefix=QUIET

// CHECK-DAG: loc("moves"): [Passed] move-sums {{.*}}flops_before=800
// CHECK-DAG: loc("stays"): [Missed] move-sums {{.*}}math.tanh is not linear
// QUIET-NOT: remark:
// QUIET: rx.rewrites
func.func @two_sums(%x: tensor<4x12xf32>, %z: tensor<4x12xf32>) -> (tensor<4xf32>, tensor<4xf32>) {
  %w = rx.weight "w" : tensor<12x8xf32>
  %a = rx.contract %x [0, 2], %w [2, 1] : tensor<4x12xf32>, tensor<12x8xf32> to tensor<4x8xf32>
  %b = rx.contract %z [0, 2], %w [2, 1] : tensor<4x12xf32>, tensor<12x8xf32> to tensor<4x8xf32>
  %t = math.tanh %b : tensor<4x8xf32>
  %moves = rx.reduce add %a along [1] : tensor<4x8xf32> to tensor<4xf32> loc("moves")
  %stays = rx.reduce add %t along [1] : tensor<4x8xf32> to tensor<4xf32> loc("stays")
  return %moves, %stays : tensor<4xf32>, tensor<4xf32>
}
