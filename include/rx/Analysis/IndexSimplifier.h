#pragma once

#include "rx/IR/Ops.h"

namespace rx {

/// Inclusive bounds.
struct Interval {
  int64_t min = 0, max = 0;
};

/// A constant plus multiples of atoms. An atom is a variable, a `floordiv` or a `mod`.
struct LinearForm {
  struct Term {
    AffineExpr atom;
    int64_t factor;
  };
  SmallVector<Term, 4> terms;
  int64_t constant = 0;

  /// Reads `expr` as a sum, without looking inside its atoms.
  static LinearForm of(AffineExpr expr);
  void add(const LinearForm &other, int64_t factor = 1);
  /// The multiple of `atom` in the sum.
  int64_t factorOf(AffineExpr atom) const;
  AffineExpr toExpr(MLIRContext *context) const;
};

int64_t nodesOf(ArrayRef<AffineExpr> exprs);

/// Past this, composed indices cost more than the step that they save.
inline bool isTooLongToCompose(ArrayRef<AffineExpr> exprs) { return nodesOf(exprs) > 400; }

/// Simplifies index expressions whose variables have known ranges. Results are in one normal
/// form, so that two ways of reaching an element usually compare equal.
class IndexSimplifier {
public:
  /// Dimension `i` runs over `0 <= i < extents[i]`.
  IndexSimplifier(MLIRContext *context, ArrayRef<int64_t> extents);

  /// A new dimension with these bounds.
  AffineExpr addDimension(Interval range);
  /// A symbol that stands for a named dimension.
  AffineExpr addSymbol(DimensionAttr dimension);

  AffineExpr simplify(AffineExpr expr);
  Indices simplify(ArrayRef<AffineExpr> exprs);
  /// The results of `map` at `indices`, simplified.
  Indices apply(AffineMap map, ArrayRef<AffineExpr> indices);
  /// Simplifies conditions `expr >= 0` and drops those that always hold.
  Indices simplifyGuard(ArrayRef<AffineExpr> guard);

  /// Bounds that hold for every value of the variables; they may not be reached.
  Interval rangeOf(AffineExpr expr);

private:
  LinearForm normalize(AffineExpr expr);
  LinearForm divide(const LinearForm &dividend, int64_t divisor);
  LinearForm remainder(const LinearForm &dividend, int64_t divisor);
  bool joinDigits(LinearForm &sum);
  Interval rangeOf(const LinearForm &form);
  int64_t splitLowDigit(const LinearForm &form, int64_t divisor, LinearForm &high, LinearForm &low);

  MLIRContext *context;
  SmallVector<Interval> dimensions, symbols;
  DenseMap<AffineExpr, LinearForm> normalized;
  DenseMap<AffineExpr, Interval> ranges;
};

} // namespace rx
