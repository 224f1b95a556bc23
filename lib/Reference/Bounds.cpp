#include "Bounds.h"

#include "Source.h"
#include "rx/IR/Relaxed.h"

namespace rx::reference {
namespace {

/// What the device's division and elementary functions may be off by, in units of roundoff.
constexpr double kFunctionRoundoffs = 16;
/// A sum may be off by this many roundoffs of its terms' magnitudes. Terms of one sign add the
/// square root of their count, in roundoffs of the sum.
constexpr double kSumRoundoffs = 8;
/// Below this, GPUs may flush a result to zero.
constexpr double kSmallestNormal = std::numeric_limits<float>::min();

/// Narrow floats compute in fp32.
double roundoffOf(Type element) { return element.isF64() ? 0x1p-53 : 0x1p-24; }

bool isExact(const Bounds &bounds) {
  auto same = [](const auto &a, const auto &b) {
    return a.empty() || std::memcmp(a.data(), b.data(), a.size() * sizeof a[0]) == 0;
  };
  return same(bounds.low.floats, bounds.high.floats) && same(bounds.low.ints, bounds.high.ints);
}

/// The value within `bounds` that is nearest to each element of `goal`.
Tensor nearest(const Bounds &bounds, Tensor goal) {
  withCellType(goal.type, [&]<class T>() {
    for (auto [cell, low, high] :
         llvm::zip(cellsOf<T>(goal), cellsOf<T>(bounds.low), cellsOf<T>(bounds.high)))
      cell = cell >= low ? std::min(cell, high) : low;
  });
  return goal;
}

/// `op` on vectors of any length.
FailureOr<Tensor> apply(Operation *op, ArrayRef<const Tensor *> operands) {
  SmallVector<Source, 3> sources;
  for (const Tensor *operand : operands)
    sources.emplace_back(std::shared_ptr<const Tensor>(std::shared_ptr<void>(), operand));
  // The op's own type is the whole tensor's, so a detached copy carries the vector's.
  OwningOpRef<Operation *> copy = op->clone();
  copy.get()->getResult(0).setType(
      RankedTensorType::get(operands[0]->type.getShape(), elementOf(op->getResult(0))));
  return evaluateElementwise(
      *copy, llvm::map_to_vector(sources, [](const Source &source) { return &source; }),
      /*plainFloat32=*/false);
}

void widen(Bounds &bounds, double relative, double absolute) {
  double *low = bounds.low.floats.data(), *high = bounds.high.floats.data();
  for (size_t i = 0, count = bounds.low.floats.size(); i < count; ++i) {
    low[i] = low[i] * (low[i] < 0 ? 1 + relative : 1 - relative) - absolute;
    high[i] = high[i] * (high[i] > 0 ? 1 + relative : 1 - relative) + absolute;
  }
}

/// A kernel may round a step, fuse it into the next one, or keep a narrow float in fp32.
void allowRounding(Bounds &bounds) {
  Type element = bounds.low.type.getElementType();
  if (element.isF64())
    return widen(bounds, 2 * roundoffOf(element), 0);
  bool isNarrow = !element.isF32();
  double *low = bounds.low.floats.data(), *high = bounds.high.floats.data();
  for (size_t i = 0, count = bounds.low.floats.size(); i < count; ++i) {
    double below = static_cast<float>(low[i]), above = static_cast<float>(high[i]);
    if (isNarrow) {
      below = std::min(below, roundTo(element, below));
      above = std::max(above, roundTo(element, above));
    }
    low[i] = below < low[i] ? below : low[i];
    high[i] = above > high[i] ? above : high[i];
  }
}

std::pair<double, double> multiply(double aLow, double aHigh, double bLow, double bHigh) {
  double first = aLow * bLow;
  if (aLow == aHigh && bLow == bHigh)
    return {first, first};
  double second = aLow * bHigh, third = aHigh * bLow, fourth = aHigh * bHigh;
  return {minimum(minimum(first, second), minimum(third, fourth)),
          maximum(maximum(first, second), maximum(third, fourth))};
}

} // namespace

Bounds zeroBounds(Type element, size_t count) {
  Tensor tensor = zeros(RankedTensorType::get({static_cast<int64_t>(count)}, element));
  return {tensor, tensor};
}

Bounds splatBounds(TypedAttr scalar, size_t count) {
  Tensor tensor{RankedTensorType::get({static_cast<int64_t>(count)}, scalar.getType())};
  withCellType(tensor.type,
               [&]<class T>() { cellsOf<T>(tensor).assign(count, cellOf<T>(scalar)); });
  return {tensor, tensor};
}

void copyElement(Bounds &to, size_t toIndex, const Bounds &from, size_t fromIndex) {
  if (to.low.ints.empty()) {
    to.low.floats[toIndex] = from.low.floats[fromIndex];
    to.high.floats[toIndex] = from.high.floats[fromIndex];
  } else {
    to.low.ints[toIndex] = from.low.ints[fromIndex];
    to.high.ints[toIndex] = from.high.ints[fromIndex];
  }
}

void makeUnknown(Bounds &bounds, size_t index) {
  if (bounds.low.isFloat()) {
    bounds.low.floats[index] = bounds.high.floats[index] = NAN;
    return;
  }
  unsigned bits = bounds.low.type.getElementTypeBitWidth();
  bounds.low.ints[index] = bits == 1 ? 0 : llvm::minIntN(bits);
  bounds.high.ints[index] = bits == 1 ? 1 : llvm::maxIntN(bits);
}

void include(Bounds &bounds, const Tensor &other) {
  withCellType(other.type, [&]<class T>() {
    T *low = cellsOf<T>(bounds.low).data(), *high = cellsOf<T>(bounds.high).data();
    const T *cells = cellsOf<T>(other).data();
    for (size_t i = 0, count = cellsOf<T>(other).size(); i < count; ++i) {
      bool isNan = __builtin_isnan(static_cast<double>(cells[i]));
      low[i] = isNan || cells[i] < low[i] ? cells[i] : low[i];
      high[i] = isNan || cells[i] > high[i] ? cells[i] : high[i];
    }
  });
}

FailureOr<Bounds> boundElementwise(Operation *op, ArrayRef<const Bounds *> operands) {
  unsigned inexact = 0;
  for (auto [index, operand] : llvm::enumerate(operands))
    inexact |= isExact(*operand) ? 0 : 1U << index;

  // Over so short a range an op is monotone in each operand, and its extremes lie at the corners.
  SmallVector<SmallVector<const Tensor *, 3>> points;
  for (unsigned corner = 0; corner <= inexact; ++corner)
    if ((corner & ~inexact) == 0) {
      auto &point = points.emplace_back();
      for (auto [index, operand] : llvm::enumerate(operands))
        point.push_back(corner >> index & 1 ? &operand->high : &operand->low);
    }
  // The exceptions turn where an operand is zero, or where two are equal.
  Tensor first, second;
  if (inexact && isa<math::AbsFOp, math::AbsIOp, math::PowFOp>(op)) {
    first = nearest(*operands[0], zeros(operands[0]->low.type));
    points.push_back(points.front());
    points.back()[0] = &first;
  } else if (inexact && isa<arith::CmpFOp, arith::CmpIOp>(op)) {
    first = nearest(*operands[0], operands[1]->low);
    second = nearest(*operands[1], first);
    points.push_back({&first, &second});
  }

  std::optional<Bounds> result;
  for (ArrayRef<const Tensor *> point : points) {
    FailureOr<Tensor> values = apply(op, point);
    if (failed(values))
      return failure();
    if (result)
      include(*result, *values);
    else
      result = Bounds{*values, *values};
  }
  if (isa<arith::DivFOp>(op))
    for (auto [index, low, high] :
         llvm::enumerate(operands[1]->low.floats, operands[1]->high.floats))
      if (low < 0 && high > 0)
        makeUnknown(*result, index);

  bool isApproximate = isa<arith::DivFOp, math::AtanOp, math::CosOp, math::ErfOp, math::ExpOp,
                           math::ExpM1Op, math::LogOp, math::Log1pOp, math::PowFOp, math::RsqrtOp,
                           math::SinOp, math::SqrtOp, math::TanhOp>(op);
  if (isApproximate) {
    double error = kFunctionRoundoffs * roundoffOf(result->low.type.getElementType());
    bool isBesideOne = isRelaxed(op) && isa<math::ErfOp, math::TanhOp>(op);
    widen(*result, isBesideOne ? 0 : error, isBesideOne ? error : kSmallestNormal);
  }
  if (isApproximate || isa<arith::AddFOp, arith::SubFOp, arith::MulFOp>(op))
    allowRounding(*result);
  return std::move(*result);
}

Accumulator::Accumulator(Combiner kind, Type element)
    : kind(kind), total(splatBounds(identityOf(kind, element), 1)) {}

void Accumulator::addFloat(double termLow, double termHigh) {
  double &low = total.low.floats[0], &high = total.high.floats[0];
  ++count;
  if (kind == Combiner::Add) {
    low += termLow;
    high += termHigh;
    magnitudes += -termLow > termHigh ? -termLow : termHigh;
  } else if (kind == Combiner::Mul) {
    std::tie(low, high) = multiply(low, high, termLow, termHigh);
  } else {
    auto pick = kind == Combiner::Max ? maximum : minimum;
    low = pick(low, termLow);
    high = pick(high, termHigh);
  }
}

void Accumulator::add(const Bounds &terms) {
  const double *lows = terms.low.floats.data(), *highs = terms.high.floats.data();
  for (size_t i = 0, size = terms.low.floats.size(); i < size; ++i)
    addFloat(lows[i], highs[i]);

  unsigned bits = total.low.type.getElementTypeBitWidth();
  auto combine = [&](int64_t a, int64_t b) {
    if (kind == Combiner::Add)
      return wrapTo(bits, static_cast<uint64_t>(a) + b);
    if (kind == Combiner::Mul)
      return wrapTo(bits, static_cast<uint64_t>(a) * b);
    return (asSigned(bits, a) > asSigned(bits, b)) == (kind == Combiner::Max) ? a : b;
  };
  for (auto [termLow, termHigh] : llvm::zip(terms.low.ints, terms.high.ints)) {
    int64_t &low = total.low.ints[0], &high = total.high.ints[0];
    std::tie(low, high) = std::minmax({combine(low, termLow), combine(high, termHigh)});
  }
}

void Accumulator::addProducts(const Bounds &lhs, const Bounds &rhs) {
  const double *aLow = lhs.low.floats.data(), *aHigh = lhs.high.floats.data();
  const double *bLow = rhs.low.floats.data(), *bHigh = rhs.high.floats.data();
  for (size_t i = 0, size = lhs.low.floats.size(); i < size; ++i) {
    auto [low, high] = multiply(aLow[i], aHigh[i], bLow[i], bHigh[i]);
    addFloat(low, high);
  }
  // Integer factors are bytes, so doubles hold their products.
  Bounds products = zeroBounds(total.low.type.getElementType(), lhs.low.ints.size());
  for (size_t i = 0; i < lhs.low.ints.size(); ++i) {
    auto wide = [&](const Tensor &tensor) { return static_cast<double>(tensor.ints[i]); };
    auto [low, high] = multiply(wide(lhs.low), wide(lhs.high), wide(rhs.low), wide(rhs.high));
    products.low.ints[i] = static_cast<int64_t>(low);
    products.high.ints[i] = static_cast<int64_t>(high);
  }
  add(products);
}

Bounds Accumulator::finish() const {
  Bounds result = total;
  if (!result.low.isFloat() || kind == Combiner::Max || kind == Combiner::Min)
    return result;
  double roundoff = roundoffOf(result.low.type.getElementType());
  if (kind == Combiner::Add)
    widen(result, std::sqrt(count) * roundoff, kSumRoundoffs * roundoff * magnitudes);
  else
    widen(result, static_cast<double>(count) * roundoff, kSmallestNormal);
  allowRounding(result);
  return result;
}

} // namespace rx::reference
