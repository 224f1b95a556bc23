// DEFINE: %{length} = 1000
// DEFINE: %{type} = f32
// DEFINE: %{kind} = max
// DEFINE: %{row} = i
// DEFINE: %{other} = x
// DEFINE: %{run} = sed 's/LENGTH/%{length}/g; s/TYPE/%{type}/g; s/KIND/%{kind}/; s/ROW/%{row}/; s/OTHER/%{other}/' %s \
// DEFINE:   | rocm-opt - --rx-locate-by-key | FileCheck %s --implicit-check-not=rx.reduce

// RUN: %{run} --check-prefix=KEYED
// KEYED: rx.reduce max {{.*}} to tensor<4xi64>

// Each of these breaks one condition.
// PLAIN: rx.reduce {{.*}} to tensor<4xf
// PLAIN: rx.reduce min

// REDEFINE: %{length} = 100
// RUN: %{run} --check-prefix=PLAIN
// REDEFINE: %{length} = 5000000000
// RUN: %{run} --check-prefix=PLAIN
// REDEFINE: %{length} = 1000

// REDEFINE: %{type} = f64
// RUN: %{run} --check-prefix=PLAIN
// REDEFINE: %{type} = f32

// REDEFINE: %{kind} = add
// RUN: %{run} --check-prefix=PLAIN
// REDEFINE: %{kind} = max

// REDEFINE: %{row} = 3 - i
// RUN: %{run} --check-prefix=PLAIN
// REDEFINE: %{row} = i

// REDEFINE: %{other} = y
// RUN: %{run} --check-prefix=PLAIN

!x = tensor<4xLENGTHxTYPE>
!indices = tensor<4xLENGTHxi64>

func.func @argmax(%x: !x, %y: !x) -> tensor<4xi64> {
  %never = arith.constant dense<9223372036854775807> : !indices
  %best = rx.reduce KIND %OTHER along [1] : !x to tensor<4xTYPE>
  %spread = rx.view %best at affine_map<(i, j) -> (ROW)> : tensor<4xTYPE> to !x
  %iota = rx.iota : tensor<LENGTHxi64>
  %positions = rx.view %iota at affine_map<(i, j) -> (j)> : tensor<LENGTHxi64> to !indices
  %equal = arith.cmpf oeq, %x, %spread : !x
  %nan = arith.cmpf uno, %x, %x : !x
  %found = arith.ori %equal, %nan : tensor<4xLENGTHxi1>
  %candidates = arith.select %found, %positions, %never : tensor<4xLENGTHxi1>, !indices
  %first = rx.reduce min %candidates along [1] : !indices to tensor<4xi64>
  return %first : tensor<4xi64>
}
