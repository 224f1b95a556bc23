#include "Scalars.h"
#include "Skeletons.h"
#include "rx/IR/Scan.h"

namespace rx {

KernelText emitScan(KernelOp kernel) {
  using Scope = Code::Scope;
  ScanOp scan = *kernel.getBody()->getOps<ScanOp>().begin();
  Evaluator evaluator(kernel, parameterOf(kernel, "width"));
  Code &code = evaluator.code;
  Indices point = {code.variable({"scan.row"}, kernel.getDomain()[0], Scope::Outer),
                   code.vectorVariable("vector", kernel.getDomain()[1], Scope::Inner)};
  StringRef type = typeName(elementOf(scan));

  Indices at =
      code.simplifier.apply(AffineMap::get(2, 0, scan.getPlace(), kernel.getContext()), point);
  Lanes source = evaluator.evaluate(scan.getSource(), at);
  code.line(Scope::Inner, "return {0};",
            code.define(Scope::Inner, type, true, source.element()).name);
  std::string read = evaluator.takeInner();

  evaluator.bind(scan, {"scanned", true});
  for (unsigned result : llvm::seq(kernel.getNumResults()))
    evaluator.store(result, point, Scope::Inner);

  KernelText text{.headers = {"skeletons/scan.h"},
                  .ldsBytes =
                      2 * partialBytesOf(scan) * static_cast<int64_t>(*kernel.getThreads())};
  text.addExtent("kRows", kernel.getDomain()[0]);
  text.addExtent("kColumns", kernel.getDomain()[1]);
  text.addExtent("kPeriod", scan.getLength());
  text.body = "const Scan<Config> scan;\n" + code.take(Scope::Outer);
  text.body +=
      llvm::formatv("auto read = [&](Index vector) RX_LAMBDA {{\n{0}};\n"
                    "auto finish = [&](Index vector, const {1} &scanned) RX_LAMBDA {{\n{2}};\n",
                    indented(read), code.declare(type, true), indented(evaluator.takeInner()));
  if (multipliesFloats(scan))
    text.body +=
        llvm::formatv("scan.multiply<{0}>(read, finish);\n", wideTypeName(elementOf(scan)));
  else
    text.body += llvm::formatv("scan.run<{0}>({1}, {2}, read, finish);\n", type,
                               literalOf(identityOf(scan.getKind(), elementOf(scan))),
                               combinerOf(scan.getKind(), type));
  return text;
}

} // namespace rx
