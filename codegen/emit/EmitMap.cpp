#include "EmitStencil.h"

namespace rx {

KernelText emitMap(KernelOp kernel) {
  if (kernel.getScheduleAttr().contains("strip"))
    if (std::optional<Stencil> stencil = Stencil::of(kernel))
      return emitStencil(kernel, *stencil);
  int64_t count = kernel.getDomain()[0];
  Evaluator evaluator(kernel, parameterOf(kernel, "width"));
  Indices point = {
      evaluator.live.spread(0, evaluator.code.vectorVariable("vector", count, Code::Scope::Inner))};
  for (unsigned index : llvm::seq(count > 0 ? kernel.getNumResults() : 0))
    evaluator.store(index, point, Code::Scope::Inner);

  KernelText text{.headers = {"skeletons/map.h"}};
  text.addExtent("kCount", count);
  text.body = evaluator.code.take(Code::Scope::Outer) +
              "map<Config>([&](Index vector) RX_LAMBDA {\n" + indented(evaluator.takeInner()) +
              "}, " + lengthOf(kernel, 0, "kCount") + ");\n";
  return text;
}

} // namespace rx
