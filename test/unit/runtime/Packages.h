// Hand-written packages for the kernels of MockGpu.cpp, whose elements are 64-bit integers.
#pragma once

#include "../support/Testing.h"
#include "rx/Runtime/Package.h"

namespace rx {
using Space = BufferSlice::Space;
using Op = SizeExpr::Op;

enum MockKernel : uint8_t { kAdd, kAddScalar, kFaultIfNegative };

inline constexpr ElementType kInt64 = {NumberKind::Signed, 8};

inline SizeExpr operator*(const SizeExpr &lhs, const SizeExpr &rhs) {
  return SizeExpr::binary(Op::Mul, lhs, rhs);
}

inline BufferSlice slice(Space space, const SizeExpr &count, int64_t index = 0,
                         const SizeExpr &offset = 0) {
  return {space, index, offset, count * 8};
}

inline Step launch(MockKernel kernel, const SizeExpr &grid, std::vector<KernelArgument> arguments) {
  return {LaunchStep{kernel, grid, std::move(arguments), {"label", "map", {"node"}, 1, 2}}};
}

/// Has input x and output y of `count` elements, and no steps.
inline Package emptyPackage(const SizeExpr &count, const std::string &target = "gfx942") {
  Program program{.target = target,
                  .scheduledIr = {Bytes::own(std::string("module {}"))},
                  .codeObjects = {Bytes::own(std::string("code"))},
                  .kernels = {{"add", 0, 64}, {"addScalar", 0, 64}, {"faultIfNegative", 0, 64}},
                  .plan = {.buckets = {Bucket()}}};
  return {"fp32", {}, {{"x", kInt64, {count}}}, {{"y", kInt64, {count}}}, {}, {program}};
}

/// y = x + (w + 100) + b, where w is replaceable and only the prepare routine reads it.
inline Package preparedPackage(const std::string &target = "gfx942") {
  Package package = emptyPackage(2, target);
  package.weights = {{"w", tensorOf("int64", {2}, {1, 2}), true},
                     {"b", tensorOf("int64", {2}, {1000, 2000})}};
  BufferSlice arena = slice(Space::Arena, 2), prepared = slice(Space::Prepared, 2);
  package.programs[0].plan = {
      {{launch(kAddScalar, 2, {slice(Space::Weight, 2), 60, arena}),
        launch(kAddScalar, 2, {arena, 40, prepared})},
       4096},
      {{Routine{{launch(kAdd, 2, {slice(Space::Input, 2), prepared, arena}),
                 launch(kAdd, 2, {arena, slice(Space::Weight, 2, 1), slice(Space::Output, 2)})},
                256}}},
      {16}};
  return package;
}

/// y = x + 1 where x has n > 5 elements; otherwise y[i] = x[i] + i at the even i, one at a time.
inline Package branchingPackage() {
  SizeExpr n = SizeExpr::dimension(0), trip = SizeExpr::dimension(1);
  Package package = emptyPackage(n);
  package.dimensions = {{"n", 0, 8}, {"trip", 0, 3}};
  Step whole = launch(kAddScalar, n, {slice(Space::Input, n), 1, slice(Space::Output, n)});
  Step one = launch(
      kAddScalar, 1,
      {slice(Space::Input, 1, 0, trip * 16), trip * 2, slice(Space::Output, 1, 0, trip * 16)});
  Step loop = {LoopStep{1, SizeExpr::binary(Op::CeilDiv, n, 2), {one}}};
  package.programs[0].plan.buckets[0].main.steps = {
      {IfStep{SizeExpr::binary(Op::Add, n, -5), {whole}, {loop}}}};
  return package;
}

/// y = x + 1 for n below 4. Otherwise whole fours are copied, and then y[0] = x[0] + n, with n from
/// the arena: the same launches for n from 4 to 7.
inline Package bucketedPackage() {
  SizeExpr n = SizeExpr::dimension(0), fours = SizeExpr::binary(Op::FloorDiv, n, 4) * 4;
  Package package = emptyPackage(n);
  package.dimensions = {{"n", 1, 8}};
  BufferSlice x = slice(Space::Input, n), y = slice(Space::Output, n);
  BufferSlice size = slice(Space::Arena, 1), zero = slice(Space::Arena, 1, 0, 16);
  package.programs[0].plan.buckets = {
      {{{launch(kAddScalar, n, {x, 1, y})}, 16}, {}, {{0, {1, 3}}}},
      {{{launch(kAddScalar, fours, {x, 0, y}), launch(kAdd, 1, {x, size, y})}, 4096},
       {launch(kAddScalar, 1, {zero, n, size})},
       {{0, {4, 8}}}}};
  return package;
}

/// x is [2, past], and y is [2, past + 1] in the same buffer of [2, 4]. Each row gains its first
/// element plus 100.
inline Package cachePackage() {
  SizeExpr past = SizeExpr::dimension(0);
  Package package = emptyPackage(0);
  package.dimensions = {{"past", 1, 4}};
  package.inputs[0].shape = {2, past};
  package.outputs[0].shape = {2, SizeExpr::binary(Op::Add, past, 1)};
  package.inputs[0].cache = package.outputs[0].cache = CachePlace{1, 4, 0};
  // A slice starts at a multiple of 16 bytes, so this runs for an even `past` only.
  for (int64_t row : {0, 32})
    package.programs[0].plan.buckets[0].main.steps.push_back(
        launch(kAddScalar, 1,
               {slice(Space::Input, 1, 0, row), 100,
                slice(Space::Output, 1, 0, SizeExpr::binary(Op::Add, past * 8, row))}));
  return package;
}

/// y = the first x[0] of x's 4 elements, plus 1.
inline Package readingPackage() {
  SizeExpr kept = SizeExpr::dimension(0);
  Package package = emptyPackage(4);
  package.dimensions = {{"kept", 0, 4}};
  package.outputs[0].shape = {kept};
  package.programs[0].plan.buckets[0].main = {
      {launch(kAddScalar, 1, {slice(Space::Input, 1), 0, slice(Space::Arena, 1)}),
       {ReadSizeStep{{Space::Arena, 0, 0, 8}, 0}},
       launch(kAddScalar, kept, {slice(Space::Input, kept), 1, slice(Space::Output, kept)})},
      8};
  return package;
}

} // namespace rx
