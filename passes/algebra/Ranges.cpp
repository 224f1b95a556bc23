#include "Ranges.h"

#include <cmath>

namespace rx::algebra {

static constexpr Range kEmpty{kInfinity, -kInfinity, kInfinity, false};
/// Covers the error of a device's exp, tanh, erf and sqrt.
static constexpr double kSlack = 1e-3;

static Range exactly(double value) {
  if (std::isnan(value))
    return {kInfinity, -kInfinity, kInfinity, true};
  return {value, value, std::abs(value), false};
}

static Range join(Range a, Range b) {
  return {std::min(a.min, b.min), std::max(a.max, b.max), std::min(a.smallest, b.smallest),
          a.mayBeNan || b.mayBeNan};
}

static Range negate(Range a) { return {-a.max, -a.min, a.smallest, a.mayBeNan}; }

/// The range of a function that is monotone in each operand.
template <class Function>
static Range corners(Range a, Range b, Function function) {
  Range result = kEmpty;
  for (double x : {a.min, a.max})
    for (double y : {b.min, b.max}) {
      // Beside 0 * inf, inf - inf or inf / inf lie values that the other corners bound, or zero.
      double value = function(x, y);
      result = join(result, std::isnan(value) ? Range{0, 0, 0, true} : exactly(value));
    }
  result.smallest = 0;
  result.mayBeNan |= a.mayBeNan || b.mayBeNan;
  return result;
}

static Range multiply(Range a, Range b) {
  Range result = corners(a, b, std::multiplies<>());
  result.smallest = a.smallest > 0 && b.smallest > 0 ? a.smallest * b.smallest : 0;
  result.mayBeNan |= (a.smallest == 0 && !b.isFinite()) || (b.smallest == 0 && !a.isFinite());
  return result;
}

static Range invert(Range a) {
  if (a.min > 0 || a.max < 0)
    return {1 / a.max, 1 / a.min, 1 / a.largest(), a.mayBeNan};
  return {-1 / a.smallest, 1 / a.smallest, 1 / a.largest(), a.mayBeNan};
}

static Range loosen(Range a) {
  return {a.min * (a.min > 0 ? 1 - kSlack : 1 + kSlack),
          a.max * (a.max > 0 ? 1 + kSlack : 1 - kSlack), a.smallest * (1 - kSlack), a.mayBeNan};
}

/// The range of a rising function that is NaN below `start` and stays within `limit` of zero.
static Range rising(Range a, double (*function)(double), double start, double limit = kInfinity) {
  Range result = loosen({function(std::max(a.min, start)), function(std::max(a.max, start)), 0,
                         a.mayBeNan || a.min < start});
  result.min = std::max(result.min, -limit);
  result.max = std::min(result.max, limit);
  return result;
}

static Range roundOutward(Range range, FloatType type) {
  if (!(range.min <= range.max))
    return {};
  auto round = [&](double value, llvm::RoundingMode mode) {
    APFloat rounded(value);
    bool isInexact = false;
    rounded.convert(type.getFloatSemantics(), mode, &isInexact);
    return rounded.isNaN() ? std::copysign(kInfinity, value) : rounded.convertToDouble();
  };
  range.smallest = round(std::max({range.smallest, range.min, -range.max}), APFloat::rmTowardZero);
  range.min = round(range.min, APFloat::rmTowardNegative);
  range.max = round(range.max, APFloat::rmTowardPositive);
  return range;
}

static Range scan(ArrayRef<char> bytes, FloatType type) {
  Range range = kEmpty;
  size_t size = bytesOf(type);
  for (size_t offset = 0; offset + size <= bytes.size(); offset += size) {
    uint64_t bits = 0;
    std::memcpy(&bits, bytes.data() + offset, size);
    APFloat value(type.getFloatSemantics(), APInt(type.getWidth(), bits));
    range = join(range, exactly(value.convertToDouble()));
  }
  return range;
}

static bool isFloat(Value value) { return isa<FloatType>(elementOf(value)); }

Range Ranges::derive(Operation *op) {
  auto operand = [&](unsigned index) { return known.lookup(op->getOperand(index)); };
  auto type = cast<FloatType>(elementOf(op->getResult(0)));
  return TypeSwitch<Operation *, Range>(op)
      .Case([&](WeightOp weight) {
        auto bytes = weightsOf(op->getContext()).find(weight.getKey());
        return bytes && !weight.getReplaceable() ? scan(*bytes, type) : Range();
      })
      .Case([&](arith::ConstantOp constant) {
        auto dense = dyn_cast<DenseElementsAttr>(constant.getValue());
        return dense ? scan(dense.getRawData(), type) : Range();
      })
      .Case([&](ViewOp view) {
        auto fill = dyn_cast_or_null<FloatAttr>(view.getFillAttr());
        return fill ? join(operand(0), exactly(fill.getValueAsDouble())) : operand(0);
      })
      .Case<ConcatOp, arith::SelectOp>([&](auto) {
        Range range = kEmpty;
        for (Value source : llvm::make_filter_range(op->getOperands(), isFloat))
          range = join(range, known.lookup(source));
        return range;
      })
      .Case([&](ReduceOp reduce) {
        Range source = operand(0);
        if (reduce.getKind() == Combiner::Mul || countOf(reduce.getSource()) == 0)
          return Range();
        if (reduce.getKind() != Combiner::Add)
          return source;
        // Rounding grows with the count, so only the sign of a sum is certain.
        return Range{source.min >= 0 ? source.min : -kInfinity,
                     source.max <= 0 ? source.max : kInfinity};
      })
      .Case<arith::ExtFOp, arith::TruncFOp>([&](auto) { return operand(0); })
      .Case([&](arith::NegFOp) { return negate(operand(0)); })
      .Case([&](arith::AddFOp) { return corners(operand(0), operand(1), std::plus<>()); })
      .Case([&](arith::SubFOp) { return corners(operand(0), operand(1), std::minus<>()); })
      .Case([&](arith::MulFOp product) {
        Range range = multiply(operand(0), operand(1));
        if (product.getLhs() == product.getRhs())
          range.min = std::max(range.min, 0.0);
        return range;
      })
      .Case([&](arith::DivFOp) { return multiply(operand(0), invert(operand(1))); })
      .Case([&](arith::MaximumFOp) {
        return corners(operand(0), operand(1), [](double a, double b) { return std::max(a, b); });
      })
      .Case([&](arith::MinimumFOp) {
        return corners(operand(0), operand(1), [](double a, double b) { return std::min(a, b); });
      })
      .Case([&](math::AbsFOp) {
        Range source = operand(0);
        return Range{source.smallest, source.largest(), source.smallest, source.mayBeNan};
      })
      .Case([&](math::ExpOp) { return rising(operand(0), std::exp, -kInfinity); })
      .Case([&](math::TanhOp) { return rising(operand(0), std::tanh, -kInfinity, 1); })
      .Case([&](math::ErfOp) { return rising(operand(0), std::erf, -kInfinity, 1); })
      .Case([&](math::SqrtOp) { return rising(operand(0), std::sqrt, 0); })
      .Case([&](math::RsqrtOp) { return invert(rising(operand(0), std::sqrt, 0)); })
      .Default(Range());
}

Range Ranges::of(Value value) {
  // A graph can be deeper than the call stack.
  SmallVector<Value> pending{value};
  while (!pending.empty()) {
    Value next = pending.back();
    Operation *op = next.getDefiningOp();
    if (!op || !isFloat(next) || isa<ContractOp, GatherOp>(op) || known.contains(next)) {
      known.try_emplace(pending.pop_back_val());
      continue;
    }
    size_t depth = pending.size();
    llvm::copy_if(op->getOperands(), std::back_inserter(pending),
                  [&](Value operand) { return !known.contains(operand); });
    if (pending.size() == depth) {
      Range range = roundOutward(derive(op), cast<FloatType>(elementOf(next)));
      known[next] = range;
    }
  }
  return known.lookup(value);
}

} // namespace rx::algebra
