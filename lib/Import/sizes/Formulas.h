// The algebra of sizes that follow from named dimensions alone.
#pragma once

#include "rx/Analysis/IndexSimplifier.h"

#include <map>

namespace rx::import {

/// A polynomial whose variables are the atoms of one `Formulas`.
class Formula {
public:
  /// The numbers of the atoms that are multiplied, in ascending order.
  using Monomial = std::vector<unsigned>;

  Formula(int64_t constant = 0) { add({}, constant); }
  Formula(const Monomial &monomial, int64_t factor) { add(monomial, factor); }

  void add(const Monomial &monomial, int64_t factor);
  std::optional<int64_t> constant() const;
  /// The polynomial that gives this one when multiplied by `divisor`, if there is one.
  std::optional<Formula> dividedBy(const Formula &divisor) const;

  friend Formula operator+(Formula a, const Formula &b);
  friend Formula operator-(const Formula &a, const Formula &b) { return a + b * -1; }
  friend Formula operator*(const Formula &a, const Formula &b);
  auto operator<=>(const Formula &) const = default;

  /// No factor is zero.
  std::map<Monomial, int64_t> terms;
};

/// Makes formulas in a normal form, simplified by the ranges of their dimensions. A truth value is
/// 1 or 0.
class Formulas {
public:
  explicit Formulas(MLIRContext *context) : context(context), intervals(context, {}) {}

  Formula dimension(DimensionAttr dimension);
  /// Rounds down. `divisor` must always be positive.
  Formula quotient(const Formula &dividend, const Formula &divisor);
  Formula max(const Formula &a, const Formula &b);
  Formula min(const Formula &a, const Formula &b);
  Formula isAtLeast(const Formula &a, const Formula &b);
  Formula isEqual(const Formula &a, const Formula &b) { return isAtLeast(a, b) * isAtLeast(b, a); }

  /// Bounds that always hold. Both are reached, unless `formula` is intricate and has many points.
  Interval rangeOf(const Formula &formula);
  /// No value that arises in computing `formula` is further from zero.
  double magnitudeOf(const Formula &formula) const;
  /// Whether `formula` is small enough to be an operand, and for the runtime to compute.
  bool isManageable(const Formula &formula) const;
  bool isDimension(unsigned atom) const { return atoms[atom].kind == Kind::Dimension; }
  /// Learns that `truth` holds, if that rules out the lowest sizes of a dimension.
  void assume(const Formula &truth);
  /// Learns that no run in which `formula` is above `most` is launched.
  void assumeAtMost(const Formula &formula, int64_t most);

  /// `formulas` over the dimensions that they name.
  ExtentsAttr attributeOf(ArrayRef<Formula> formulas) const;
  /// The same for sizes, written so that the runtime finds no wider range for them.
  ExtentsAttr shapeAttributeOf(ArrayRef<Formula> sizes);
  std::string describe(const Formula &formula) const;

private:
  /// `Ramp` is `max(operand, 0)`, and `Step` is whether the operand is at least 0.
  enum class Kind : uint8_t { Dimension, Quotient, Ramp, Step };
  struct Atom {
    Kind kind;
    Formula operand, divisor;
    Interval range;
    AffineExpr expr;
    /// Of `expr` as a tree.
    int64_t nodes = 1, depth = 0;
    /// The positions of the dimensions that it names.
    SmallVector<unsigned, 2> dimensions;
  };

  Formula atom(Kind kind, const Formula &operand, const Formula &divisor = {});
  SmallVector<unsigned, 2> dimensionsOf(const Formula &formula) const;
  /// `sizes` has an element for each dimension.
  int64_t evaluate(const Formula &formula, ArrayRef<int64_t> sizes) const;
  Interval rangeAtCorners(const Formula &formula) const;
  std::optional<Interval> rangeAtAllPoints(const Formula &formula) const;
  AffineExpr exprOf(const Formula &formula) const;
  /// An expression that interval arithmetic keeps to `range`, within which `formula` lies.
  AffineExpr exprWithin(const Formula &formula, Interval range);
  ExtentsAttr attributeOfExprs(ArrayRef<AffineExpr> exprs) const;

  MLIRContext *context;
  /// Bounds expressions as the runtime does.
  IndexSimplifier intervals;
  SmallVector<DimensionAttr> dimensions;
  SmallVector<unsigned> dimensionAtoms;
  std::vector<Atom> atoms;
  std::map<std::tuple<Kind, Formula, Formula>, unsigned> numbers;
  std::map<Formula, Interval> ranges;
  std::map<Formula, int64_t> ceilings;
};

} // namespace rx::import
