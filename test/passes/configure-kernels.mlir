// DEFINE: %{config} =
// DEFINE: %{on} =
// DEFINE: %{extra} =
// DEFINE: %{configured} = sed '/ %{on} /s/attributes {/attributes {rx.config = %{config}, %{extra}/' %t
// DEFINE: %{schedule} = rocm-opt --rx-schedule-kernels --mlir-print-local-scope
// RUN: rocm-opt %s --rx-lower-contractions --rx-fuse-kernels -o %t

!square = tensor<2048x2048xf32>
!long = tensor<8x2097152xf32>
func.func @elementwise(%x: !square) -> !square {
  %0 = math.exp %x : !square
  return %0 : !square
}
func.func @product(%x: !square) -> !square {
  %0 = rx.contract %x [0, 2], %x [1, 2] {rx.config = {halves = 0}} : !square, !square to !square
  return %0 : !square
}
func.func @long_rows(%x: !long) -> !long {
  %sum = rx.reduce add %x along [1] : !long to tensor<8xf32>
  %each = rx.view %sum at affine_map<(i, j) -> (i)> : tensor<8xf32> to !long
  %0 = arith.divf %x, %each : !long
  return %0 : !long
}

// A config is filled in with the rest of its point.
// REDEFINE: %{on} = map
// REDEFINE: %{config} = {threads = 128, unroll = 2}
// RUN: %{configured} | %{schedule} | FileCheck %s --check-prefix=MAP
// MAP: map [4194304]{{.*}}() -> (4096){{.*}} rx.config = {{.*}} width = 4 : i64}, {{.*}} unroll = 2 {{.*}} threads = 128

// A map that spills gives up its config.
// RUN: %{configured} | %{schedule} | sed '/ map /s/attributes {/attributes {rx.spills = 1, /' \
// RUN:   | %{schedule} | FileCheck %s --check-prefix=SPILLED-MAP
// SPILLED-MAP: map [4194304]{{.*}} schedule = {{.*}} unroll = 1 {{.*}} threads = 256

// REDEFINE: %{config} = {threads = 96}
// RUN: %{configured} | not %{schedule} 2>&1 | FileCheck %s --check-prefix=VALUE
// VALUE: error: config parameter 'threads' is 96, but must be one of 128, 256, 512

// REDEFINE: %{config} = {team = 4}
// RUN: %{configured} | not %{schedule} 2>&1 | FileCheck %s --check-prefix=NAME
// NAME: error: config parameter 'team' does not apply here

// REDEFINE: %{config} = {threads = 1.0}
// RUN: %{configured} | not %{schedule} 2>&1 | FileCheck %s --check-prefix=TYPE
// TYPE: error: config parameter 'threads' must be a 64-bit integer

// REDEFINE: %{config} = 3
// RUN: %{configured} | not %{schedule} 2>&1 | FileCheck %s --check-prefix=FORM
// FORM: error: rx.config must be a dictionary of integers

// With half of these rows in LDS, 32 processors could not hold a team.
// REDEFINE: %{on} = reduce
// REDEFINE: %{config} = {parks = 1}
// RUN: %{configured} | not %{schedule} 2>&1 | FileCheck %s --check-prefix=TEAM
// TEAM: error: config parameter 'parks' is 1, but must be one of 0

// REDEFINE: %{on} = contract
// REDEFINE: %{config} = {tile_rows = 64, waves_down = 8}
// RUN: %{configured} | not %{schedule} 2>&1 | FileCheck %s --check-prefix=PAIR
// PAIR: error: config parameter 'waves_down' is 8, but must be one of {{.*}}, given the other parameters

// A product that spills keeps its tile once.
// REDEFINE: %{config} = {tile_rows = 64, tile_columns = 256}
// REDEFINE: %{extra} = rx.spills = 1,
// RUN: %{configured} | %{schedule} | FileCheck %s --check-prefix=ONCE
// ONCE: contract {{.*}} schedule = {{.*}} tile_columns = 256 : i64, tile_rows = 64
// REDEFINE: %{extra} = rx.spills = 2,
// RUN: %{configured} | %{schedule} | FileCheck %s --check-prefix=TWICE
// TWICE: contract {{.*}} schedule = {{.*}} tile_columns = 128 : i64, tile_rows = 128
