#include "Operators.h"

namespace rx::import {
namespace {

template <class Op>
Results unary(Node &n) {
  Value x = n.input(0);
  require(isFloat(x), "only floats are supported; cast the operand");
  return n.make<Op>(x);
}

template <class Op>
Results binary(Node &n) {
  return n.binary<Op>(n.input(0), n.input(1));
}

template <Relation relation>
Results compare(Node &n) {
  return n.compare(relation, n.input(0), n.input(1), n.isUnsigned());
}

template <class Combine>
Value foldInputs(Node &n, Combine combine) {
  SmallVector<Value> inputs = n.inputs();
  Value result = inputs.front();
  for (Value next : llvm::drop_begin(inputs))
    result = combine(result, next);
  return result;
}

Value sumInputs(Node &n) {
  return foldInputs(n, [&](Value a, Value b) { return n.add(a, b); });
}

Results bitwiseNot(Node &n) { return n.binary<arith::XOrIOp>(n.input(0), -1); }

Results bitShift(Node &n) {
  Value x = n.input(0), count = n.input(1);
  double bits = elementOf(x).getIntOrFloatBitWidth();
  Value limited = n.min(count, bits - 1, /*isUnsigned=*/true);
  bool isLeft = n.getChoice("direction", {"LEFT", "RIGHT"}) == "LEFT";
  if (!isLeft && !n.isUnsigned())
    return n.binary<arith::ShRSIOp>(x, limited);
  Value shifted =
      isLeft ? n.binary<arith::ShLIOp>(x, limited) : n.binary<arith::ShRUIOp>(x, limited);
  return n.select(n.equal(count, limited), shifted, 0);
}

Results mod(Node &n) {
  Value x = n.input(0), y = n.input(1);
  // An integer remainder by 0 or -1 may trap. Ours is 0, as it is by 1.
  if (n.isUnsigned())
    return n.binary<arith::RemUIOp>(x, n.max(y, 1, /*isUnsigned=*/true));
  Value rest =
      isFloat(x)
          ? n.binary<arith::RemFOp>(x, y)
          : n.binary<arith::RemSIOp>(x, n.select(n.any(n.equal(y, 0), n.equal(y, -1)), 1, y));
  if (n.getInt("fmod"))
    return rest;
  Value signsDiffer = n.binary<arith::XOrIOp>(n.less(rest, 0), n.less(y, 0));
  Value floored =
      n.select(n.both(signsDiffer, n.convert(rest, n.getI1Type())), n.add(rest, y), rest);
  return isFloat(x) ? n.binary<math::CopySignOp>(floored, y) : floored;
}

/// Exact, by repeated squaring.
Value integerPower(Node &n, Value base, Value exponent) {
  constexpr int kBits = 6;
  auto hasBit = [&](Value x, int bit) { return n.less(0, n.binary<arith::AndIOp>(x, 1 << bit)); };
  // Outside 0..63, only the powers of 0, 1 and -1 are whole numbers that fit; parity decides them.
  Value parity = n.binary<arith::AndIOp>(exponent, 1);
  Value limited = n.min(exponent, n.add(parity, (1 << kBits) - 2), /*isUnsigned=*/true);
  Value result = n.splatLike(base, 1), square = base;
  for (int bit = 0; bit < kBits; ++bit, square = n.mul(square, square))
    result = n.select(hasBit(limited, bit), n.mul(result, square), result);
  return n.select(n.both(n.less(exponent, 0), n.less(1, n.abs(base))), 0, result);
}

Results power(Node &n) {
  Value base = n.input(0), exponent = n.input(1);
  Type element = elementOf(base);
  if (!isFloat(base) && !isFloat(exponent))
    return integerPower(n, base, n.convert(exponent, n.getI64Type(), n.isUnsigned(1)));
  if (TypedAttr uniform = splatOf(exponent))
    for (int times : {1, 2, 3}) {
      if (uniform != n.scalar(uniform.getType(), times))
        continue;
      Value result = base;
      while (--times)
        result = n.mul(result, base);
      return n.broadcast(result, broadcastShapes(shapeOf(base), shapeOf(exponent)));
    }
  Type wide = isFloat(base) ? element : n.getF64Type();
  exponent = n.convert(exponent, wide, n.isUnsigned(1));
  return n.convert(n.binary<math::PowFOp>(n.convert(base, wide), exponent), element);
}

Results sign(Node &n) {
  Value x = n.input(0);
  if (n.isUnsigned())
    return n.min(x, 1, /*isUnsigned=*/true);
  Value rest = n.select(n.less(x, 0), -1, x);
  return n.select(n.less(0, x), 1, rest);
}

Results isInf(Node &n) {
  Value x = n.decode(n.typedInput(0));
  bool negative = n.getInt("detect_negative"), positive = n.getInt("detect_positive");
  // Unlike a constant, this has the sizes of `x`.
  if (!negative && !positive)
    return n.less(x, x);
  return n.equal(negative && positive ? n.abs(x) : x, positive ? INFINITY : -INFINITY);
}

Results clip(Node &n) {
  Value x = n.input(0);
  if (n.find("min"))
    x = n.max(x, n.getFloat("min"));
  if (n.find("max"))
    x = n.min(x, n.getFloat("max"));
  if (n.has(1))
    x = n.max(x, n.scalarInput(1), n.isUnsigned());
  if (n.has(2))
    x = n.min(x, n.scalarInput(2), n.isUnsigned());
  return x;
}

/// exp(|x|) / 2, which is finite a little further than exp(|x|) is.
Value halfExp(Node &n, Value x) {
  Value root = n.exp(n.mul(n.abs(x), 0.5));
  return n.mul(n.mul(root, 0.5), root);
}

Results cosh(Node &n) {
  Value half = halfExp(n, n.input(0));
  return n.add(half, n.div(0.25, half));
}

Results sinh(Node &n) {
  Value x = n.input(0), half = halfExp(n, x);
  Value lost = n.make<math::ExpM1Op>(n.mul(n.abs(x), -2));
  return n.make<math::CopySignOp>(n.mul(half, lost), x);
}

/// `near`, or log(2x) where x is so large that its square hides a 1, or overflows.
Value logOfTwiceIfHuge(Node &n, Value x, Value near) {
  Value far = n.add(n.log(x), llvm::numbers::ln2);
  return n.select(n.less(1 << 28, x), far, near);
}

Results asinh(Node &n) {
  Value x = n.abs(n.input(0)), square = n.mul(x, x);
  Value near = n.make<math::Log1pOp>(n.add(x, n.div(square, n.add(n.sqrt(n.add(square, 1)), 1))));
  return n.make<math::CopySignOp>(logOfTwiceIfHuge(n, x, near), n.input(0));
}

Results acosh(Node &n) {
  Value x = n.input(0), excess = n.sub(x, 1), root = n.sqrt(excess);
  return logOfTwiceIfHuge(n, x,
                          n.make<math::Log1pOp>(n.add(excess, n.mul(root, n.sqrt(n.add(x, 1))))));
}

Results atanh(Node &n) {
  Value x = n.input(0), above = n.make<math::Log1pOp>(x);
  return n.mul(n.sub(above, n.make<math::Log1pOp>(n.neg(x))), 0.5);
}

Results asin(Node &n) {
  Value x = n.input(0), below = n.sub(1, x);
  return n.make<math::AtanOp>(n.div(x, n.sqrt(n.mul(below, n.add(x, 1)))));
}

/// Unlike pi/2 - asin(x), this does not cancel near 1.
Results acos(Node &n) {
  Value x = n.input(0), below = n.sub(1, x);
  return n.mul(n.make<math::AtanOp>(n.sqrt(n.div(below, n.add(x, 1)))), 2);
}

Results tan(Node &n) {
  Value sine = n.make<math::SinOp>(n.input(0));
  return n.div(sine, n.make<math::CosOp>(n.input(0)));
}

Results dropout(Node &n) {
  require(!n.has(2) || !n.knownInt(2) || n.knownFloats(1) == std::vector{0.0},
          "training mode is not supported; export the model for inference");
  Value x = n.input(0);
  return {x, n.splat(shapeOf(x), n.scalar(n.version() < 10 ? elementOf(x) : n.getI1Type(), 1))};
}

constexpr Operator kOperators[] = {
    {"Abs", 6, [](Node &n) -> Results { return n.isUnsigned() ? n.input(0) : n.abs(n.input(0)); }},
    {"Acos", 7, acos},
    {"Acosh", 9, acosh},
    {"Add", 7, [](Node &n) -> Results { return n.add(n.input(0), n.input(1)); }},
    {"And", 7, binary<arith::AndIOp>},
    {"Asin", 7, asin},
    {"Asinh", 9, asinh},
    {"Atan", 7, unary<math::AtanOp>},
    {"Atanh", 9, atanh},
    {"BitShift", 11, bitShift},
    {"BitwiseAnd", 18, binary<arith::AndIOp>},
    {"BitwiseNot", 18, bitwiseNot},
    {"BitwiseOr", 18, binary<arith::OrIOp>},
    {"BitwiseXor", 18, binary<arith::XOrIOp>},
    {"Ceil", 6, unary<math::CeilOp>},
    {"Clip", 6, clip},
    {"Cos", 7, unary<math::CosOp>},
    {"Cosh", 9, cosh},
    {"Div", 7, [](Node &n) -> Results { return n.div(n.input(0), n.input(1), n.isUnsigned()); }},
    {"Dropout", 7, dropout},
    {"Equal", 7, compare<Relation::Equal>},
    {"Erf", 9, unary<math::ErfOp>},
    {"Exp", 6, unary<math::ExpOp>},
    {"Floor", 6, unary<math::FloorOp>},
    {"Greater", 7, compare<Relation::Greater>},
    {"GreaterOrEqual", 12, compare<Relation::GreaterOrEqual>},
    {"Identity", 1, [](Node &n) -> Results { return n.input(0); }},
    {"IsInf", 10, isInf},
    {"IsNaN", 9, [](Node &n) -> Results { return n.isNan(n.decode(n.typedInput(0))); }},
    {"Less", 7, compare<Relation::Less>},
    {"LessOrEqual", 12, compare<Relation::LessOrEqual>},
    {"Log", 6, unary<math::LogOp>},
    {"Max", 6,
     [](Node &n) -> Results {
       return foldInputs(n, [&](Value a, Value b) { return n.max(a, b, n.isUnsigned()); });
     }},
    {"Mean", 6,
     [](Node &n) -> Results {
       return n.div(sumInputs(n), static_cast<double>(n.inputs().size()));
     }},
    {"Min", 6,
     [](Node &n) -> Results {
       return foldInputs(n, [&](Value a, Value b) { return n.min(a, b, n.isUnsigned()); });
     }},
    {"Mod", 10, mod},
    {"Mul", 7, [](Node &n) -> Results { return n.mul(n.input(0), n.input(1)); }},
    {"Neg", 6, [](Node &n) -> Results { return n.neg(n.input(0)); }},
    {"Not", 1, bitwiseNot},
    {"Or", 7, binary<arith::OrIOp>},
    {"Pow", 7, power},
    {"Reciprocal", 6, [](Node &n) -> Results { return n.div(1, n.input(0)); }},
    {"Round", 11, unary<math::RoundEvenOp>},
    {"Sign", 9, sign},
    {"Sin", 7, unary<math::SinOp>},
    {"Sinh", 9, sinh},
    {"Sqrt", 6, unary<math::SqrtOp>},
    {"Sub", 7, [](Node &n) -> Results { return n.sub(n.input(0), n.input(1)); }},
    {"Sum", 6, [](Node &n) -> Results { return sumInputs(n); }},
    {"Tan", 7, tan},
    {"Tanh", 6, unary<math::TanhOp>},
    {"Where", 9, [](Node &n) -> Results { return n.select(n.input(0), n.input(1), n.input(2)); }},
    {"Xor", 7, binary<arith::XOrIOp>},
};

} // namespace

ArrayRef<Operator> elementwiseOperators() { return kOperators; }

} // namespace rx::import
