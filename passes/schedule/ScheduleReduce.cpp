#include "../TargetTraits.h"
#include "Schedule.h"
#include "StreamModel.h"
#include "rx/Analysis/Accesses.h"
#include "rx/Analysis/Relayout.h"
#include "rx/Analysis/Rows.h"
#include "rx/IR/Overlay.h"
#include "rx/IR/Scan.h"
#include "rx/Passes/Spills.h"

namespace rx {
namespace {

using llvm::divideCeilSigned;

/// Registers per thread that may hold a row between sweeps.
constexpr int64_t kKeptRegisters = 64;
/// About how many more it needs to compute with.
constexpr int64_t kWorkingRegisters = 32;

/// The bytes that `accesses` read from neighbouring addresses as `axis` of the domain advances.
/// A short run of another stride may come first, as in a packed operand.
int64_t bytesContiguousAlong(ArrayRef<Access> accesses, ArrayRef<int64_t> domain, size_t axis) {
  int64_t bytes = 0;
  for (const Access &access : accesses) {
    Shape point(domain.size(), 0);
    int64_t first = evaluateAt(access.offset, point);
    for (int64_t step : {1, 8}) {
      point[axis] = step;
      int64_t distance = step < domain[axis] ? evaluateAt(access.offset, point) - first : 0;
      if (distance != 0 && std::abs(distance) <= 2) {
        bytes += bytesOf(access.buffer);
        break;
      }
    }
  }
  return bytes;
}

/// Whether the vectors of neighbouring rows are neighbours in a result, as in a packed operand.
bool storesAcrossRows(KernelOp kernel, int64_t width) {
  return kernel.getDomain()[1] > width && llvm::any_of(kernel.getResults(), [&](OpResult result) {
           AffineExpr offset = offsetOfResult(kernel, result);
           return countOf(storedIn(result)) > kernel.getDomain()[0] &&
                  evaluateAt(offset, {1, 0}) - evaluateAt(offset, {0, 0}) == width;
         });
}

/// Along which axes of the domain neighbouring threads would read neighbouring elements.
struct Contiguity {
  Contiguity(ArrayRef<Access> reads, KernelOp kernel)
      : acrossRows(bytesContiguousAlong(reads, kernel.getDomain(), 0)),
        alongRows(bytesContiguousAlong(reads, kernel.getDomain(), 1)) {}

  bool favoursAcross() const { return acrossRows > alongRows; }

  int64_t acrossRows, alongRows;
};

/// Whether `kernel` goes over its row again once it has a total.
bool sweepsAgain(KernelOp kernel) {
  DenseSet<Value> fromTotals;
  for (Operation &op : kernel.getBody()->without_terminator()) {
    bool readsTotal =
        llvm::any_of(op.getOperands(), [&](Value operand) { return fromTotals.contains(operand); });
    if (readsTotal && countOf(op.getResult(0)) == countOf(kernel.getDomain()))
      return true;
    if (readsTotal || isAnchor(&op))
      fromTotals.insert(op.getResult(0));
  }
  return false;
}

/// How a block's threads divide its rows.
struct RowLanes {
  int64_t width, rows, columns;
  bool isAcross;

  int64_t threads() const { return rows * columns; }
  Parameters parameters() const {
    return {{"width", width},
            {"row_lanes", rows},
            {"column_lanes", columns},
            {"across_rows", isAcross}};
  }
  /// Of fp32 rows of `length` that lie side by side in memory if `areSideBySide`.
  double waste(bool areSideBySide, int64_t length) const {
    int64_t along = length <= 2 * width * columns ? length * rows : width * columns;
    return wasteOfRuns(4 * (!areSideBySide ? along : isAcross ? rows : 1));
  }
  int64_t barriers(const Target &target) const {
    return columns > 1 && (isAcross ? threads() : columns) > target.waveSize ? 2 : 0;
  }
};

/// Lets `choices` change the shape of the block `usual`, whose `rows` are the fewest that it wants.
std::optional<RowLanes> pickBlock(KernelOp kernel, RowLanes usual, int64_t rows, int64_t vectors,
                                  Choices &choices) {
  RowLanes lanes = usual;
  lanes.columns =
      choices.pick("column_lanes", usual.columns,
                   {usual.columns / 4, usual.columns / 2, 2 * usual.columns, 4 * usual.columns});
  if (lanes.columns == 0 || lanes.columns > kMaxThreads ||
      lanes.columns > std::max(usual.columns, powerOfTwoAbove(vectors)))
    return std::nullopt;
  // A smaller block may give each thread more registers.
  int64_t most = std::max(kMaxThreads >> spillsOf(kernel), kThreads);
  int64_t fewest = std::min(usual.rows, kMaxThreads / lanes.columns);
  lanes.columns = std::min(lanes.columns, std::max<int64_t>(most / fewest, 1));
  fewest = std::max(fewest, kThreads / lanes.columns);

  lanes.rows = choices.pick("row_lanes", fewest, {fewest / 4, fewest / 2, 2 * fewest, 4 * fewest});
  bool isPointless =
      lanes.rows != fewest &&
      (lanes.rows > std::max(fewest, powerOfTwoAbove(rows)) || (lanes.isAcross && lanes.rows == 1));
  if (!isBlockSize(lanes.threads()) || lanes.threads() > most || isPointless)
    return std::nullopt;
  return lanes;
}

class ReduceScheduler {
public:
  ReduceScheduler(KernelOp kernel, const Target &target) : kernel(kernel), target(target) {}

  std::optional<Schedule> run(Choices &choices);

private:
  static SmallVector<Access> readsOf(KernelOp kernel);
  bool allowsTeam() const;
  std::optional<Schedule> scheduleTeam(Choices &choices) const;
  RowLanes usualLanes(bool isAcross) const;
  Schedule finish(Schedule schedule, const RowLanes &lanes, int64_t slots, int64_t keep,
                  Stream stream) const;

  KernelOp kernel;
  const Target &target;
  int64_t rows = kernel.getDomain()[0], columns = kernel.getDomain()[1];
  int64_t width = vectorWidth(kernel, columns);
  Contiguity reads{readsOf(kernel), kernel};
  bool storesAcross = storesAcrossRows(kernel, width), revisits = sweepsAgain(kernel);
};

SmallVector<Access> ReduceScheduler::readsOf(KernelOp kernel) {
  IndexSimplifier simplifier(kernel.getContext(), kernel.getDomain());
  SmallVector<Access> reads;
  for (auto reduce : kernel.getBody()->getOps<ReduceOp>())
    if (auto place = reduce->getAttrOfType<AffineMapAttr>(kPlaceAttr))
      reads.append(
          collectAccesses(reduce.getSource(), Indices(place.getValue().getResults()), simplifier));
  return reads;
}

/// Adds the model, for threads that each visit `slots` vectors in a sweep.
Schedule ReduceScheduler::finish(Schedule schedule, const RowLanes &lanes, int64_t slots,
                                 int64_t keep, Stream stream) const {
  bool rereads = revisits && keep == 0;
  stream.visits = rereads ? 2 * slots : slots;
  stream.inFlight = std::max<int64_t>(keep > 0 ? slots : 16 / lanes.width, 4);
  stream.barriers += lanes.barriers(target) * (revisits ? 2 : 1);
  stream.registers += std::min(slots, stream.inFlight) * lanes.width;
  stream.waste = lanes.waste(reads.favoursAcross(), columns) * (rereads ? 1.3 : 1);
  if (storesAcross)
    stream.waste = (stream.waste + wasteOfRuns(lanes.isAcross ? 16 * lanes.rows : 16)) / 2;
  return withModel(std::move(schedule), kernel, target, stream);
}

bool ReduceScheduler::allowsTeam() const {
  bool postsWords =
      llvm::all_of(KernelOp(kernel).getBody()->getOps<ReduceOp>(), [](ReduceOp reduce) {
        return !isAnchor(reduce) || bytesOf(elementOf(reduce)) == 4;
      });
  return columns > kLongestBlockRow && columns <= kLongestTeamRow && postsWords &&
         !reads.favoursAcross() && !storesAcross;
}

std::optional<Schedule> ReduceScheduler::scheduleTeam(Choices &choices) const {
  // Blocks stand still while they exchange, so speed grows with how much of the rows is on chip.
  // Where LDS is about as large as the registers, it takes half.
  bool parks =
      choices.pickFlag("parks", target.ldsBytes > 2 * target.registersPerProcessor, revisits);
  int64_t share = parks ? kLongestTeamShare * 3 / 2 : kLongestTeamShare;
  int64_t toFill = std::min(divideCeilSigned(target.processors, rows), columns / (kThreads * 16));
  int64_t usual = std::min(powerOfTwoAbove(std::max(divideCeilSigned(columns, share), toFill)),
                           parks ? kLargestTeam / 2 : kLargestTeam);
  int64_t team = choices.pick("team", usual, {usual / 2, 2 * usual, 4 * usual, 8 * usual});
  if (team < 2 || team > kLargestTeam)
    return std::nullopt;
  int64_t slots = divideCeilSigned(columns / width, team * kThreads), perThread = slots * width;
  int64_t parked = parks ? slots / 2 * width : 0,
          registers = perThread - parked + kWorkingRegisters;
  int64_t parkedBytes = parked * 4, ldsBytes = (parkedBytes + 8) * kThreads;

  // A team must fit its processors, or it would wait for ever. Asking for more residents than that
  // could spill on AMD.
  int64_t needed = divideCeilSigned(team, target.teamProcessors), residents = needed;
  if (!target.isAmd)
    residents = std::max<int64_t>({target.registersPerProcessor / kThreads / registers, 3, needed});
  if (ldsBytes > ldsBudget(target, needed) ||
      (!choices.areAllPreferred() && (perThread - parked > kKeptRegisters || perThread < 8)))
    return std::nullopt;

  RowLanes lanes{width, 1, kThreads, false};
  int64_t keep = std::max<int64_t>(1, kKeptRegisters / 2 / perThread);
  Schedule schedule{lanes.parameters(), kThreads, rows * team};
  schedule.parameters.append(
      {{"keep", keep}, {"team", team}, {"parked_bytes", parkedBytes}, {"residents", residents}});
  // An exchange takes as long as many barriers.
  return finish(schedule, lanes, slots, keep,
                {.barriers = revisits ? 60 : 30, .registers = -parked, .ldsBytes = ldsBytes});
}

RowLanes ReduceScheduler::usualLanes(bool isAcross) const {
  // Four vectors a thread keep enough loads in flight; spread thinner only to fill the GPU.
  int64_t toFill = powerOfTwoAbove(divideCeilSigned(target.processors * kMaxThreads, rows));
  int64_t lanes = std::min(powerOfTwoAbove(columns / width),
                           std::max(powerOfTwoAbove(divideCeilSigned(columns, 16)), toFill));
  if (!isAcross && columns > kThreads * 32 && columns <= kLongestBlockRow)
    return {width, 1, powerOfTwoAbove(divideCeilSigned(columns, 32)), false};
  if (!isAcross)
    return {width, 1, std::min(lanes, std::clamp(toFill, kThreads, kMaxThreads)), false};
  if (storesAcross && !reads.favoursAcross()) {
    // Whole sectors are stored only if neighbouring rows share a wave.
    int64_t rowLanes =
        std::min<int64_t>(powerOfTwoAbove(rows), rows >= 4 * target.processors ? 4 : 2);
    return {width, rowLanes, std::min(lanes, 2 * kThreads / rowLanes), true};
  }
  // A longer run of rows wastes less at its ends, which need not be aligned. Few blocks with many
  // loads each go through memory in better order than many with few.
  bool isAmple = rows >= target.processors * 256 * 8 && columns > kKeptRegisters && !revisits;
  int64_t rowLanes = std::min<int64_t>(powerOfTwoAbove(rows), isAmple ? 256 : 32);
  return {
      isAmple ? std::gcd(columns, 8) : width, rowLanes,
      std::min({lanes, kMaxThreads / rowLanes, std::max(toFill, powerOfTwoAbove(columns / 32))}),
      true};
}

std::optional<Schedule> ReduceScheduler::run(Choices &choices) {
  // A team is for a row that would otherwise be read twice, or by too few blocks.
  if (allowsTeam() && choices.pickFlag("in_teams", revisits || !fillsGpu(rows, target), true))
    return scheduleTeam(choices);

  bool isInDoubt = rows > 1 && (reads.acrossRows > 0) == (reads.alongRows > 0);
  RowLanes usual =
      usualLanes(choices.pickFlag("across_rows", reads.favoursAcross() || storesAcross, isInDoubt));
  usual.width =
      choices.pick("width", usual.width,
                   {width, std::gcd(columns, 8), usual.isAcross && !storesAcross ? 1 : width});
  int64_t vectors = columns / usual.width;
  std::optional<RowLanes> lanes = pickBlock(kernel, usual, rows, vectors, choices);
  if (!lanes)
    return std::nullopt;

  int64_t slots = divideCeilSigned(vectors, lanes->columns), perThread = slots * lanes->width;
  int64_t room = lanes->threads() == kMaxThreads ? kKeptRegisters / 2 : kKeptRegisters;
  // Keeping a row also unrolls its sweeps whole.
  int64_t keep = room / perThread;
  int64_t other = keep > 0 ? 0 : 2 * room / perThread;
  keep = choices.pick("keep", keep, {slots > 4 && (revisits || keep > 0) ? other : keep});
  Schedule schedule{lanes->parameters(), lanes->threads(), divideCeilSigned(rows, lanes->rows)};
  schedule.parameters.push_back({"keep", keep});
  schedule.walks = {{.span = lanes->rows}};
  return finish(schedule, *lanes, slots, keep, {});
}

} // namespace

void scheduleScan(KernelOp kernel, const Target &target, Space &space) {
  ScanOp scan = *kernel.getBody()->getOps<ScanOp>().begin();
  IndexSimplifier simplifier(kernel.getContext(), kernel.getDomain());
  Contiguity reads(collectAccesses(scan.getSource(), scan.getPlace(), simplifier), kernel);
  int64_t length = scan.getLength(), columns = scan.getExtent();
  int64_t rows = kernel.getDomain()[0] * divideCeilSigned(columns, length);
  int64_t width = vectorWidth(kernel, std::gcd(columns, length)), vectors = length / width;
  int64_t lanesToFill = powerOfTwoAbove(divideCeilSigned(target.processors * kMaxThreads, rows));
  bool isAcross =
      reads.favoursAcross() || countOf(shapeOf(scan).drop_front(scan.getAxis() + 1)) >= 8;

  RowLanes usual{width, isAcross ? std::min<int64_t>(powerOfTwoAbove(rows), 32) : 1, 1, isAcross};
  int64_t wanted = isAcross ? 1 : std::clamp<int64_t>(powerOfTwoAbove(length / 16), 8, kThreads);
  usual.columns =
      std::min({powerOfTwoAbove(vectors), std::max(wanted, lanesToFill), kMaxThreads / usual.rows});
  space.explore(kMostStreamPoints, [&](Choices &choices) -> std::optional<Schedule> {
    std::optional<RowLanes> lanes = pickBlock(kernel, usual, rows, vectors, choices);
    if (!lanes)
      return std::nullopt;
    int64_t slots = divideCeilSigned(vectors, lanes->columns), unroll = std::min(slots, 16 / width);
    unroll = choices.pick(
        "unroll", unroll,
        {std::max<int64_t>(unroll / 2, 1), std::min(slots, width > 1 ? 2 * unroll : unroll)});
    Schedule schedule{lanes->parameters(), lanes->threads(), divideCeilSigned(rows, lanes->rows)};
    schedule.parameters.push_back({"unroll", unroll});
    return withModel(schedule, kernel, target,
                     {.visits = slots,
                      .inFlight = unroll,
                      .barriers = lanes->barriers(target) * divideCeilSigned(slots, unroll),
                      .registers = unroll * (width + 1),
                      .waste = lanes->waste(isAcross, length)});
  });
}

void scheduleReduce(KernelOp kernel, const Target &target, Space &space) {
  ReduceScheduler scheduler(kernel, target);
  space.explore(kMostStreamPoints, [&](Choices &choices) { return scheduler.run(choices); });
}

} // namespace rx
