#pragma once

#include "rx/IR/Ops.h"

namespace rx {

/// The contents of a kernel's input as a function of the offset, so that none need be stored.
/// They suit their use: indices are in range, a root's operand is positive, sums stay near 1, and
/// a few outputs of a matmul are doubtful.
class SyntheticInput {
public:
  SyntheticInput(BlockArgument input, uint64_t seed);

  /// Writes the bytes of `count` consecutive elements.
  void write(int64_t first, int64_t count, char *to) const;

private:
  void suitTo(Value value, DenseSet<Value> &seen);
  uint64_t sortedWord(int64_t offset, uint64_t hash) const;

  uint64_t seed, number;
  int64_t elementBytes;
  /// Of a float; integers have no fraction bits.
  int fractionBits = 0, bias = 0;
  bool isSigned = true, isPowerOfTwo = false;
  /// Magnitudes lie from an eighth of this power of two up to twice it.
  int exponent = 0;
  /// Integers are `least` or one of the `choices - 1` after it.
  int64_t least = 1, choices = 8;
  /// If not 0, each run of this many elements goes in order from 0 toward `sortedSpan`.
  int64_t sortedRun = 0, sortedSpan = 0;
};

} // namespace rx
