// Random numbers are a hash of where they are needed: the run, the node, the trips of the loops
// around it, and the element. So they are ordinary arithmetic, which may be fused or recomputed.
#pragma once

#include "Constants.h"

#include "llvm/ADT/ScopeExit.h"

namespace rx::import {

class Draws {
public:
  /// Gives `main` the argument that numbers its runs.
  void start(func::FuncOp main, Constants &constants);
  /// Drops that argument if nothing was drawn, and otherwise adds the function that counts.
  void finish(func::FuncOp main);

  /// While the result lives, draws differ from those at any other `step`: the position of a node in
  /// its graph, or an i64 scalar that numbers a trip.
  [[nodiscard]] auto within(Operand step) {
    path.push_back(step);
    return llvm::scope_exit([this] { path.pop_back(); });
  }

  /// 64 random bits for each element. They do not depend on the extents, and so not on padding.
  Value bits(Arithmetic &b, ArrayRef<int64_t> shape, uint64_t seed) const;

private:
  BlockArgument run;
  SmallVector<Operand> path;
};

} // namespace rx::import
