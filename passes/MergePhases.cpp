// concat(contract(window_i(x), w_i)...) => contract(union of the windows, concat(padded w_i...))
//
// Holds when the windows differ only in where they start and how many taps they have, and are zero
// exactly outside x. A mask names the real taps, because a padded zero times inf would be NaN.
// Pays for the phases of a strided transposed convolution: x is read once, by one larger product
// whose epilogue can interleave the phases.

#include "rx/Analysis/Cost.h"
#include "rx/Analysis/IndexSimplifier.h"
#include "rx/Analysis/WeightOnly.h"
#include "rx/IR/Builder.h"
#include "rx/Passes/Passes.h"

#include "mlir/Transforms/RegionUtils.h"

#include <numeric>

namespace rx {
#define GEN_PASS_DEF_MERGEPHASESPASS
#include "rx/Passes/Passes.h.inc"

namespace {

constexpr int64_t kMaxFlopGrowth = 3;
/// Fewer rows of weights do not fill a tile.
constexpr int64_t kMinRows = 8;

/// Along one axis of the source, a window reads `origin + first + pitch * t` for `t < count`.
struct Taps {
  /// The part that depends on the result's axes.
  AffineExpr origin;
  int64_t first = 0, pitch = 0, count = 1;
  /// The summed label that `t` is, if there are several taps.
  int64_t label = -1;

  int64_t last() const { return first + pitch * (count - 1); }
};

/// A contract of weights with a window of `source`.
struct Phase {
  Value source, weights;
  Shape weightLabels;
  /// The result's axes that each operand has.
  Shape windowAxes, weightAxes;
  SmallVector<Taps> taps;
};

Shape resultAxesAmong(ArrayRef<int64_t> labels, int64_t rank) {
  Shape axes = llvm::filter_to_vector<6>(labels, [&](int64_t label) { return label < rank; });
  llvm::sort(axes);
  return axes;
}

/// The conditions for `indices` to lie in `source` that do not always hold.
Indices boundsOf(Value source, ArrayRef<AffineExpr> indices, IndexSimplifier &simplifier) {
  Indices bounds;
  for (auto [index, extent] : llvm::zip_equal(indices, shapeOf(source)))
    bounds.append({index, extent - 1 - index});
  return simplifier.simplifyGuard(bounds);
}

/// Splits `index`, which is over labels; those from `rank` on are summed.
std::optional<Taps> matchTaps(AffineExpr index, ArrayRef<int64_t> extents, int64_t rank) {
  LinearForm form = LinearForm::of(index), origin;
  Taps taps{.first = form.constant};
  for (auto [atom, factor] : form.terms) {
    auto isUsed = [&](int64_t label) { return atom.isFunctionOfDim(label); };
    if (llvm::none_of(llvm::seq(rank, std::ssize(extents)), isUsed)) {
      origin.terms.push_back({atom, factor});
      continue;
    }
    auto label = dyn_cast<AffineDimExpr>(atom);
    if (!label || factor < 0 || taps.label >= 0)
      return std::nullopt;
    taps.label = label.getPosition();
    taps.pitch = factor;
    taps.count = extents[taps.label];
  }
  taps.origin = origin.toExpr(index.getContext());
  return taps;
}

std::optional<Phase> matchPhase(ContractOp op, const WeightOnly &weightOnly) {
  std::pair<Value, ArrayRef<int64_t>> data(op.getLhs(), op.getLhsLabels()),
      weights(op.getRhs(), op.getRhsLabels());
  if (weightOnly.contains(data.first))
    std::swap(data, weights);
  auto window = data.first.getDefiningOp<ViewOp>();
  if (!window || weightOnly.contains(data.first) || !weightOnly.contains(weights.first) ||
      op->hasAttr(kMaskAttr))
    return std::nullopt;

  Shape extents = op.getLabelExtents();
  IndexSimplifier simplifier(op.getContext(), extents);
  Indices labels;
  for (int64_t label : data.second)
    labels.push_back(getAffineDimExpr(label, op.getContext()));
  Indices indices = simplifier.apply(window.getMap(), labels);
  if (std::optional<AffineMap> guard = window.getGuard()) {
    Indices bounds = boundsOf(window.getSource(), indices, simplifier);
    auto isBound = [&](AffineExpr condition) { return llvm::is_contained(bounds, condition); };
    if (!cast<FloatAttr>(*window.getFill()).getValue().isZero() ||
        !llvm::all_of(simplifier.simplifyGuard(simplifier.apply(*guard, labels)), isBound))
      return std::nullopt;
  }

  int64_t rank = op.getType().getRank();
  Phase phase{window.getSource(), weights.first, Shape(weights.second),
              resultAxesAmong(data.second, rank), resultAxesAmong(weights.second, rank)};
  for (AffineExpr index : indices) {
    std::optional<Taps> taps = matchTaps(index, extents, rank);
    if (!taps)
      return std::nullopt;
    phase.taps.push_back(*taps);
  }
  for (int64_t label : llvm::seq(rank, std::ssize(extents)))
    if (extents[label] != 1 &&
        llvm::count_if(phase.taps, [&](const Taps &taps) { return taps.label == label; }) != 1)
      return std::nullopt;
  return phase;
}

/// Merges one tree of concats.
class Merger {
public:
  Merger(ConcatOp root, const WeightOnly &weightOnly)
      : root(root), weightOnly(weightOnly), builder(root) {}

  void mergeIfWorthwhile() {
    if (!elementOf(root).isF32() || countOf(root) == 0 || !collect(root) || !uniteWindows() ||
        !pays())
      return;
    Indices mask;
    for (auto [axis, taps] : llvm::enumerate(united)) {
      if (taps.count == 1)
        continue;
      AffineExpr first = tapAt(root, axis, /*isLast=*/false), last = tapAt(root, axis, true);
      if (!first || !last)
        return;
      mask.append({builder.dim(taps.label) - first, last - builder.dim(taps.label)});
    }
    Shape windowLabels = withTapLabels(any().windowAxes),
          weightLabels = withTapLabels(any().weightAxes);
    Value window = buildWindow(windowLabels);
    Value merged =
        builder.contract(window, windowLabels, buildWeights(root), weightLabels, rankOf(root));
    mask = IndexSimplifier(root.getContext(), extents).simplifyGuard(mask);
    if (!mask.empty())
      merged.getDefiningOp()->setAttr(kMaskAttr, AffineMapAttr::get(AffineMap::get(
                                                     extents.size(), 0, mask, root.getContext())));
    root.replaceAllUsesWith(merged);
  }

private:
  const Phase &any() const { return phases.front().second; }

  bool collect(Value value) {
    Operation *op = value.getDefiningOp();
    if (op != root && !value.hasOneUse())
      return false;
    if (auto concat = dyn_cast_or_null<ConcatOp>(op)) {
      // With one level to an axis, a part's position in its concat is its position in the result.
      auto axis = static_cast<int64_t>(concat.getAxis());
      if (!openAxes.insert(axis).second ||
          !llvm::all_of(concat.getSources(), [&](Value part) { return collect(part); }))
        return false;
      openAxes.erase(axis);
      // Joining along the filters themselves would pad whole convolutions to each other's size.
      Shape rows = rowAxes();
      return llvm::is_contained(rows, axis) && axis != rows.front();
    }
    auto contract = dyn_cast_or_null<ContractOp>(op);
    std::optional<Phase> phase = contract ? matchPhase(contract, weightOnly) : std::nullopt;
    if (!phase)
      return false;
    phases.insert({value, *phase});
    return phase->source == any().source && phase->windowAxes == any().windowAxes &&
           phase->weightAxes == any().weightAxes;
  }

  /// The result's axes that only the weights have.
  Shape rowAxes() const {
    return llvm::filter_to_vector<6>(any().weightAxes, [&](int64_t axis) {
      return !llvm::is_contained(any().windowAxes, axis);
    });
  }

  /// Finds the least window that holds all others, each as one unbroken run of its taps.
  bool uniteWindows() {
    extents.assign(shapeOf(root));
    for (auto [axis, some] : llvm::enumerate(any().taps)) {
      Taps all{some.origin, some.first};
      int64_t last = some.last();
      for (const Phase &phase : llvm::make_second_range(phases)) {
        const Taps &own = phase.taps[axis];
        all.pitch = std::gcd(all.pitch, std::gcd(own.pitch, own.first - some.first));
        all.first = std::min(all.first, own.first);
        last = std::max(last, own.last());
      }
      for (const Phase &phase : llvm::make_second_range(phases))
        if (const Taps &own = phase.taps[axis];
            own.origin != all.origin || (own.count > 1 && own.pitch != all.pitch))
          return false;
      if (last > all.first) {
        all.count = (last - all.first) / all.pitch + 1;
        all.label = std::ssize(extents);
        extents.push_back(all.count);
      }
      united.push_back(all);
    }
    return true;
  }

  bool pays() const {
    int64_t before = 0;
    for (Value phase : llvm::make_first_range(phases))
      before += flopsOf(phase.getDefiningOp());
    return 2 * countOf(extents) <= kMaxFlopGrowth * before &&
           countOf(extentsOf(rowAxes())) >= kMinRows;
  }

  Shape extentsOf(ArrayRef<int64_t> labels) const {
    return llvm::map_to_vector<6>(labels, [&](int64_t label) { return extents[label]; });
  }

  Shape withTapLabels(Shape axes) const {
    llvm::append_range(axes, llvm::seq(rankOf(root), std::ssize(extents)));
    return axes;
  }

  /// Which of the united taps along `axis` reads at `offset`.
  int64_t tapOf(size_t axis, int64_t offset) const {
    return united[axis].count == 1 ? 0 : (offset - united[axis].first) / united[axis].pitch;
  }

  /// The first or last real tap along `axis`, over the result's axes. Null if that is not affine.
  AffineExpr tapAt(Value value, size_t axis, bool isLast) {
    auto concat = value.getDefiningOp<ConcatOp>();
    if (!concat) {
      const Taps &own = phases[value].taps[axis];
      return builder.getAffineConstantExpr(tapOf(axis, isLast ? own.last() : own.first));
    }
    auto along = static_cast<int64_t>(concat.getAxis());
    int64_t size = shapeOf(value)[along], start = 0;
    AffineExpr result, previous;
    for (Value part : concat.getSources()) {
      AffineExpr tap = tapAt(part, axis, isLast);
      if (!tap)
        return {};
      if (previous) {
        auto jump = dyn_cast<AffineConstantExpr>(
            IndexSimplifier(root.getContext(), extents).simplify(tap - previous));
        if (!jump)
          return {};
        // The quotient turns from 0 to 1 where this part starts.
        result = result + (builder.dim(along) + size - start).floorDiv(size) * jump;
      } else {
        result = tap;
      }
      previous = tap;
      start += shapeOf(part)[along];
    }
    return result;
  }

  /// The dimension that stands for `label` in a view whose axes are `labels`; else 0.
  AffineExpr dimOf(int64_t label, ArrayRef<int64_t> labels) {
    const auto *found = llvm::find(labels, label);
    return found == labels.end() ? builder.getAffineConstantExpr(0)
                                 : builder.dim(found - labels.begin());
  }

  Value buildWindow(ArrayRef<int64_t> labels) {
    Indices resultAxes, indices;
    for (int64_t axis : llvm::seq(rankOf(root)))
      resultAxes.push_back(dimOf(axis, labels));
    for (const Taps &taps : united)
      indices.push_back(taps.origin.replaceDims(resultAxes) +
                        dimOf(taps.label, labels) * taps.pitch + taps.first);
    Shape shape = extentsOf(labels);
    IndexSimplifier simplifier(root.getContext(), shape);
    return builder.view(any().source, shape, indices, boundsOf(any().source, indices, simplifier));
  }

  Value buildWeights(Value value) {
    Shape labels = withTapLabels(any().weightAxes), shape = extentsOf(labels);
    for (auto [extent, axis] : llvm::zip(shape, any().weightAxes))
      extent = shapeOf(value)[axis];
    if (auto concat = value.getDefiningOp<ConcatOp>()) {
      auto parts =
          llvm::map_to_vector(concat.getSources(), [&](Value part) { return buildWeights(part); });
      return builder.make<ConcatOp>(typeOf(value).clone(shape), parts,
                                    llvm::find(labels, concat.getAxisAttr().getInt()) -
                                        labels.begin());
    }
    const Phase &phase = phases[value];
    Indices indices, guard;
    for (int64_t label : phase.weightLabels)
      indices.push_back(dimOf(label, any().weightAxes));
    for (auto [axis, own] : llvm::enumerate(phase.taps)) {
      AffineExpr tap = dimOf(united[axis].label, labels) - tapOf(axis, own.first);
      guard.append({tap, own.count - 1 - tap});
      if (own.label >= 0)
        indices[llvm::find(phase.weightLabels, own.label) - phase.weightLabels.begin()] = tap;
    }
    return builder.view(phase.weights, shape, indices,
                        IndexSimplifier(root.getContext(), shape).simplifyGuard(guard));
  }

  mutable ConcatOp root;
  const WeightOnly &weightOnly;
  TensorBuilder builder;
  llvm::SmallDenseSet<int64_t> openAxes;
  llvm::MapVector<Value, Phase> phases;
  /// By axis of the source.
  SmallVector<Taps> united;
  /// Of the merged contract's labels.
  Shape extents;
};

struct MergePhases : impl::MergePhasesPassBase<MergePhases> {
  void runOnOperation() override {
    for (auto function : getOperation().getOps<func::FuncOp>()) {
      WeightOnly weightOnly(function);
      auto isInner = [](ConcatOp op) {
        return op->hasOneUse() && isa<ConcatOp>(*op->user_begin());
      };
      for (ConcatOp op : llvm::filter_to_vector(function.getOps<ConcatOp>(), std::not_fn(isInner)))
        Merger(op, weightOnly).mergeIfWorthwhile();
      IRRewriter rewriter(&getContext());
      (void)runRegionDCE(rewriter, function.getBody());
    }
  }
};

} // namespace
} // namespace rx
