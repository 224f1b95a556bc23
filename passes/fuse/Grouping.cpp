#include "Grouping.h"

#include "../contract/Tiles.h"
#include "rx/Analysis/Cost.h"
#include "rx/Analysis/Relayout.h"
#include "rx/Analysis/Rows.h"
#include "rx/Analysis/Uses.h"
#include "rx/IR/Attention.h"
#include "rx/IR/Builder.h"

namespace rx {
namespace {

/// Work this cheap is repeated rather than stored, when its elements are read many times.
constexpr int64_t kMaxRereadCost = 4;
/// So is work up to this cost and this many loads, if a matmul loads it about once, as it does when
/// its other operand has this few rows.
constexpr int64_t kMaxLoaderCost = 24, kMaxLoaderTerms = 4, kRowsPerLoad = 128,
                  kMinLoadedRows = 16384;
/// Narrow weights are decoded at every read, since storing them wide would cost more traffic.
constexpr int64_t kMaxDecodingCost = 96;
/// These two bound the size of a kernel's text.
constexpr int64_t kMaxFloatingCost = 256;
constexpr size_t kMaxMembers = 256;
/// A reduction this short can be an unrolled expression.
constexpr int64_t kMaxInlineReduction = 32, kMinInlineRows = 1024;
/// So can a longer window, in a map of its own.
constexpr int64_t kMaxInlineWindow = 128;
/// A pack's lanes run along k, so each would load a whole window of its own.
constexpr int64_t kMaxPackedTerms = 8;
/// A cell must fit a tile that fits LDS.
constexpr int64_t kMaxCellArea = 4096;
/// An epilogue may reduce a part of its sums that is more than one in this many.
constexpr int64_t kMaxCropped = 4;
/// Stores that run for fewer neighbouring elements waste memory bandwidth.
constexpr int64_t kMinStoreRun = 8;

bool isOnlyForProducts(ViewOp view) {
  return llvm::all_of(view->getUsers(), llvm::IsaPred<MatmulOp, RepairOp>);
}

/// Whether neighbouring results of `op` combine mostly the same elements.
bool slidesWindow(ReduceOp op) {
  SmallVector<Value> factors = {op.getSource()};
  if (auto product = op.getSource().getDefiningOp<arith::MulFOp>())
    factors = product->getOperands();
  return llvm::any_of(factors, [&](Value factor) {
    auto view = factor.getDefiningOp<ViewOp>();
    return view && countOf(view) > 2 * countOf(view.getSource()) &&
           llvm::any_of(view.getMap().getResults(),
                        [&](AffineExpr index) {
                          auto moves = [&](int64_t axis) { return index.isFunctionOfDim(axis); };
                          return llvm::all_of(
                                     LinearForm::of(index).terms,
                                     [](auto term) { return isa<AffineDimExpr>(term.atom); }) &&
                                 llvm::count_if(llvm::seq(rankOf(view)), moves) == 2 &&
                                 llvm::count_if(op.getAxes(), moves) == 1;
                        }) &&
           countOf(view.getSource()) * 4 > countOf(op.getResult());
  });
}

/// Whether `use` is by a matmul that loads each element beneath it about once, in so many blocks
/// that slower loads hide behind one another.
bool loadsOnce(OpOperand &use) {
  auto matmul = dyn_cast<MatmulOp>(use.getOwner());
  Value operand = use.get();
  if (!matmul || matmul.getWindow() || !elementOf(operand).isF32())
    return false;
  Value other = use.getOperandNumber() == 0 ? matmul.getRhs()[0] : matmul.getLhs()[0];
  return shapeOf(other)[1] <= kRowsPerLoad &&
         countOf(shapeOf(operand).drop_back()) >= kMinLoadedRows &&
         countOf(operand) * 4 <= countOf(beneathViews(operand)) * 5;
}

/// Whether `value` reaches an `Op`, after at most a few elementwise steps.
template <class Op>
bool leadsTo(Value value, int depth) {
  return depth > 0 && llvm::any_of(value.getUsers(), [&](Operation *user) {
           return isa<Op>(user) ||
                  (isElementwise(user) && leadsTo<Op>(user->getResult(0), depth - 1));
         });
}

/// Whether an epilogue over `points` sums should work on `crop`, though it discards the others.
bool isWorthCropping(ViewOp crop, int64_t points) {
  return countOf(crop) * 2 > points || leadsTo<MaterializeOp>(crop, 8) ||
         (countOf(crop) * kMaxCropped > points && leadsTo<ReduceOp>(crop, 3));
}

/// How many steps along `axis` of the domain move at most `stride` elements of `value` each.
int64_t runAlong(Group &group, Value value, const Indices &place, size_t axis, int64_t stride) {
  AffineExpr offset = linearize(value.getContext(), place, shapeOf(value));
  Shape point(group.domain.size(), 0);
  int64_t first = evaluateAt(offset, point);
  while (point[axis] < std::min(kMinStoreRun, group.domain[axis]) &&
         std::abs(evaluateAt(offset, point) - first) <= point[axis] * stride)
    ++point[axis];
  return point[axis];
}

/// Whether a pack kernel looks for the scale of `value`.
bool isPacked(Value value, int depth = 3) {
  return depth > 0 && llvm::any_of(value.getUsers(), [&](Operation *user) {
           auto label = user->getAttrOfType<StringAttr>(kLabelAttr);
           return isElementwise(user) ? isPacked(user->getResult(0), depth - 1)
                                      : label && label == "pack";
         });
}

/// A patch may fit LDS only for a tile that is narrower than the cell.
bool hasTileFor(const Group &group, ArrayRef<int64_t> cell) {
  auto matmul = group.members.front().first.getDefiningOp<MatmulOp>();
  return chooseTiles(targetOf(matmul), MatmulShape::of(matmul, cell)).rows != 0;
}

Indices dropAxes(Indices indices, ArrayRef<int64_t> axes) {
  for (int64_t axis : llvm::reverse(axes))
    indices.erase(indices.begin() + axis);
  return indices;
}

} // namespace

bool isBuffer(Value value) {
  return isa<BlockArgument>(value) || isa<WeightOp, PreparedOp>(value.getDefiningOp());
}

Grouping::Grouping(func::FuncOp function, const Slots &slots)
    : context(function.getContext()), slots(slots) {
  DenseSet<Value> returned(llvm::from_range, function.front().getTerminator()->getOperands());
  for (Operation &op : function.front().without_terminator()) {
    Value result = op.getResult(0);
    widenedWeights.contains(result);
    if (isBuffer(result) || isa<arith::ConstantOp>(op))
      continue;
    if (isConcatenatedInPlace(slots, result)) {
      facts[result] = {.after = lastGroupNeeded(&op)};
      continue;
    }
    visit(&op);
    if (isa<MaterializeOp>(op) && llvm::any_of(op.getUsers(), llvm::IsaPred<AppendOp>))
      joinThinAttention(result);
    if (isa<MaterializeOp>(op) || returned.contains(result) || slots.contains(result))
      store(result);
  }
}

int Grouping::lastGroupNeeded(Operation *op) const {
  int last = kNone;
  for (Value operand : op->getOperands())
    last = std::max({last, facts.lookup(operand).after, ownerOf(operand)});
  return last;
}

void Grouping::visit(Operation *op) {
  limitRecomputing(op);
  Value result = op->getResult(0);
  int last = lastGroupNeeded(op);
  int64_t cost = instructionsOf(op);
  int64_t terms = 1;
  for (Value operand : op->getOperands()) {
    cost += facts.lookup(operand).cost;
    terms = std::max(terms, facts.lookup(operand).terms);
  }
  facts[result] = {.after = last, .cost = cost, .terms = terms};

  if (auto reduce = dyn_cast<ReduceOp>(op))
    return visitReduce(reduce);
  if (isa<MatmulOp, RepairOp>(op)) {
    int group = isa<MatmulOp>(op) ? startGroup(Skeleton::Contract, Shape(shapeOf(result))) : last;
    addMember(group, result, groups[group].simplifier.simplify(TensorBuilder(op).dims(3)));
    facts[result] = {.owner = group, .after = group, .mustBeLoaded = true, .isAnchor = true};
    return;
  }
  if (auto anchor = dyn_cast<AnchorOpInterface>(op)) {
    int group = startGroup(anchor.getSkeleton(), anchor.getDomain());
    addMember(group, result, groups[group].simplifier.simplify(anchor.getPlace()));
    facts[result] = {.owner = group, .after = group, .mustBeLoaded = true, .isAnchor = true};
    return;
  }
  // An epilogue would delay every step of a recurrence.
  if (last == kNone || groups[last].members.size() >= kMaxMembers ||
      groups[last].skeleton == Skeleton::Recurrence)
    return;
  if (auto view = dyn_cast<ViewOp>(op)) {
    joinView(last, view);
  } else if (isElementwise(op) || isa<MaterializeOp>(op)) {
    if (std::optional<Indices> place = findPlace(last, result))
      addMember(last, result, *place);
  }
}

/// Stores the operands that `op` would otherwise compute too often or at too great a length.
void Grouping::limitRecomputing(Operation *op) {
  auto view = dyn_cast<ViewOp>(op);
  if (isa<RepairOp>(op) || (view && isOnlyForProducts(view)))
    return;
  // Padding alone rereads nothing.
  bool rereads = view && countOf(view) > countOf(view.getSource()) * (view.getGuard() ? 2 : 1) &&
                 !view.getMap().isIdentity();
  auto anchor = dyn_cast<AnchorOpInterface>(op);
  for (OpOperand &use : op->getOpOperands()) {
    Value source = beneathViews(use.get());
    if (loadsOnce(use) && facts.lookup(source).terms <= kMaxLoaderTerms)
      prepareForRereading(source, kMaxLoaderCost);
    else if (rereads || isa<MatmulOp>(op) || (anchor && anchor.rereads(use)))
      prepareForRereading(source, kMaxRereadCost);
    else if (facts.lookup(use.get()).cost > kMaxFloatingCost ||
             (view && facts.lookup(source).terms > kMaxPackedTerms && isPacked(view)))
      store(source);
  }
}

void Grouping::prepareForRereading(Value value, int64_t affordable) {
  auto wide = value.getDefiningOp<arith::ExtFOp>();
  if (wide && ownerOf(wide.getIn()) != kNone)
    prepareForRereading(wide.getIn(), affordable);
  else if (ownerOf(value) != kNone)
    facts[value].mustBeLoaded = true;
  else if (widenedWeights.contains(value) && facts.lookup(value).cost <= kMaxDecodingCost)
    return;
  else if (facts.lookup(value).cost > affordable)
    store(value);
  else if (facts.lookup(value).cost > 0 || value.getDefiningOp<ViewOp>())
    for (Value operand : value.getDefiningOp()->getOperands())
      prepareForRereading(operand, affordable);
}

void Grouping::store(Value value) {
  if (ownerOf(value) == kNone) {
    int group = startGroup(Skeleton::Map, {countOf(value)});
    Indices place = groups[group].simplifier.simplify(
        delinearize(getAffineDimExpr(0, context), shapeOf(value)));
    adopt(group, value, place);
    addMember(group, value, place);
  }
  facts[value].mustBeLoaded = true;
}

/// If the last group is a thin attention with as many results for each query as `rows` has
/// elements, it stores those beside its own. That saves a launch.
void Grouping::joinThinAttention(Value rows) {
  if (groups.empty() || ownerOf(rows) != kNone)
    return;
  Group &into = groups.back();
  int group = static_cast<int>(groups.size()) - 1;
  auto attention = into.members.front().first.getDefiningOp<AttentionOp>();
  if (!attention || !attention.getThin() || readyAfter(rows) >= group ||
      countOf(rows) != into.domain[0] * into.domain[2])
    return;
  AffineExpr element = getAffineDimExpr(0, context) * into.domain[2] + getAffineDimExpr(2, context);
  addMember(group, rows, into.simplifier.simplify(delinearize(element, shapeOf(rows))));
  facts[rows].after = group;
}

/// The last group that sweeps over `value`, or over what a few elementwise steps make it from.
int Grouping::lastSweepOf(Value value, int depth) const {
  int last = facts.lookup(value).sweptBy;
  if (depth > 0 && isElementwise(value.getDefiningOp()))
    for (Value operand : value.getDefiningOp()->getOperands())
      last = std::max(last, lastSweepOf(operand, depth - 1));
  return last;
}

void Grouping::visitReduce(ReduceOp op) {
  Value source = op.getSource(), result = op.getResult();
  Shape domain = {countOf(result), op.getReducedCount()};
  op->removeAttr(kPlaceAttr);
  auto join = [&](int group, const Indices &place) {
    adopt(group, source, place);
    groups[group].swept.insert({source, place});
    addMember(group, result, dropAxes(place, op.getAxes()));
    facts[result] = {.owner = group, .after = group, .mustBeLoaded = true, .isAnchor = true};
    size_t axes = groups[group].domain.size();
    op->setAttr(kPlaceAttr, AffineMapAttr::get(AffineMap::get(axes, 0, place, context)));
  };

  if (int producer = lastGroupNeeded(op); producer != kNone)
    if (std::optional<Indices> place = placeInCell(producer, op))
      return join(producer, *place);

  // A kernel that already sweeps these rows takes one more reduction for free.
  int last = std::max(lastGroupNeeded(op), lastSweepOf(source));
  if (last != kNone && groups[last].skeleton == Skeleton::Reduce && groups[last].domain == domain &&
      groups[last].members.size() < kMaxMembers) {
    std::optional<Indices> place = findPlace(last, source);
    if (place && llvm::none_of(dropAxes(*place, op.getAxes()),
                               [](AffineExpr index) { return index.isFunctionOfDim(1); }))
      return join(last, *place);
  }

  int64_t unrolledCost = domain[1] * (facts.lookup(source).cost + 1);
  // With few results, unrolling would leave all the work to a handful of threads.
  bool hasEnoughRows = domain[0] >= kMinInlineRows || domain[1] <= 8;
  // A concatenation would compute it for every element of its other sources too.
  bool isConcatenated = llvm::any_of(result.getUsers(), [&](Operation *user) {
    return isa<ConcatOp>(user) && !slots.contains(user->getResult(0));
  });
  if (domain[1] <= 1 ||
      (hasEnoughRows && !isConcatenated && domain[1] <= kMaxInlineReduction &&
       unrolledCost <= kMaxFloatingCost && !isSpreadBack(result, countOf(source)))) {
    facts[result].cost = unrolledCost;
    facts[result].terms *= domain[1];
    return;
  }
  if (hasEnoughRows && domain[1] <= kMaxInlineWindow && unrolledCost <= kMaxFloatingCost &&
      slidesWindow(op))
    return store(result);

  int group = startGroup(Skeleton::Reduce, domain);
  Indices place = reducedElement(op, delinearize(getAffineDimExpr(0, context), shapeOf(result)),
                                 getAffineDimExpr(1, context));
  join(group, groups[group].simplifier.simplify(place));
}

/// If `op` combines just the sums of each cell of a contract group, where its source is.
std::optional<Indices> Grouping::placeInCell(int group, ReduceOp op) {
  Group &into = groups[group];
  Value source = op.getSource();
  int64_t count = op.getReducedCount();
  if (into.skeleton != Skeleton::Contract || into.members.size() >= kMaxMembers || count <= 1 ||
      ownerOf(source) != group || countOf(source) * kMaxCropped <= countOf(into.domain))
    return std::nullopt;
  Indices place = into.members.lookup(source);
  for (int64_t axis : op.getAxes())
    if (Interval range = into.simplifier.rangeOf(place[axis]);
        into.overhangs(source) && (range.min < 0 || range.max >= shapeOf(source)[axis]))
      return std::nullopt;

  for (int64_t rows = 1; rows <= kMaxCellSide; ++rows) {
    Shape cell = {rows, count / rows};
    if (count % rows != 0 || cell[1] > kMaxCellSide || into.domain[1] % rows != 0 ||
        into.domain[2] % cell[1] != 0 || (!into.cell.empty() && into.cell != cell) ||
        llvm::PowerOf2Ceil(rows) * llvm::PowerOf2Ceil(cell[1]) > kMaxCellArea)
      continue;
    IndexSimplifier simplifier(
        context, {into.domain[0], into.domain[1] / rows, into.domain[2] / cell[1], rows, cell[1]});
    Indices at = TensorBuilder(op).dims(5);
    auto variesInCell = [&](const Indices &indices) {
      return llvm::any_of(
          simplifier.apply(AffineMap::get(3, 0, indices, context),
                           {at[0], at[1] * rows + at[3], at[2] * cell[1] + at[4]}),
          [](AffineExpr index) { return index.isFunctionOfDim(3) || index.isFunctionOfDim(4); });
    };
    // A source that was itself reduced has one element for each cell.
    if (variesInCell(place) && !variesInCell(dropAxes(place, op.getAxes())) &&
        (!into.cell.empty() || hasTileFor(into, cell))) {
      into.cell = cell;
      return place;
    }
  }
  return std::nullopt;
}

int Grouping::startGroup(Skeleton skeleton, Shape domain) {
  groups.emplace_back(skeleton, std::move(domain), context);
  return static_cast<int>(groups.size()) - 1;
}

void Grouping::addMember(int group, Value value, Indices place) {
  groups[group].members.insert({value, std::move(place)});
  facts[value].owner = group;
  facts[value].cost = 0;
  facts[value].terms = 1;
}

/// Makes members of the floating producers of `value` that `group` computes exactly once.
void Grouping::adopt(int group, Value value, const Indices &place) {
  Operation *op = value.getDefiningOp();
  if (splatOf(value))
    return;
  if (groups[group].skeleton == Skeleton::Reduce) {
    if (!groups[group].swept.insert({value, place}).second)
      return;
    facts[value].sweptBy = group;
  }
  auto view = dyn_cast_or_null<ViewOp>(op);
  // Another group's member may be recomputed here, but stays that group's to store.
  if (isBuffer(value) || isConcatenatedInPlace(slots, value) ||
      (ownerOf(value) != kNone && !view) || (view && !invertRelayout(view)))
    return;
  if (view)
    return adopt(group, view.getSource(), groups[group].simplifier.apply(view.getMap(), place));
  addMember(group, value, place);
  if (isElementwise(op) || isa<MaterializeOp>(op))
    for (Value operand : op->getOperands())
      adopt(group, operand, place);
}

/// A reshape or transpose of a member is a member, unless storing it would scatter. So is a mask
/// on a contraction's sums, or a crop of them that is worth it.
bool Grouping::joinView(int group, ViewOp view) {
  Group &into = groups[group];
  Value source = view.getSource();
  if (ownerOf(source) != group)
    return false;
  // Through most views, a place outside the source could land inside the result.
  std::optional<AffineMap> inverse =
      into.overhangs(source) ? invertAxisByAxis(view) : invertRelayout(view);
  if (!inverse && into.skeleton == Skeleton::Contract && !into.overhangs(source)) {
    if (view.getGuard())
      inverse = invertMaskedRelayout(view);
    else if (isWorthCropping(view, countOf(into.domain)))
      inverse = invertCrop(view);
  }
  if (!inverse)
    return false;
  Indices from = into.members.lookup(source), to = into.simplifier.apply(*inverse, from);
  if (isTooLongToCompose(to))
    return false;
  // An epilogue can also interleave a few rows, and what it reduces need not be stored.
  bool isReduced = isOnlyReduced(view);
  int64_t slack = into.skeleton == Skeleton::Contract ? mostInterleavedRows(elementOf(view)) : 1;
  for (size_t axis = 0; axis < into.domain.size() && !isReduced; ++axis)
    if (runAlong(into, source, from, axis, 1) == kMinStoreRun &&
        runAlong(into, view, to, axis, slack) < kMinStoreRun / 2)
      return false;
  into.isCropped |= countOf(view) < countOf(source);
  addMember(group, view, to);
  return true;
}

/// The element of `value` that `group` could compute at each point from what it has at hand.
std::optional<Indices> Grouping::findPlace(int group, Value value) {
  Group &into = groups[group];
  if (ownerOf(value) == group)
    return into.members.lookup(value);
  SmallVector<Indices> candidates;
  if (Operation *op = value.getDefiningOp();
      isElementwise(op) || isa_and_nonnull<MaterializeOp>(op))
    for (Value operand : op->getOperands())
      if (ownerOf(operand) == group)
        candidates.push_back(into.members.lookup(operand));
  for (auto &[swept, place] : into.swept)
    if (shapeOf(swept) == shapeOf(value) && !llvm::is_contained(candidates, place))
      candidates.push_back(place);
  for (const Indices &place : candidates)
    if (readsOnlyAtHand(group, value, place))
      return place;
  return std::nullopt;
}

/// Whether `value[indices]` needs no element of `group` but those of the current point.
bool Grouping::readsOnlyAtHand(int group, Value value, const Indices &indices) {
  if (ownerOf(value) == group && groups[group].members.lookup(value) == indices)
    return true;
  if (facts.lookup(value).after < group)
    return true;
  Operation *op = value.getDefiningOp();
  if (auto view = dyn_cast<ViewOp>(op))
    return readsOnlyAtHand(group, view.getSource(),
                           groups[group].simplifier.apply(view.getMap(), indices));
  return ownerOf(value) != group && (isElementwise(op) || isa<MaterializeOp>(op)) &&
         llvm::all_of(op->getOperands(),
                      [&](Value operand) { return readsOnlyAtHand(group, operand, indices); });
}

} // namespace rx
