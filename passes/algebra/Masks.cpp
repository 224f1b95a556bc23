#include "Masks.h"

#include "rx/Reference/Reference.h"

#include "llvm/ADT/SetVector.h"

namespace rx::algebra {

/// These keep the work for one contraction bounded.
static constexpr int64_t kMaxSteps = 32, kMaxRows = 1 << 20, kMaxElements = 1 << 24;

/// A mask that keeps everything, if `exprs` are linear in exactly two labels.
static std::optional<Mask> fullMask(const Domain &domain, ArrayRef<AffineExpr> exprs) {
  Shape dims = listOf(domain.dimsOf(exprs));
  if (dims.size() != 2 || domain.extents[dims[0]] > kMaxRows)
    return std::nullopt;
  for (AffineExpr expr : exprs)
    for (LinearForm::Term term : LinearForm::of(expr).terms)
      if (!isa<AffineDimExpr>(term.atom))
        return std::nullopt;
  return Mask{dims[0], dims[1],
              std::vector<Run>(domain.extents[dims[0]], {0, domain.extents[dims[1]]})};
}

/// `expr` along row `row` of `mask`: its value in column 0, and its step.
static std::pair<int64_t, int64_t> alongRow(const Mask &mask, AffineExpr expr, int64_t row) {
  LinearForm form = LinearForm::of(expr);
  auto factor = [&](int64_t dim) {
    return form.factorOf(getAffineDimExpr(dim, expr.getContext()));
  };
  return {form.constant + factor(mask.row) * row, factor(mask.column)};
}

static std::optional<Mask> ofGuard(const Domain &domain, ArrayRef<AffineExpr> guard) {
  std::optional<Mask> mask = fullMask(domain, guard);
  if (!mask)
    return std::nullopt;
  for (auto [row, run] : llvm::enumerate(mask->runs))
    for (AffineExpr condition : guard) {
      auto [first, step] = alongRow(*mask, condition, static_cast<int64_t>(row));
      if (step > 0)
        run.begin = std::max(run.begin, llvm::divideCeilSigned(-first, step));
      else if (step < 0)
        run.end = std::min(run.end, llvm::divideFloorSigned(first, -step) + 1);
      else if (first < 0)
        run.end = 0;
    }
  return mask;
}

/// Whether `value` is cheap to compute, from values that a law may use.
static bool isKnown(Value value) {
  llvm::SetVector<Value> needed;
  needed.insert(value);
  for (size_t i = 0; i < needed.size(); ++i) {
    Operation *op = needed[i].getDefiningOp();
    if (!op || std::ssize(needed) > kMaxSteps || countOf(needed[i]) > kMaxElements)
      return false;
    if (auto weight = dyn_cast<WeightOp>(op)) {
      if (weight.getReplaceable() || !weightsOf(op->getContext()).find(weight.getKey()))
        return false;
    } else if (auto constant = dyn_cast<arith::ConstantOp>(op)) {
      if (!isa<DenseElementsAttr>(constant.getValue()))
        return false;
    } else if (!isElementwise(op) && !isa<ViewOp, IotaOp>(op)) {
      return false;
    }
    // The reference rounds otherwise than a device, so it may not decide on computed floats.
    if (isElementwise(op) && !isa<arith::CmpFOp>(op) &&
        isa<FloatType>(elementOf(op->getOperand(0))))
      return false;
    needed.insert_range(op->getOperands());
  }
  return true;
}

std::vector<double> knownElementsOf(Value value) {
  if (!isKnown(value))
    return {};
  DenseMap<Value, reference::Tensor> noInputs;
  std::optional<reference::Tensor> tensor = reference::evaluate(value, noInputs);
  if (!tensor)
    return {};
  return tensor->isFloat() ? std::move(tensor->floats)
                           : std::vector<double>(tensor->ints.begin(), tensor->ints.end());
}

const llvm::BitVector &Masks::flagsOf(Value constant) {
  auto [entry, isNew] = flags.try_emplace(constant);
  llvm::BitVector &bits = entry->second;
  bool isFloat = isa<FloatType>(elementOf(constant));
  if (isNew)
    for (double element : knownElementsOf(constant))
      bits.push_back(isFloat ? element == -kInfinity : element != 0);
  return bits;
}

std::optional<Mask> Masks::ofConstant(const Domain &domain, Read constant, bool kept) {
  while (std::optional<Read> inner = domain.enterView(constant)) {
    if (!inner->guard.empty())
      break;
    constant = *inner;
  }
  AffineExpr offset = domain.simplifier().simplify(
      linearize(domain.context, constant.indices, shapeOf(constant.source)));
  std::optional<Mask> mask = fullMask(domain, offset);
  if (!mask)
    return std::nullopt;
  const llvm::BitVector &bits = flagsOf(constant.source);
  if (kept ? bits.all() : bits.none())
    return std::nullopt;
  for (auto [row, run] : llvm::enumerate(mask->runs)) {
    auto [first, step] = alongRow(*mask, offset, static_cast<int64_t>(row));
    while (!run.empty() && bits[first + step * run.begin] != kept)
      ++run.begin;
    while (!run.empty() && bits[first + step * (run.end - 1)] != kept)
      --run.end;
  }
  return mask;
}

std::optional<Mask> Masks::onOperand(const Domain &domain, Read operand) {
  operand = domain.throughViews(operand);
  // A guard that keeps a read inside its source is padding.
  if (!domain.clip({operand.source, operand.indices}).guard.empty())
    return std::nullopt;
  if (!operand.guard.empty())
    return ofGuard(domain, operand.guard);
  if (auto select = operand.source.getDefiningOp<arith::SelectOp>()) {
    TypedAttr zero = Builder(select).getZeroAttr(elementOf(select));
    for (bool kept : {true, false})
      if (splatOf(kept ? select.getFalseValue() : select.getTrueValue()) == zero)
        return ofConstant(domain, {select.getCondition(), operand.indices}, kept);
  }
  return std::nullopt;
}

std::optional<Mask> Masks::ofUse(const Domain &domain, OpOperand &use, const Indices &indices,
                                 bool isZero) {
  Operation *user = use.getOwner();
  if (auto view = dyn_cast<ViewOp>(user)) {
    // Each axis of the view must be one axis of its source, or the diagonal of several.
    Indices own(rankOf(view)), guard;
    for (auto [expr, index] : llvm::zip_equal(view.getMap().getResults(), indices)) {
      auto dim = dyn_cast<AffineDimExpr>(expr);
      if (!dim && !isa<AffineConstantExpr>(expr))
        return std::nullopt;
      if (dim && own[dim.getPosition()])
        guard.append({index - own[dim.getPosition()], own[dim.getPosition()] - index});
      else if (dim)
        own[dim.getPosition()] = index;
    }
    for (auto [index, extent] : llvm::zip_equal(own, shapeOf(view))) {
      if (extent == 1 && !index)
        index = getAffineConstantExpr(0, domain.context);
      if (!index || domain.simplifier().rangeOf(index).max >= extent)
        return std::nullopt;
    }
    if (view.getGuard())
      guard.append(domain.simplifier().apply(*view.getGuard(), own));
    guard = domain.simplifier().simplifyGuard(guard);
    return guard.empty() ? ofUses(domain, {view, own}, isZero) : ofGuard(domain, guard);
  }
  if (!isElementwise(user))
    return std::nullopt;
  unsigned position = use.getOperandNumber();
  std::optional<Mask> mask;
  if (isa<arith::SelectOp>(user) && position > 0)
    mask = ofConstant(domain, {user->getOperand(0), indices}, position == 1);
  // Other work could make +inf or NaN of a skipped result, which -inf would not hide.
  if (isa<arith::AddFOp>(user) && isZero)
    mask = ofConstant(domain, {user->getOperand(1 - position), indices}, false);
  if (mask)
    return mask;
  WithConstant scale = graph.matchScale(user);
  return ofUses(domain, {user->getResult(0), indices},
                isZero && scale && graph.isModerate(scale.constant));
}

std::optional<Mask> Masks::ofUses(const Domain &domain, const Read &value, bool isZero) {
  std::optional<Mask> all;
  for (OpOperand &use : value.source.getUses()) {
    std::optional<Mask> mask =
        stepsLeft-- > 0 ? ofUse(domain, use, value.indices, isZero) : std::nullopt;
    if (!mask || (all && (all->row != mask->row || all->column != mask->column)))
      return std::nullopt;
    if (all)
      for (auto [run, other] : llvm::zip_equal(mask->runs, all->runs))
        run = run.join(other);
    all = std::move(mask);
  }
  return all;
}

std::optional<Mask> Masks::onResult(const Domain &domain, Value result) {
  stepsLeft = kMaxSteps;
  return ofUses(domain, domain.readAll(result), true);
}

} // namespace rx::algebra
