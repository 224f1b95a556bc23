#include "Schedule.h"
#include "rx/Analysis/Accesses.h"
#include "rx/Analysis/Relayout.h"
#include "rx/IR/Overlay.h"

namespace rx {

using llvm::divideCeilSigned;

int64_t vectorWidth(KernelOp kernel, int64_t count) {
  bool storesHalves =
      llvm::any_of(kernel.getResults(), [](Value result) { return elementOf(result).isF16(); });
  return std::gcd(count, storesHalves ? 8 : 4);
}

/// What computing the first result at `element` of the domain reads.
static SmallVector<Access> accessesAt(KernelOp kernel, AffineExpr element,
                                      IndexSimplifier &simplifier) {
  AffineMap place = cast<AffineMapAttr>(kernel.getPlaces()[0]).getValue();
  return collectAccesses(kernel.getBody()->getTerminator()->getOperand(0),
                         simplifier.apply(place, element), simplifier);
}

/// Whether the `width` lanes of a vector need divisions of their own to read the largest input.
static bool dividesByLane(KernelOp kernel, AffineExpr element, int64_t width) {
  IndexSimplifier simplifier(kernel.getContext(), {kernel.getDomain()[0] / width, width});
  Indices at = TensorBuilder(kernel).dims(2);
  SmallVector<Access> reads =
      accessesAt(kernel, element.replaceDims(at[0] * width + at[1]), simplifier);
  const Access *largest =
      std::ranges::max_element(reads, {}, [](const Access &read) { return bytesOf(read.buffer); });
  return !reads.empty() && llvm::any_of(LinearForm::of(largest->offset).terms, [&](auto term) {
    return term.atom.isFunctionOfDim(0) && term.atom.isFunctionOfDim(1);
  });
}

/// Where rows are ragged, lays a vector's lanes along an outer axis, so that they share their index
/// arithmetic. Neighbouring threads then store neighbouring elements.
static void spreadLanes(KernelOp kernel, int64_t width) {
  MLIRContext *context = kernel.getContext();
  AffineExpr point = getAffineDimExpr(0, context), vector = point.floorDiv(width);
  if (!dividesByLane(kernel, point, width))
    return;
  constexpr int64_t kMinRun = 256;
  int64_t run = 1;
  for (int64_t extent : llvm::reverse(shapeOf(storedIn(kernel->getResult(0))))) {
    AffineExpr element = (vector.floorDiv(run) * width + point % width) * run + vector % run;
    if (run >= kMinRun && extent % width == 0 && !dividesByLane(kernel, element, width)) {
      IndexSimplifier simplifier(context, kernel.getDomain());
      auto places = llvm::map_to_vector(
          kernel.getPlaces().getAsValueRange<AffineMapAttr>(), [&](AffineMap place) {
            return AffineMap::get(1, 0, simplifier.apply(place, element), context);
          });
      return kernel.setPlacesAttr(Builder(context).getAffineMapArrayAttr(places));
    }
    run *= extent;
  }
}

/// How many times a map goes through its largest input that is repeated whole, if that is too large
/// to stay in the cache meanwhile.
static int64_t lapsOf(KernelOp kernel) {
  constexpr int64_t kCachedBytes = 4 << 20;
  IndexSimplifier simplifier(kernel.getContext(), kernel.getDomain());
  int64_t count = kernel.getDomain()[0], lap = 0;
  AffineExpr point = getAffineDimExpr(0, kernel.getContext());
  for (auto [buffer, offset] : accessesAt(kernel, point, simplifier))
    if (bytesOf(buffer) > kCachedBytes && countOf(buffer) < count &&
        offset == point % countOf(buffer))
      lap = std::max(lap, countOf(buffer));
  return lap > 0 ? count / lap : 1;
}

Schedule scheduleMap(KernelOp kernel, const Target &target) {
  // Where each element is a reduction, threads matter more than wide stores.
  int64_t count = kernel.getDomain()[0];
  bool isLarge = count >= target.processors * kThreads * 64;
  bool reduces = !kernel.getBody()->getOps<ReduceOp>().empty();
  int64_t width = reduces && !isLarge ? 1 : vectorWidth(kernel, count);
  if (std::optional<Schedule> tiled = scheduleStencil(kernel, target, width))
    return *tiled;
  if (isLarge && width > 1)
    spreadLanes(kernel, width);
  // Narrow accesses need more of them in flight.
  int64_t unroll = isLarge && !reduces ? std::max<int64_t>(4 / width, 1) : 1;
  int64_t blocks = divideCeilSigned(count, width * unroll * kThreads), laps = lapsOf(kernel);
  return {{{"width", width}, {"unroll", unroll}, {"laps", blocks % laps == 0 ? laps : 1}},
          kThreads,
          blocks};
}

} // namespace rx
