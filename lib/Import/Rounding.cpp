#include "Rounding.h"

#include "rx/Analysis/Narrow.h"

namespace rx::import {
namespace {

constexpr StringLiteral kNarrowAttr = "rx.narrow";
/// Rounding is for speed, which tensors this small do not gain.
constexpr int64_t kTiny = 1024;
/// A scale within these bounds can move without changing what overflows, save at the very ends.
constexpr double kMaxScale = 0x1p20;

Type narrowTypeOf(Value value) {
  Operation *op = value.getDefiningOp();
  auto note = op ? op->getAttrOfType<TypeAttr>(kNarrowAttr) : nullptr;
  return note ? note.getValue() : Type();
}

bool isRounded(Value value, Type type) {
  auto wide = value.getDefiningOp<arith::ExtFOp>();
  return wide && elementOf(wide.getIn()) == type;
}

Value sameView(TensorBuilder &builder, ViewOp view, Value source) {
  Operation *copy = builder.clone(*view);
  copy->setOperand(0, source);
  return copy->getResult(0);
}

/// The tensor of the model that `x` is an arrangement of. Without one, `x` itself.
Value originOf(Value x, Type type) {
  Value origin = x;
  for (auto view = x.getDefiningOp<ViewOp>(); view && !view.getGuard();
       view = view.getSource().getDefiningOp<ViewOp>())
    if (narrowTypeOf(view.getSource()) == type || isRounded(view.getSource(), type))
      origin = view.getSource();
  return origin;
}

/// Returns whether `x` is now a view of a rounded tensor.
bool roundOrigin(Value x, Type type) {
  Value origin = originOf(x, type);
  if (countOf(origin) <= kTiny)
    return false;
  if (isRounded(origin, type))
    return true;
  // The parts of a concatenation are stored apart, and may be a cache.
  if (narrowTypeOf(origin) != type || isa<ConcatOp, arith::ConstantOp>(origin.getDefiningOp()))
    return false;
  TensorBuilder builder(origin.getLoc(), type.getContext());
  builder.setInsertionPointAfterValue(origin);
  Value narrow = builder.convertFloat(origin, type);
  origin.replaceAllUsesExcept(builder.convertFloat(narrow, elementOf(origin)),
                              narrow.getDefiningOp());
  return true;
}

/// The same view of that tensor as a factor. Its other readers may multiply in fp32.
Value asViewOfFactor(TensorBuilder &builder, Value x) {
  SmallVector<ViewOp> views;
  for (; auto view = x.getDefiningOp<ViewOp>(); x = view.getSource())
    views.push_back(view);
  x = widenFactor(builder, x.getDefiningOp<arith::ExtFOp>().getIn());
  for (ViewOp view : llvm::reverse(views))
    x = sameView(builder, view, x);
  return x;
}

/// `x` but for the constants that the model has multiplied it by, which join `scale`.
Value withoutScale(TensorBuilder &builder, Value x, Type type, double &scale, int steps = 8) {
  if (auto view = x.getDefiningOp<ViewOp>(); view && !view.getGuard() && steps > 0) {
    Value source = withoutScale(builder, view.getSource(), type, scale, steps - 1);
    return source == view.getSource() ? x : sameView(builder, view, source);
  }
  auto product = x.getDefiningOp<arith::MulFOp>();
  if (!product || steps == 0 || narrowTypeOf(product.getLhs()) != type)
    return x;
  auto spread = product.getRhs().getDefiningOp<ViewOp>();
  auto constant = dyn_cast_or_null<FloatAttr>(
      splatOf(spread && !spread.getGuard() ? spread.getSource() : product.getRhs()));
  double joined = constant ? scale * constant.getValueAsDouble() : 0;
  if (!(joined >= 1 / kMaxScale && joined <= kMaxScale))
    return x;
  scale = joined;
  return withoutScale(builder, product.getLhs(), type, scale, steps - 1);
}

/// round(a * c) . b => (round(a) . b) * c
/// Exporters scale queries and keys, which would otherwise have to be rounded twice.
void scaleSums(ContractOp op) {
  double scale = 1;
  for (Value operand : op->getOperands()) {
    Value narrow = operand.getDefiningOp<arith::ExtFOp>() ? factorBeneath(operand) : Value();
    auto rounding = narrow ? narrow.getDefiningOp<arith::TruncFOp>() : nullptr;
    if (!rounding || !operand.hasOneUse() || !narrow.hasOneUse())
      continue;
    TensorBuilder builder(rounding);
    rounding->setOperand(0, withoutScale(builder, rounding.getIn(), elementOf(narrow), scale));
  }
  if (scale == 1)
    return;
  TensorBuilder builder(op);
  builder.setInsertionPointAfter(op);
  Value scaled = builder.make<arith::MulFOp>(op, builder.splatLike(op, scale));
  if (Attribute note = op->removeAttr(kNarrowAttr))
    scaled.getDefiningOp()->setAttr(kNarrowAttr, note);
  op.getResult().replaceAllUsesExcept(scaled, scaled.getDefiningOp());
}

/// Whether a mean of `value` is taken from it.
bool isCentered(Value value) {
  return llvm::any_of(value.getUsers(), llvm::IsaPred<arith::SubFOp>) &&
         llvm::any_of(value.getUsers(), [](Operation *user) {
           auto reduce = dyn_cast<ReduceOp>(user);
           return reduce && reduce.getKind() == Combiner::Add;
         });
}

} // namespace

void markIfNarrow(const TypedValue &output) {
  Operation *op = output.value ? output.value.getDefiningOp() : nullptr;
  if (op &&
      (output.type == onnx::TensorProto::FLOAT16 || output.type == onnx::TensorProto::BFLOAT16))
    op->setAttr(kNarrowAttr, TypeAttr::get(storedTypeOf(op->getContext(), output.type)));
}

void roundWhereMade(func::FuncOp function) {
  function.walk(scaleSums);
  SmallVector<arith::TruncFOp> roundings;
  SmallVector<Value> normalized;
  function.walk([&](Operation *op) {
    if (auto rounding = dyn_cast<arith::TruncFOp>(op);
        rounding && bytesOf(elementOf(rounding)) == 2)
      roundings.push_back(rounding);
    else if (op->hasAttr(kNarrowAttr) && isCentered(op->getResult(0)))
      normalized.push_back(op->getResult(0));
  });
  for (Value x : normalized)
    roundOrigin(x, narrowTypeOf(x));
  for (arith::TruncFOp rounding : roundings) {
    Type type = elementOf(rounding);
    if (!roundOrigin(rounding.getIn(), type))
      continue;
    TensorBuilder builder(rounding);
    Value x = rounding.getIn();
    for (Operation *user : rounding->getUsers())
      if (isa<arith::ExtFOp>(user) && user->getResult(0).getType() == x.getType())
        user->getResult(0).replaceAllUsesWith(
            user->hasAttr(kFactorAttr) ? asViewOfFactor(builder, x) : x);
  }
  function.walk([](Operation *op) { op->removeAttr(kNarrowAttr); });
}

} // namespace rx::import
