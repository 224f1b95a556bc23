#include "Iterate.h"

#include "Draws.h"
#include "Repeat.h"
#include "Rooms.h"
#include "sizes/Arrange.h"

namespace rx::import {
namespace {

/// Unrolling lets the laws and fusion work across trips, but only pays while the program is small.
constexpr int64_t kMostTripsByChoice = 64, kMostOpsByChoice = 4096;

void requireTensors(const TypedValues &rows) {
  for (const TypedValue &row : rows)
    require(bool(row.value), "a scan output must be a tensor");
}

/// Gives up if it has the choice and the loop is long, or ends where data says.
std::optional<TypedValues> unroll(Node &n, const Iteration &loop, bool hasChoice) {
  int64_t limit = n.constants.demand(loop.limit).ints[0], ops = 0;
  // Exporters write a huge limit for a loop that has none.
  if (hasChoice && limit > kMostTripsByChoice && limit < INT32_MAX)
    return std::nullopt;
  Block &block = *n.getInsertionBlock();
  BodyResults last{loop.starts, loop.initial};
  SmallVector<SmallVector<Value>> stacks(loop.stacks);
  for (int64_t trip = 0; trip < limit; ++trip) {
    if (hasChoice && last.proceeds && !n.constants.isKnown(last.proceeds))
      return std::nullopt;
    if (last.proceeds &&
        !concerning("its condition", [&] { return n.constants.demand(last.proceeds).ints[0]; }))
      break;
    if (hasChoice && (trip == kMostTripsByChoice || ops > kMostOpsByChoice))
      return std::nullopt;
    require(trip < kMaxUnrolledTrips && ops <= kMaxUnrolledOps,
            "its trips differ in their shapes, so it must be unrolled, but is past the limit of "
            "{0} trips or {1} primitives",
            kMaxUnrolledTrips, kMaxUnrolledOps);
    Operation *before = &block.back();
    TypedValues rows = loop.scanned;
    for (TypedValue &row : rows)
      row.value = rowOf(n, row.value, trip);
    auto place = n.draws.within(static_cast<double>(trip));
    last = loop.body(Size(trip).scalar(n), last.states, rows);
    requireTensors(last.rows);
    for (auto [parts, row] : llvm::zip_equal(stacks, last.rows))
      parts.push_back(row.value);
    for (Operation &op : opsAfter(block, before))
      op.walk([&](Operation *) { ++ops; });
  }
  if (last.rows.size() != loop.stacks) {
    require(hasChoice, "it makes no trip, so its scan outputs have no shape");
    return std::nullopt;
  }
  for (auto [parts, row] : llvm::zip_equal(stacks, last.rows))
    last.states.push_back({stack(n, parts, 0), row.type});
  return last.states;
}

/// Builds the body once, for states that fit `rooms`. If its next states do not, it widens the
/// rooms and gives nothing.
std::optional<TypedValues> rollOnce(Node &n, const Iteration &loop, Repetition plan,
                                    MutableArrayRef<Room> rooms) {
  plan.initial = packAll(n, rooms, tensorsOf(loop.initial));
  TypedValues stacks;
  bool widened = false;
  Repeated repeated = repeat(n, plan, [&](const Trip &trip) {
    TypedValues rows = loop.scanned;
    for (auto [row, own] : llvm::zip_equal(rows, trip.rows))
      row.value = n.sizes.give(n, own, ArrayRef<Size>(n.sizes.of(row.value)).drop_front());
    auto place = n.draws.within(trip.index);
    BodyResults next =
        loop.body(trip.index, withTensors(loop.initial, unpackAll(n, rooms, trip.states)), rows);
    requireAlike(loop.initial, next.states, "the states before and after a trip");
    requireTensors(stacks = next.rows);
    Room *room = rooms.begin();
    for (auto [output, state] : llvm::enumerate(next.states))
      for (Value x : state.tensors())
        widened |= room++->admitUpToBound(n, n.sizes.of(x), n.outputName(output));
    if (widened)
      return TripResults{{}, trip.states};
    for (const TypedValue &row : next.rows)
      for (Size size : n.sizes.of(row.value))
        require(!size.value || size.value.getParentBlock() != n.getInsertionBlock(),
                "the shape of a scan output depends on the trip");
    return TripResults{next.proceeds, packAll(n, rooms, tensorsOf(next.states)),
                       tensorsOf(next.rows)};
  });
  if (widened)
    return std::nullopt;

  TypedValues results = withTensors(loop.initial, unpackAll(n, rooms, repeated.states));
  for (auto [row, all] : llvm::zip_equal(stacks, repeated.stacks)) {
    Sizes sizes = n.sizes.of(row.value);
    sizes.insert(sizes.begin(), repeated.trips);
    results.push_back({n.sizes.give(n, all, sizes), row.type});
  }
  return results;
}

TypedValues roll(Node &n, const Iteration &loop) {
  constexpr int kMostWidenings = 4;
  Repetition plan{.name = n.outputName(loop.stacks > 0 ? loop.initial.size() : 0),
                  .limit = loop.limit,
                  .starts = loop.starts,
                  .scanned = tensorsOf(loop.scanned)};
  if (n.constants.isKnown(loop.limit))
    plan.limit = Size(n.constants.demand(loop.limit).ints[0]).scalar(n);
  if (loop.stacks > 0) {
    plan.most = n.sizes.boundOf(plan.name).value_or(Repetition::kEndless);
    if (plan.most == Repetition::kEndless &&
        n.sizes.facts.of(plan.limit).max() > TrueSizes::kMostNaturalBound)
      TrueSizes::refuseUnbounded(plan.name);
  }
  SmallVector<Room> rooms = roomsFor(n, tensorsOf(loop.initial));
  for (int round = 0; round <= kMostWidenings; ++round)
    if (std::optional<TypedValues> results = rollOnce(n, loop, plan, rooms))
      return *results;
  refuse("the shapes of its states do not settle");
}

} // namespace

Value rowOf(Node &n, Value x, int64_t index) {
  Sizes sizes = n.sizes.of(x);
  return n.sizes.give(n, n.take(x, 0, Size(index).scalar(n)), ArrayRef(sizes).drop_front());
}

TypedValues decide(Node &n, ArrayRef<Value> deciders, function_ref<TypedValues()> atRunTime,
                   function_ref<TypedValues()> atCompileTime) {
  Block *block = n.getInsertionBlock();
  std::string cause;
  try {
    return atRunTime();
  } catch (const Refusal &refusal) {
    cause = refusal.what();
  }
  n.setInsertionPointToEnd(block);
  // The first cause is the one to mend if there is no other way.
  for (Value decider : deciders)
    require(!decider || n.constants.isFixable(decider), "{0}", cause);
  return atCompileTime();
}

TypedValues iterate(Node &n, const Iteration &loop) {
  if (n.constants.isKnown(loop.limit))
    if (std::optional<TypedValues> results = unroll(n, loop, /*hasChoice=*/true))
      return *results;
  return decide(
      n, {loop.limit, loop.starts}, [&] { return roll(n, loop); },
      [&] { return *unroll(n, loop, /*hasChoice=*/false); });
}

} // namespace rx::import
