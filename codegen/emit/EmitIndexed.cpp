#include "Functor.h"
#include "Scalars.h"
#include "Skeletons.h"
#include "rx/IR/Indexed.h"

namespace rx {
namespace {

using llvm::formatv;
constexpr auto kInner = Code::Scope::Inner;

Indices placeAt(Code &code, AnchorOpInterface anchor, const Indices &point) {
  return code.simplifier.apply(
      AffineMap::get(point.size(), 0, anchor.getPlace(), anchor.getContext()), point);
}

KernelText emitSort(KernelOp kernel, SortOp op) {
  int64_t rows = kernel.getDomain()[0];
  Functor key(kernel, 1), write(kernel, 1);
  Indices at = placeAt(key.code, op, key.takeIndices({"row", "position"}, {rows, op.getLength()}));
  key.code.line(kInner, "return {0}sortKey({1});", op.getDescending() ? "~" : "",
                key.evaluate(op.getSource(), at).name);

  Indices point = write.takeIndices({"row", "rank"}, kernel.getDomain());
  write.parameters.push_back("I64 position");
  write.bind(op, {"position"});
  for (unsigned result : llvm::seq(kernel.getNumResults()))
    write.store(result, point, kInner);

  KernelText text{.headers = {"skeletons/indexed.h"},
                  .ldsBytes = op.getMerges() ? 0 : parameterOf(kernel, "lds_bytes")};
  text.addExtent("kRows", rows);
  text.addExtent("kKept", op.getKept());
  text.config += formatv("static constexpr I64 kLength = {0};\n", op.getLength());
  text.body = key.define("keyOf") + write.define("write") +
              (op.getMerges() ? "mergeHalves" : "sortRows") + "<Config>(keyOf, write);\n";
  return text;
}

/// Reads `operand` at one update of the line through an element of the result.
std::string emitLine(KernelOp kernel, ScatterOp op, StringRef name, Value operand) {
  Functor f(kernel, 1);
  Indices taken = f.takeIndices({"element", "update"}, {countOf(op), op.getUpdatesPerLine()});
  Indices at = placeAt(f.code, op, {taken[0]});
  at[op.getAxis()] = taken[1];
  f.code.line(kInner, "return {0};", f.evaluate(operand, at).name);
  return f.define(name);
}

/// A map, in which each element looks for its updates.
KernelText emitScatter(KernelOp kernel, ScatterOp op) {
  Evaluator evaluator(kernel, parameterOf(kernel, "width"));
  Code &code = evaluator.code;
  // A lone element has constant indices, which put all that reads it before the loop.
  Indices point = {countOf(op) == 1 ? getAffineConstantExpr(0, op.getContext())
                                    : code.vectorVariable("vector", countOf(op), kInner)},
          at = placeAt(code, op, point);
  StringRef type = typeName(elementOf(op));
  std::string source = evaluator.evaluate(op.getSource(), at).element();
  auto onLine = [&](StringRef functor) {
    return formatv("[&](auto update) RX_LAMBDA {{ return {0}({1}, update); }", functor,
                   code.print(point[0]))
        .str();
  };
  std::string search = formatv("({0}<{1}, {2}>({3}, {4}, {5}, {6}{7}))",
                               op.getKind() ? "combineUpdates" : "lastUpdate",
                               op.getUpdatesPerLine(), indexType(op.getUpdatesPerLine()), source,
                               code.print(at[op.getAxis()]), onLine("keyOf"), onLine("updateOf"),
                               op.getKind() ? ", " + combinerOf(*op.getKind(), type) : "");
  evaluator.bind(op, code.define(code.scopeOf(point), type, true, search));
  for (unsigned result : llvm::seq(kernel.getNumResults()))
    evaluator.store(result, point, kInner);

  KernelText text{.headers = {"skeletons/indexed.h", "skeletons/map.h"}};
  text.addExtent("kCount", countOf(op));
  text.body = emitLine(kernel, op, "keyOf", op.getKeys()) +
              emitLine(kernel, op, "updateOf", op.getUpdates()) + code.take(Code::Scope::Outer);
  text.body += "map<Config>([&](Index vector) RX_LAMBDA {\n" + indented(evaluator.takeInner()) +
               "}, Config::kCount);\n";
  return text;
}

} // namespace

KernelText emitIndexed(KernelOp kernel) {
  Operation *anchor = *kernel.getBody()->getOps<AnchorOpInterface>().begin();
  if (auto sort = dyn_cast<SortOp>(anchor))
    return emitSort(kernel, sort);
  return emitScatter(kernel, cast<ScatterOp>(anchor));
}

} // namespace rx
