#include "rx/Analysis/Stencil.h"

#include "rx/Analysis/Accesses.h"
#include "rx/Analysis/Relayout.h"
#include "rx/IR/Builder.h"
#include "rx/IR/Overlay.h"

#include <set>

namespace rx {
namespace {

/// A view, and the indices of its source over a map's element and the taps of reductions.
struct Read {
  ViewOp view;
  Indices indices;
  int64_t taps;
};

/// Every view that the kernel's results reach through elementwise work and reductions.
SmallVector<Read> findReads(KernelOp kernel, IndexSimplifier &simplifier) {
  SmallVector<Read> reads;
  SmallVector<std::tuple<Value, Indices, int64_t>> pending;
  for (OpResult result : kernel.getResults())
    pending.push_back({storedIn(result), Indices(placeOfStored(result).getResults()), 1});
  DenseSet<Value> seen;
  while (!pending.empty()) {
    auto [value, at, taps] = pending.pop_back_val();
    Operation *op = value.getDefiningOp();
    if (!op || !seen.insert(value).second)
      continue;
    if (auto view = dyn_cast<ViewOp>(op)) {
      at = simplifier.apply(view.getMap(), at);
      reads.push_back({view, at, taps});
      if (view.getGuard())
        continue;
    } else if (auto reduce = dyn_cast<ReduceOp>(op)) {
      for (int64_t axis : reduce.getAxes())
        at.insert(at.begin() + axis,
                  simplifier.addDimension({0, shapeOf(reduce.getSource())[axis] - 1}));
      taps *= reduce.getReducedCount();
    } else if (!isElementwise(op)) {
      continue;
    }
    for (Value operand : op->getOperands())
      pending.push_back({operand, at, taps});
  }
  return reads;
}

/// The digits into which `indices` cut dimension 0. Empty if they cut it in ways that disagree.
Shape findLoops(ArrayRef<AffineExpr> indices, int64_t count) {
  std::set<int64_t, std::greater<>> strides = {1, count};
  auto divisorOf = [](AffineExpr expr) -> int64_t {
    int64_t divisor = 1;
    while (expr.getKind() == AffineExprKind::Mod || expr.getKind() == AffineExprKind::FloorDiv) {
      auto binary = cast<AffineBinaryOpExpr>(expr);
      divisor *= cast<AffineConstantExpr>(binary.getRHS()).getValue();
      expr = binary.getLHS();
    }
    return expr == getAffineDimExpr(0, expr.getContext()) ? divisor : 1;
  };
  for (AffineExpr index : indices)
    index.walk([&](AffineExpr part) { strides.insert(std::min(count, divisorOf(part))); });
  Shape loops;
  for (auto [outer, inner] : llvm::zip(strides, llvm::drop_begin(strides))) {
    if (outer % inner != 0)
      return {};
    loops.push_back(outer / inner);
  }
  return loops;
}

std::optional<Stencil> matchStencil(KernelOp kernel, Read read, IndexSimplifier simplifier) {
  Indices cuts = read.indices;
  llvm::append_range(cuts, placeOfStored(kernel->getResult(0)).getResults());
  Stencil stencil{findLoops(cuts, kernel.getDomain()[0]), read.view, {}, read.taps};
  std::optional<SmallVector<Interval>> box = boxOfGuard(read.view);
  if (!box || stencil.loops.empty() || stencil.loops.size() > kTileParameters.size())
    return std::nullopt;
  MLIRContext *context = kernel.getContext();
  auto counters = llvm::map_to_vector(
      stencil.loops, [&](int64_t extent) { return simplifier.addDimension({0, extent - 1}); });
  AffineExpr element = linearize(context, counters, stencil.loops);

  for (auto [index, valid] : llvm::zip(read.indices, *box)) {
    AffineExpr nested = simplifier.simplify(index.replace(getAffineDimExpr(0, context), element));
    LinearForm form = LinearForm::of(nested);
    Stencil::Axis axis{.valid = valid};
    for (AffineExpr counter : counters)
      axis.factors.push_back(form.factorOf(counter));
    if (llvm::any_of(axis.factors, [](int64_t factor) { return factor < 0; }) ||
        llvm::any_of(form.terms, [](LinearForm::Term t) { return !isa<AffineDimExpr>(t.atom); }))
      return std::nullopt;
    axis.taps = simplifier.rangeOf(simplifier.simplify(nested - axis.at(counters)));
    stencil.axes.push_back(axis);
  }
  return stencil;
}

/// Whether threads that take neighbouring points would read elements again, or far apart.
bool readsBadly(const Stencil &stencil) {
  constexpr int64_t kWidestVector = 8;
  auto loops = llvm::seq(stencil.loops.size());
  // Lanes a large power of two apart would all meet in one bank of LDS.
  if (int64_t step = stencil.axes.back().factors.back(); step != 0)
    return step % 8 != 0 &&
           countOf(stencil.loops) * stencil.taps > countOf(ViewOp(stencil.view).getSource()) &&
           llvm::any_of(loops, [&](size_t loop) { return stencil.slidesAlong(loop); });
  // Where one vector spans the innermost loop, lanes lie along the next.
  size_t lanes = stencil.loops.size() - 1;
  if (lanes > 0 && kWidestVector % stencil.loops.back() == 0)
    --lanes;
  return stencil.strideOf(lanes) > 1 &&
         llvm::any_of(loops, [&](size_t loop) { return stencil.strideOf(loop) == 1; });
}

} // namespace

AffineExpr Stencil::Axis::at(ArrayRef<AffineExpr> counters) const {
  AffineExpr index = getAffineConstantExpr(0, counters[0].getContext());
  for (auto [counter, factor] : llvm::zip(counters, factors))
    index = index + counter * factor;
  return index;
}

std::optional<Stencil> Stencil::of(KernelOp kernel) {
  IndexSimplifier simplifier(kernel.getContext(), kernel.getDomain());
  std::optional<Stencil> best;
  // A much smaller source stays in the cache however it is read.
  int64_t largest = std::max<int64_t>(kernel.getDomain()[0] / 4, 1);
  for (Read read : findReads(kernel, simplifier)) {
    int64_t count = countOf(read.view.getSource());
    if (count <= largest || kernel.getDomain()[0] == 0)
      continue;
    if (auto stencil = matchStencil(kernel, read, simplifier); stencil && readsBadly(*stencil)) {
      best = stencil;
      largest = count;
    }
  }
  return best;
}

Stencil::Box Stencil::boxOf(ArrayRef<int64_t> tile) const {
  Box box{.width = 4};
  for (const Axis &axis : axes) {
    box.first.push_back(axis.taps.min);
    box.extents.push_back(axis.taps.max - axis.taps.min + 1);
    for (auto [extent, factor] : llvm::zip(tile, axis.factors))
      box.extents.back() += (extent - 1) * factor;
  }
  box.width = std::gcd(box.width, shapeOf(ViewOp(view).getSource()).back());
  for (auto [extent, factor, loop] : llvm::zip(tile, axes.back().factors, loops))
    box.width = std::gcd(box.width, extent < loop ? extent * factor : 0);
  int64_t lead = llvm::mod(box.first.back(), box.width);
  box.first.back() -= lead;
  box.extents.back() = llvm::divideCeilSigned(box.extents.back() + lead, box.width) * box.width;
  return box;
}

int64_t Stencil::strideOf(size_t loop) const {
  int64_t stride = 0;
  for (auto [axis, extent] : llvm::zip(axes, shapeOf(ViewOp(view).getSource())))
    stride = stride * extent + axis.factors[loop];
  return stride;
}

bool Stencil::slidesAlong(size_t loop) const {
  return llvm::any_of(axes, [&](const Axis &axis) {
    return axis.factors[loop] > 0 && axis.factors[loop] <= axis.taps.max - axis.taps.min;
  });
}

} // namespace rx
