#include "rx/IR/Overlay.h"

#include "rx/IR/Append.h"

#define GET_OP_CLASSES
#include "rx/IR/Overlay.cpp.inc"

namespace rx {

static Value yieldedFor(OpResult result) {
  Block *body = cast<KernelOp>(result.getOwner()).getBody();
  return body->getTerminator()->getOperand(result.getResultNumber());
}

ViewOp partOf(OpResult result) {
  auto view = yieldedFor(result).getDefiningOp<ViewOp>();
  return view && view->hasAttr(kPartAttr) ? view : ViewOp();
}

Value storedIn(OpResult result) {
  ViewOp part = partOf(result);
  return part ? part.getSource() : yieldedFor(result);
}

Aliases::Aliases(func::FuncOp function) {
  for (OverlayOp overlay : function.getOps<OverlayOp>())
    for (Value part : overlay.getParts())
      classes.unionSets(part, overlay);
  for (AppendOp append : function.getOps<AppendOp>())
    classes.unionSets(append.getRows(), append);
}

} // namespace rx
