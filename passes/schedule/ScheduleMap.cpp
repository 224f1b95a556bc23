#include "Schedule.h"
#include "ScheduleStencil.h"
#include "StreamModel.h"
#include "rx/Analysis/Accesses.h"
#include "rx/Analysis/Relayout.h"
#include "rx/IR/Overlay.h"
#include "rx/IR/Ranged.h"

namespace rx {

using llvm::divideCeilSigned;

int64_t vectorWidth(KernelOp kernel, int64_t count) {
  auto isNarrow = [](Value buffer) {
    return bytesOf(elementOf(buffer)) <= 2 && !elementOf(buffer).isInteger(1);
  };
  // Four narrow elements would be too short a load, or a store.
  bool streamsNarrow = llvm::any_of(kernel.getInputs(), [&](Value input) {
    return isNarrow(input) && 4 * countOf(input) >= countOf(kernel.getDomain());
  });
  return std::gcd(count, streamsNarrow || llvm::any_of(kernel.getResults(), isNarrow) ? 8 : 4);
}

/// What computing the first result at `element` of the domain reads.
static SmallVector<Access> accessesAt(KernelOp kernel, ArrayAttr places, AffineExpr element,
                                      IndexSimplifier &simplifier) {
  AffineMap place = cast<AffineMapAttr>(places[0]).getValue();
  return collectAccesses(kernel.getBody()->getTerminator()->getOperand(0),
                         simplifier.apply(place, element), simplifier);
}

/// Whether the `width` lanes of a vector need divisions of their own to read the largest input.
static bool dividesByLane(KernelOp kernel, AffineExpr element, int64_t width) {
  IndexSimplifier simplifier(kernel.getContext(), {kernel.getDomain()[0] / width, width});
  Indices at = TensorBuilder(kernel).dims(2);
  SmallVector<Access> reads = accessesAt(kernel, kernel.getPlaces(),
                                         element.replaceDims(at[0] * width + at[1]), simplifier);
  const Access *largest =
      std::ranges::max_element(reads, {}, [](const Access &read) { return bytesOf(read.buffer); });
  return !reads.empty() && llvm::any_of(LinearForm::of(largest->offset).terms, [&](auto term) {
    return term.atom.isFunctionOfDim(0) && term.atom.isFunctionOfDim(1);
  });
}

/// Where rows are ragged, places that lay a vector's lanes along an outer axis, so that they share
/// their index arithmetic. Neighbouring threads then store neighbouring elements. Else null.
static ArrayAttr spreadLanes(KernelOp kernel, int64_t width) {
  MLIRContext *context = kernel.getContext();
  AffineExpr point = getAffineDimExpr(0, context), vector = point.floorDiv(width);
  if (width == 1 || !dividesByLane(kernel, point, width))
    return {};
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
      return Builder(context).getAffineMapArrayAttr(places);
    }
    run *= extent;
  }
  return {};
}

/// How many times a map goes through its largest input that is repeated whole, if that is too large
/// to stay in the cache meanwhile.
static int64_t lapsOf(KernelOp kernel, ArrayAttr places) {
  constexpr int64_t kCachedBytes = 4 << 20;
  IndexSimplifier simplifier(kernel.getContext(), kernel.getDomain());
  int64_t count = kernel.getDomain()[0], lap = 0;
  AffineExpr point = getAffineDimExpr(0, kernel.getContext());
  for (auto [buffer, offset] : accessesAt(kernel, places, point, simplifier))
    if (bytesOf(buffer) > kCachedBytes && countOf(buffer) < count &&
        offset == point % countOf(buffer))
      lap = std::max(lap, countOf(buffer));
  return lap > 0 ? count / lap : 1;
}

Schedule flatSchedule(KernelOp kernel, const Target &target, const FlatMap &map, int64_t loads) {
  int64_t blocks = divideCeilSigned(kernel.getDomain()[0], map.width * map.unroll * map.threads);
  return withModel({{{"width", map.width},
                     {"unroll", map.unroll},
                     {"laps", blocks % map.laps == 0 ? map.laps : 1}},
                    map.threads,
                    blocks},
                   kernel, target,
                   {.visits = map.unroll * loads,
                    .inFlight = map.unroll * std::min<int64_t>(loads, 16),
                    .registers = map.unroll * map.width});
}

namespace {

/// A map whose threads take vectors in the order of the domain.
class FlatScheduler {
public:
  FlatScheduler(KernelOp kernel, const Target &target) : kernel(kernel), target(target) {}

  /// Where each element is a reduction, threads matter more than wide stores.
  int64_t preferredWidth() const { return reduces && !isLarge ? 1 : widest; }
  std::optional<Schedule> run(Choices &choices, int64_t loads);

private:
  ArrayAttr spreadPlaces(int64_t width) {
    auto [entry, isNew] = spreads.try_emplace(width);
    return isNew ? entry->second = spreadLanes(kernel, width) : entry->second;
  }
  int64_t laps(ArrayAttr places) {
    auto [entry, isNew] = lapCounts.try_emplace(places);
    return isNew ? entry->second = lapsOf(kernel, places) : entry->second;
  }

  KernelOp kernel;
  const Target &target;
  int64_t count = kernel.getDomain()[0], widest = vectorWidth(kernel, count);
  bool isLarge = count >= target.processors * kThreads * 64;
  bool reduces = !kernel.getBody()->getOps<ReduceOp>().empty();
  DenseMap<int64_t, ArrayAttr> spreads;
  DenseMap<ArrayAttr, int64_t> lapCounts;
};

std::optional<Schedule> FlatScheduler::run(Choices &choices, int64_t loads) {
  FlatMap map{.threads = pickThreads(choices)};
  map.width =
      choices.pick("width", preferredWidth(), {widest, std::max<int64_t>(widest / 2, 1), 1});
  // Narrow accesses need more of them in flight.
  int64_t unroll = isLarge && !reduces ? std::max<int64_t>(4 / map.width, 1) : 1;
  map.unroll = choices.pick("unroll", unroll,
                            {std::max<int64_t>(unroll / 2, 1), 2 * unroll, reduces ? 1 : 4});
  if (map.unroll > 1 && (map.width * map.unroll > 16 ||
                         (map.unroll > unroll && map.width * map.unroll * map.threads > count)))
    return std::nullopt;

  bool spreadsLanes = choices.pickFlag("spread_lanes", isLarge && spreadPlaces(map.width), true);
  ArrayAttr places = spreadsLanes ? spreadPlaces(map.width) : kernel.getPlaces();
  if (!places)
    return std::nullopt;
  map.laps = choices.pick("laps", kernel->hasAttr(kLiveAttr) ? 1 : laps(places), {1});
  Schedule schedule = flatSchedule(kernel, target, map, loads);
  schedule.walks = {{.span = map.width * map.unroll * map.threads, .granule = map.width}};
  schedule.places = places;
  return schedule;
}

} // namespace

void scheduleMap(KernelOp kernel, const Target &target, Space &space) {
  FlatScheduler flat(kernel, target);
  std::optional<Stencil> stencil = Stencil::of(kernel);
  std::optional<bool> box =
      stencil ? preferredBox(target, *stencil, flat.preferredWidth()) : std::nullopt;
  space.explore(kMostStreamPoints, [&](Choices &choices) {
    if (!stencil || !choices.pickFlag("tiled", box.has_value(), true))
      return flat.run(choices, stencil ? stencil->taps : 1);
    bool hasBox = choices.pickFlag("box", box.value_or(true), true);
    return scheduleTiles(kernel, target, *stencil, hasBox, choices);
  });
}

} // namespace rx
