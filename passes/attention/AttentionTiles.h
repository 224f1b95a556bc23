#pragma once

#include "rx/IR/Attention.h"

namespace rx {

struct AttentionShape {
  int64_t batch, queries, keys, depth, columns;
  Band band;
  /// As `rx.attention` has it.
  int halves;
  /// See `spareRegistersOf`.
  int spareRegisters = 0;
  /// Of the keys, as they are stored.
  int64_t elementBytes = 4;

  /// Whether it has a softmax, and all three operands are fp16 in memory.
  bool readsHalves = false;

  /// Whether its operands are multiplied as they are, with no scale.
  bool isExact() const { return readsHalves && halves == 1 && depth % 4 == 0; }

  static AttentionShape of(AttentionOp op);
};

/// The bytes of an element of `operand` in memory, if views and a conversion lead there.
int64_t storedBytesOf(Value operand);

/// Whether `operand` only rearranges and widens a tensor of fp16.
bool isWidenedHalf(Value operand);

/// A block's share of an attention.
struct AttentionTiles {
  int rows, keys, depth, columns;
  /// Each wave takes this many times the rows of its matrix unit.
  int fragments;
  int waves;
  /// A tile of values is multiplied in this many parts of its columns.
  int passes = 1;
  /// How many neighbouring threads load one key, and the padded length of a row of keys in LDS.
  int keyRun = 1, keyStride = 0;
  int stages = 1, ldsBytes = 0;
  /// Whether half of the waves multiply while the others make weights, and whether it is the latter
  /// that split later tiles.
  bool alternates = false, splitsLate = false;
  /// How many blocks should fit one processor.
  int residents = 0;
  /// How many of the spare registers it cannot leave.
  int missingRegisters = 0;
  /// The modelled time of the whole launch.
  double seconds = 0;

  int64_t blocks(const AttentionShape &shape) const;
};

/// The tiles that the cost model expects to be fastest, if any fit the registers and the LDS.
std::optional<AttentionTiles> chooseTiles(const Target &target, const AttentionShape &shape);

/// All tiles that leave as many spare registers as those, also with simpler pipelines.
std::vector<AttentionTiles> listTiles(const Target &target, const AttentionShape &shape);

double modelSeconds(const Target &target, const AttentionShape &shape, const AttentionTiles &tiles);

/// The modelled time of two products and the work between them, with the scores in memory.
double unfusedSeconds(const Target &target, const AttentionShape &shape);

} // namespace rx
