// A product of dequantised bytes is a product of bytes.
//
//   (x * s) . (w * t)   => (x . w) * (s * t)
//   (a - p) . (b - q)   => a . b - p * sum(b) - q * (sum(a) - p * depth)
//
// Holds when the scales s, t and the zero points p, q do not vary along the sum. The integer sums
// are exact, so a product of floats must be too shallow to overflow them; it then rounds once.
// Matrix units take signed bytes, so unsigned ones are moved by 128, and their zero points with
// them.
// 8-bit floats multiply as gfx942's fp8 where they fit it, and otherwise as fp16, which holds them.

#include "rx/Analysis/Narrow.h"
#include "rx/Analysis/Relayout.h"
#include "rx/Passes/Passes.h"
#include "rx/Passes/Views.h"

namespace rx {
#define GEN_PASS_DEF_FACTORSCALESPASS
#include "rx/Passes/Passes.h.inc"

namespace {

constexpr int64_t kMaxExactDepth = std::numeric_limits<int32_t>::max() / (255 * 255);

/// `source[indices]`, over the labels of a contraction.
struct Parameter {
  Value source;
  Indices indices;

  explicit operator bool() const { return static_cast<bool>(source); }
  Value spread(TensorBuilder &b, ArrayRef<int64_t> shape) const {
    return b.view(source, shape, indices);
  }
};

/// An operand as `view((bytes - zero) * scale)`. All but `bytes` may be absent.
struct Dequantized {
  ViewOp view;
  Shape labels;
  Value bytes;
  /// If the bytes are the codes of a float: the op that decodes them.
  Operation *decoding = nullptr;
  bool isUnsigned = false;
  Parameter scale, zero;
  /// Where the view's guard holds, along each axis of `bytes`.
  SmallVector<Interval> inside;
};

/// The bytes that `value` extends, if it does.
Value bytesIn(Value value, bool isUnsigned) {
  Operation *op = value.getDefiningOp();
  bool extends = isUnsigned ? isa_and_nonnull<arith::UIToFPOp, arith::ExtUIOp>(op)
                            : isa_and_nonnull<arith::SIToFPOp, arith::ExtSIOp>(op);
  return extends && elementOf(op->getOperand(0)).isInteger(8) ? op->getOperand(0) : Value();
}

/// See `kDecodesAttr`.
Value codesBeneath(Value value) {
  while (isElementwise(value.getDefiningOp()) && !elementOf(value).isInteger(8)) {
    OperandRange operands = value.getDefiningOp()->getOperands();
    value = splatOf(operands.back()) ? operands.front() : operands.back();
  }
  return elementOf(value).isInteger(8) ? value : Value();
}

class Matcher {
public:
  explicit Matcher(ContractOp op) : op(op), simplifier(op.getContext(), op.getLabelExtents()) {}

  std::optional<Dequantized> match(Value operand, ArrayRef<int64_t> labels);

private:
  Parameter perResult(Value parameter, Indices indices);
  bool matchZero(Dequantized &found);

  ContractOp op;
  IndexSimplifier simplifier;
};

/// `parameter[indices]`, if that is one element for each result of the contraction.
Parameter Matcher::perResult(Value parameter, Indices indices) {
  if (TypedAttr number = splatOf(parameter))
    return {TensorBuilder(op).splat({}, number), {}};
  for (auto view = parameter.getDefiningOp<ViewOp>(); view && !view.getGuard();
       view = parameter.getDefiningOp<ViewOp>()) {
    indices = simplifier.apply(view.getMap(), indices);
    parameter = view.getSource();
  }
  for (auto [index, extent] : llvm::zip_equal(indices, shapeOf(parameter))) {
    Interval range = simplifier.rangeOf(index);
    if (range.min < 0 || range.max >= extent ||
        llvm::any_of(
            llvm::seq(rankOf(op), std::ssize(op.getLabelExtents())),
            [&](int64_t label) { return index.isFunctionOfDim(label); }))
      return {};
  }
  return {parameter, indices};
}

/// Turns the zero point into a byte of the same kind as the operand's.
bool Matcher::matchZero(Dequantized &found) {
  Value &zero = found.zero.source;
  TypedAttr number = zero ? splatOf(zero) : TypedAttr();
  if (!number)
    return zero && (zero = bytesIn(zero, found.isUnsigned));
  double value = isa<FloatAttr>(number) ? cast<FloatAttr>(number).getValueAsDouble()
                                        : static_cast<double>(cast<IntegerAttr>(number).getInt());
  double least = found.isUnsigned ? 0 : -128;
  if (value != std::clamp(std::trunc(value), least, least + 255))
    return false;
  TensorBuilder b(op);
  zero = b.splat(shapeOf(zero), b.scalar(b.getI8Type(), value));
  return true;
}

std::optional<Dequantized> Matcher::match(Value operand, ArrayRef<int64_t> labels) {
  Dequantized found{operand.getDefiningOp<ViewOp>(), Shape(labels)};
  Indices at = llvm::map_to_vector<6>(
      labels, [&](int64_t label) { return getAffineDimExpr(label, op.getContext()); });
  if (ViewOp view = found.view) {
    if (view.getGuard() && view.getFillAttr() != Builder(op).getZeroAttr(elementOf(view)))
      return std::nullopt;
    at = simplifier.apply(view.getMap(), at);
    operand = view.getSource();
  }
  // A 16-bit model need not round what it multiplies.
  if (isa_and_nonnull<FloatType>(factorTypeOf(operand)))
    if (auto rounding = operand.getDefiningOp()->getOperand(0).getDefiningOp<arith::TruncFOp>())
      operand = rounding.getIn();
  if (auto scaling = operand.getDefiningOp<arith::MulFOp>()) {
    if (!(found.scale = perResult(scaling.getRhs(), at)))
      return std::nullopt;
    operand = scaling.getLhs();
  }
  if (Operation *last = operand.getDefiningOp(); last && last->hasAttr(kDecodesAttr)) {
    found.decoding = last;
    found.bytes = codesBeneath(operand);
    return found.bytes ? std::optional(found) : std::nullopt;
  }
  Operation *shift = operand.getDefiningOp();
  bool isShifted = isa_and_nonnull<arith::SubFOp, arith::SubIOp>(shift);
  if (isShifted) {
    found.zero = perResult(shift->getOperand(1), at);
    operand = shift->getOperand(0);
  }
  found.isUnsigned = static_cast<bool>(bytesIn(operand, /*isUnsigned=*/true));
  found.bytes = bytesIn(operand, found.isUnsigned);
  if (!found.bytes || (isShifted && !matchZero(found)))
    return std::nullopt;
  // Padding becomes the zero point, which must then be one number.
  if (found.view && found.view.getGuard() && (found.zero || found.isUnsigned)) {
    std::optional<SmallVector<Interval>> inside = boxOfGuard(found.view);
    if (!inside || (found.zero && countOf(found.zero.source) != 1))
      return std::nullopt;
    found.inside = *inside;
  }
  return found;
}

/// An operand as `factor - offset`, where `factor` extends signed bytes and `offset` may be null.
struct Signed {
  Signed(TensorBuilder &b, const Dequantized &operand, ArrayRef<int64_t> resultShape);

  /// The sum of `factor` for each result.
  Value sum(TensorBuilder &b, ArrayRef<int64_t> resultShape) const;

  Value factor, offset;
  Shape labels;
};

Signed::Signed(TensorBuilder &b, const Dequantized &operand, ArrayRef<int64_t> resultShape)
    : labels(operand.labels) {
  auto makeSigned = [&](Value x) {
    return operand.isUnsigned ? b.createOrFold<arith::XOrIOp>(x, b.splatLike(x, -128)) : x;
  };
  Parameter zero = operand.zero ? operand.zero : Parameter{b.splat({}, b.getI8IntegerAttr(0))};
  Value moved = makeSigned(zero.source), bytes = operand.bytes;
  if (splatOf(moved) != b.getI8IntegerAttr(0))
    offset = b.view(b.make<arith::ExtSIOp>(typeOf(moved).clone(b.getI32Type()), moved), resultShape,
                    zero.indices);

  ViewOp view = operand.view;
  Indices at(view ? view.getMap().getResults() : ArrayRef<AffineExpr>()), guard;
  if (operand.inside.empty() || !offset) {
    bytes = makeSigned(bytes);
    if (view && view.getGuard())
      guard = Indices(view.getGuard()->getResults());
  } else {
    IndexSimplifier simplifier(b.getContext(), shapeOf(view));
    Shape padded;
    Indices from, exists;
    for (auto [index, inside] : llvm::zip_equal(at, operand.inside)) {
      Interval range = simplifier.rangeOf(index);
      index = index - range.min;
      from.push_back(b.dim(std::ssize(padded)) + range.min);
      padded.push_back(range.max - range.min + 1);
      exists.append({from.back() - inside.min, inside.max - from.back()});
    }
    auto everywhere = [&](Value one, ArrayRef<int64_t> shape) {
      return b.broadcast(b.reshape(one, {}), shape);
    };
    // Zeros go around the bytes while their zero point is out of the way.
    bytes = b.make<arith::XOrIOp>(bytes, everywhere(zero.source, shapeOf(bytes)));
    bytes = b.view(bytes, padded, from, exists);
    bytes = b.make<arith::XOrIOp>(bytes, everywhere(moved, padded));
  }
  factor = widenFactor(b, bytes);
  if (view)
    factor = b.view(factor, shapeOf(view), at, guard);
}

Value Signed::sum(TensorBuilder &b, ArrayRef<int64_t> resultShape) const {
  Shape summed, kept;
  for (auto [axis, label] : llvm::enumerate(labels))
    if (label < std::ssize(resultShape))
      kept.push_back(label);
    else
      summed.push_back(static_cast<int64_t>(axis));
  return b.broadcast(b.reduce(Combiner::Add, factor, summed), resultShape, kept);
}

Value multiplyBytes(TensorBuilder &b, const Dequantized &lhs, const Dequantized &rhs,
                    ArrayRef<int64_t> shape, int64_t depth) {
  Signed x(b, lhs, shape), w(b, rhs, shape);
  // These come first, so that they are ready for the product's epilogue.
  Value first, second;
  if (x.offset)
    first = b.make<arith::MulIOp>(x.offset, w.sum(b, shape));
  if (w.offset) {
    second = x.sum(b, shape);
    if (x.offset)
      second = b.make<arith::SubIOp>(
          second, b.make<arith::MulIOp>(x.offset, b.splatLike(second, static_cast<double>(depth))));
    second = b.make<arith::MulIOp>(w.offset, second);
  }
  Value sums = b.contract(x.factor, x.labels, w.factor, w.labels, std::ssize(shape));
  for (Value excess : {first, second})
    if (excess)
      sums = b.make<arith::SubIOp>(sums, excess);
  return sums;
}

Value multiplyFloats(TensorBuilder &b, const Dequantized &lhs, const Dequantized &rhs,
                     ContractOp op) {
  auto formatOf = [](const Dequantized &operand) {
    return operand.decoding->getAttrOfType<StringAttr>(kDecodesAttr).getValue();
  };
  bool isNative = targetOf(op).multipliesFnuz && formatOf(lhs).starts_with("float8_e4m3") &&
                  formatOf(rhs).starts_with("float8_e4m3");
  double lost = 1;
  auto factorOf = [&](const Dequantized &operand) -> Value {
    Value codes = operand.bytes;
    auto equals = [&](Value x, int code) {
      return b.make<arith::CmpIOp>(arith::CmpIPredicate::eq, x, b.splatLike(x, code));
    };
    // As FNUZ, OCP's codes mean half as much, so 448 fits. Only -0 and NaN need other codes.
    if (isNative && !formatOf(operand).ends_with("fnuz")) {
      lost *= 2;
      Value isNan = equals(b.make<arith::OrIOp>(codes, b.splatLike(codes, -128)), -1);
      Value isMinusZero = equals(codes, -128);
      codes = b.make<arith::SelectOp>(isMinusZero, b.splatLike(codes, 0), codes);
      codes = b.make<arith::SelectOp>(isNan, b.splatLike(codes, -128), codes);
    }
    Value factor =
        widenFactor(b, isNative ? b.make<arith::BitcastOp>(
                                      typeOf(codes).clone(b.getType<Float8E4M3FNUZType>()), codes)
                                : b.convertFloat(operand.decoding->getResult(0), b.getF16Type()));
    if (!operand.view)
      return factor;
    Operation *view = b.clone(*operand.view);
    view->setOperand(0, factor);
    return view->getResult(0);
  };
  Value x = factorOf(lhs), sums = b.contract(x, lhs.labels, factorOf(rhs), rhs.labels, rankOf(op));
  return b.createOrFold<arith::MulFOp>(sums, b.splatLike(sums, lost));
}

void factorScales(ContractOp op) {
  Type element = elementOf(op);
  if (!op.getType().hasStaticShape() || op->hasAttr(kMaskAttr) ||
      !(element.isF32() || element.isInteger(32)))
    return;
  int64_t depth = countOf(ArrayRef(op.getLabelExtents()).drop_front(rankOf(op)));
  Matcher matcher(op);
  std::optional<Dequantized> lhs = matcher.match(op.getLhs(), op.getLhsLabels());
  std::optional<Dequantized> rhs = lhs ? matcher.match(op.getRhs(), op.getRhsLabels()) : lhs;
  if (!lhs || !rhs || !lhs->decoding != !rhs->decoding ||
      (element.isF32() && depth > kMaxExactDepth))
    return;
  TensorBuilder b(op);
  Value result = lhs->decoding ? multiplyFloats(b, *lhs, *rhs, op)
                               : multiplyBytes(b, *lhs, *rhs, shapeOf(op), depth),
        scale;
  if (elementOf(result) != element)
    result = b.make<arith::SIToFPOp>(op.getType(), result);
  for (const Parameter &own : {lhs->scale, rhs->scale})
    if (own)
      scale = scale ? b.make<arith::MulFOp>(scale, own.spread(b, shapeOf(op)))
                    : own.spread(b, shapeOf(op));
  op.replaceAllUsesWith(scale ? b.make<arith::MulFOp>(result, scale) : result);
  op.erase();
}

struct FactorScales : impl::FactorScalesPassBase<FactorScales> {
  void runOnOperation() override {
    getOperation()->walk(factorScales);
    composeViews(getOperation());
  }
};

} // namespace
} // namespace rx
