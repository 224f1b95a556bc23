#include "Envelopes.h"

#include "../algebra/Masks.h"

namespace rx::attention {
namespace {

/// Bounds the work for one mask, and the length of its edges.
constexpr int kMaxVisits = 32;
constexpr int64_t kMaxEdge = 1 << 20;

/// Grows an envelope from the elements that do not hide.
struct Tally {
  void add(int64_t offset, int64_t count, double element) {
    if (element == hiding)
      return;
    band.lower = offset < band.lower ? offset : band.lower;
    band.upper = offset > band.upper ? offset : band.upper;
    neutrals += element == neutral ? count : 0;
  }
  std::optional<Envelope> finish() const {
    if (band.lower > band.upper)
      return std::nullopt;
    return Envelope{band, neutrals == band.countPairs(rows, keys)};
  }

  int64_t rows, keys;
  double hiding, neutral;
  Band band{keys, -rows};
  int64_t neutrals = 0;
};

/// A mask that is made of comparisons of positions is the same all along each diagonal. Its first
/// row and column then say all, however long it is.
class Diagonals {
public:
  explicit Diagonals(const Pattern &pattern)
      : domain(pattern.domain), row(getAffineDimExpr(pattern.row, domain.context)),
        key(getAffineDimExpr(pattern.key, domain.context)) {}

  /// How much `read` grows with each step down a diagonal, if that is constant.
  std::optional<int64_t> driftOf(const Read &outer);

  /// The elements at `along = 0, 1, ...`, where every other label is 0.
  std::vector<double> edgeOf(const Read &read, int64_t along) const {
    Block scratch;
    TensorBuilder builder(read.source.getLoc(), domain.context);
    builder.setInsertionPointToStart(&scratch);
    return algebra::knownElementsOf(sample(builder, read, along));
  }

private:
  std::optional<int64_t> driftOf(AffineExpr index) const;
  std::optional<int64_t> driftOfElementwise(Operation *op, const Indices &indices);
  Value sample(TensorBuilder &builder, const Read &outer, int64_t along) const;

  const Domain &domain;
  AffineExpr row, key;
  int visitsLeft = kMaxVisits;
};

std::optional<int64_t> Diagonals::driftOf(AffineExpr index) const {
  LinearForm form = LinearForm::of(domain.simplifier().simplify(index));
  if (llvm::any_of(form.terms, [&](auto term) { return term.atom != row && term.atom != key; }))
    return std::nullopt;
  return form.factorOf(row) + form.factorOf(key);
}

std::optional<int64_t> Diagonals::driftOfElementwise(Operation *op, const Indices &indices) {
  SmallVector<int64_t> drifts;
  for (Value operand : op->getOperands()) {
    std::optional<int64_t> drift = driftOf({operand, indices});
    if (!drift)
      return std::nullopt;
    drifts.push_back(*drift);
  }
  if (llvm::count(drifts, 0) == std::ssize(drifts))
    return 0;
  if (isa<arith::AddIOp>(op) && elementOf(op->getResult(0)).isInteger(64))
    return drifts[0] + drifts[1];
  if (isa<arith::SubIOp>(op) && elementOf(op->getResult(0)).isInteger(64))
    return drifts[0] - drifts[1];
  auto compare = dyn_cast<arith::CmpIOp>(op);
  if (compare && compare.getPredicate() <= arith::CmpIPredicate::sge && drifts[0] == drifts[1])
    return 0;
  return std::nullopt;
}

std::optional<int64_t> Diagonals::driftOf(const Read &outer) {
  Read read = beneathViews(domain, outer);
  Operation *op = read.source.getDefiningOp();
  if (TypedAttr splat = splatOf(read.source)) {
    // A huge integer could make a sum wrap around.
    auto integer = dyn_cast<IntegerAttr>(splat);
    return integer && !integer.getValue().isSignedIntN(48) ? std::nullopt : std::optional(0);
  }
  if (visitsLeft-- <= 0)
    return std::nullopt;
  if (isElementwise(op))
    return driftOfElementwise(op, read.indices);
  if (std::optional<Read> inner = domain.enterView(read)) {
    bool isSteady = llvm::all_of(inner->guard, [&](AffineExpr e) { return driftOf(e) == 0; });
    return isSteady && splatOf(inner->source) ? std::optional(0) : std::nullopt;
  }
  // Positions are an iota, or a constant that counts as one does.
  if (!elementOf(read.source).isInteger(64) || countOf(read.source) > kMaxEdge)
    return std::nullopt;
  std::vector<double> positions = algebra::knownElementsOf(read.source);
  for (auto [index, position] : llvm::enumerate(positions))
    if (position != positions[0] + static_cast<double>(index) || std::abs(position) > 0x1p48)
      return std::nullopt;
  return positions.empty() ? std::nullopt
                           : driftOf(linearize(domain.context, read.indices, shapeOf(read.source)));
}

Value Diagonals::sample(TensorBuilder &builder, const Read &outer, int64_t along) const {
  Read read = beneathViews(domain, outer);
  Operation *op = read.source.getDefiningOp();
  if (isElementwise(op))
    return builder.reapply(op, llvm::map_to_vector(op->getOperands(), [&](Value operand) {
                             return sample(builder, {operand, read.indices}, along);
                           }));
  std::optional<Read> inner = domain.enterView(read);
  if (!inner)
    return domain.build(builder, read, along);
  // The source is a splat, which may be too large to evaluate.
  Read small{builder.splat({}, splatOf(inner->source)), {}, inner->guard};
  return domain.build(builder, small, along, cast<ViewOp>(op).getFillAttr());
}

} // namespace

std::optional<Envelope> Envelopes::of(const Pattern &pattern, const Read &mask, double hiding,
                                      double neutral) {
  int64_t rows = pattern.domain.extents[pattern.row], keys = pattern.domain.extents[pattern.key];
  Tally tally{rows, keys, hiding, neutral};
  if (Diagonals diagonals(pattern); rows + keys <= kMaxEdge && diagonals.driftOf(mask) == 0) {
    std::vector<double> top = diagonals.edgeOf(mask, pattern.key);
    std::vector<double> left = diagonals.edgeOf(mask, pattern.row);
    if (top.empty() || left.empty())
      return std::nullopt;
    for (int64_t offset : llvm::seq(1 - rows, keys))
      tally.add(offset, Band{offset, offset}.countPairs(rows, keys),
                offset < 0 ? left[-offset] : top[offset]);
    return tally.finish();
  }

  MLIRContext *context = pattern.domain.context;
  LinearForm offset = LinearForm::of(
      pattern.domain.simplifier().simplify(linearize(context, mask.indices, shapeOf(mask.source))));
  int64_t down = offset.factorOf(getAffineDimExpr(pattern.row, context));
  int64_t across = offset.factorOf(getAffineDimExpr(pattern.key, context));
  if (offset.terms.size() != 2 || down == 0 || across == 0)
    return std::nullopt;
  auto [entry, isNew] = elements.try_emplace(mask.source);
  if (isNew)
    entry->second = algebra::knownElementsOf(mask.source);
  if (entry->second.empty())
    return std::nullopt;
  for (int64_t row = 0; row < rows; ++row) {
    const double *line = entry->second.data() + offset.constant + row * down;
    for (int64_t key = 0; key < keys; ++key)
      tally.add(key - row, 1, line[key * across]);
  }
  return tally.finish();
}

} // namespace rx::attention
