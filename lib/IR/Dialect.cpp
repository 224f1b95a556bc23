#include "rx/IR/Append.h"
#include "rx/IR/Attention.h"
#include "rx/IR/Control.h"
#include "rx/IR/Indexed.h"
#include "rx/IR/Ops.h"
#include "rx/IR/Overlay.h"
#include "rx/IR/Recurrence.h"
#include "rx/IR/Scan.h"

#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

#include "rx/IR/Dialect.cpp.inc"
#include "rx/IR/Enums.cpp.inc"
#include "rx/IR/Interfaces.cpp.inc"
#define GET_ATTRDEF_CLASSES
#include "rx/IR/Attrs.cpp.inc"
#define GET_OP_CLASSES
#include "rx/IR/Ops.cpp.inc"

namespace rx {

void RxDialect::initialize() {
  addAttributes<DimensionAttr, ExtentsAttr>();
  addOperations<
#define GET_OP_LIST
#include "rx/IR/Ops.cpp.inc"
      >();
  addOperations<AppendOp, AttentionOp, ScoreOp, OverlayOp, ScanOp, RecurrenceOp, NextOp, SortOp,
                ScatterOp>();
  addOperations<ProgramOp, IfOp, LoopOp, PassOp>();
}

Operation *RxDialect::materializeConstant(OpBuilder &builder, Attribute value, Type type,
                                          Location loc) {
  return arith::ConstantOp::materialize(builder, value, type, loc);
}

LogicalResult DimensionAttr::verify(function_ref<InFlightDiagnostic()> emitError, StringRef name,
                                    int64_t min, int64_t max) {
  if (min < 0 || min > max)
    return emitError() << "dimension '" << name << "' has no valid size from " << min << " to "
                       << max;
  return success();
}

LogicalResult ExtentsAttr::verify(function_ref<InFlightDiagnostic()> emitError, AffineMapAttr sizes,
                                  ArrayRef<DimensionAttr> dimensions) {
  AffineMap map = sizes.getValue();
  if (map.getNumDims() != 0 || map.getNumSymbols() != dimensions.size())
    return emitError() << "sizes must have one symbol per named dimension and no other input";
  return success();
}

ExtentsAttr ExtentsAttr::fixed(MLIRContext *context, ArrayRef<int64_t> sizes) {
  AffineMap map = AffineMap::get(0, 0, getAffineConstantExprs(sizes, context), context);
  return get(context, AffineMapAttr::get(map), {});
}

ExtentsAttr ExtentsAttr::of(RankedTensorType type) {
  if (auto extents = dyn_cast_or_null<ExtentsAttr>(type.getEncoding()))
    return extents;
  return fixed(type.getContext(), type.getShape());
}

} // namespace rx
