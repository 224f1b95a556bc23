#pragma once

#include "rx/IR/WeightTable.h"
#include "rx/Support/Target.h"

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OpDefinition.h"

namespace rx {
using namespace mlir;

using Shape = SmallVector<int64_t, 6>;
using Indices = SmallVector<AffineExpr, 6>;
} // namespace rx

#include "rx/IR/Dialect.h.inc"
#include "rx/IR/Enums.h.inc"
#include "rx/IR/Interfaces.h.inc"
#define GET_ATTRDEF_CLASSES
#include "rx/IR/Attrs.h.inc"
#define GET_OP_CLASSES
#include "rx/IR/Ops.h.inc"

namespace rx {

inline constexpr StringLiteral kMainFunction = "main";
inline constexpr StringLiteral kPrepareFunction = "prepare";
/// On arguments and results of `@main`: the ONNX name.
inline constexpr StringLiteral kNameAttr = "rx.name";
/// On arguments and results of `@main` and on weights: the integers are unsigned.
inline constexpr StringLiteral kUnsignedAttr = "rx.unsigned";
/// On the module: the target that it was scheduled for.
inline constexpr StringLiteral kTargetAttr = "rx.target";
/// On a function: the bytes that its kernels' `offsets` span, as `#rx.extents`.
inline constexpr StringLiteral kArenaAttr = "rx.arena";
/// On a reduce or a matmul: what it came from, which names its kernel.
inline constexpr StringLiteral kLabelAttr = "rx.label";
/// On a contract whose weights were padded with zeros to merge it with others: a map over its
/// labels. A term counts only where all results are at least 0, so that `inf * 0` is no NaN.
inline constexpr StringLiteral kMaskAttr = "rx.mask";
/// See `rx.kernel`.
inline constexpr StringLiteral kPlaceAttr = "rx.place";

inline RankedTensorType typeOf(Value value) { return cast<RankedTensorType>(value.getType()); }
inline ArrayRef<int64_t> shapeOf(Value value) { return typeOf(value).getShape(); }
inline Type elementOf(Value value) { return typeOf(value).getElementType(); }
inline int64_t rankOf(Value value) { return typeOf(value).getRank(); }
inline int64_t countOf(ArrayRef<int64_t> shape) { return ShapedType::getNumElements(shape); }
inline int64_t countOf(Value value) { return countOf(shapeOf(value)); }
inline int64_t bytesOf(Type element) { return (element.getIntOrFloatBitWidth() + 7) / 8; }
inline int64_t bytesOf(Value value) { return countOf(value) * bytesOf(elementOf(value)); }

/// Whether `op` is `arith` or `math` work on tensors. Constants are not.
bool isElementwise(Operation *op);

/// The scalar that every element of `value` equals, if it is a splat constant.
TypedAttr splatOf(Value value);

/// The value that leaves the other operand of `kind` unchanged.
TypedAttr identityOf(Combiner kind, Type element);

/// The target that `--rx-pipeline` or `--target` recorded on the enclosing module; gfx942 if none.
const Target &targetOf(Operation *op);

inline WeightTable &weightsOf(MLIRContext *context) {
  return context->getOrLoadDialect<RxDialect>()->weights;
}

} // namespace rx
