#include "EmitStencil.h"

#include "Scalars.h"
#include "rx/IR/Builder.h"

namespace rx {
namespace {

using Scope = Code::Scope;
using llvm::formatv;

/// Prints a map whose blocks take tiles of its loops. A thread computes a strip of neighbouring
/// points along one loop, which share their taps.
class StencilEmitter {
public:
  StencilEmitter(KernelOp kernel, Stencil found);
  KernelText run();

private:
  int64_t stripAlong(size_t loop) const { return loop == stripLoop ? strip : 1; }
  AffineExpr clamped(Code &code, AffineExpr counter, size_t loop) const;
  Indices originOfTile(Code &code) const;
  std::string emitRead();
  void emitStrip(Evaluator &evaluator);
  std::optional<Lanes> readBox(Code &code, const Indices &source, const Indices &point,
                               const Indices &inTile);

  KernelOp kernel;
  Stencil stencil;
  Shape tile, tiles, strips;
  Stencil::Box box;
  bool hasBox = parameterOf(kernel, "lds_bytes") > 0;
  size_t stripLoop = parameterOf(kernel, "strip_loop") % stencil.loops.size();
  int64_t strip = std::clamp<int64_t>(parameterOf(kernel, "strip"), 1, stencil.loops[stripLoop]);
  int64_t boxRun = parameterOf(kernel, "box_run"), boxGap = parameterOf(kernel, "box_gap");
  DenseMap<AffineExpr, Lanes> boxElements;
};

StencilEmitter::StencilEmitter(KernelOp kernel, Stencil found)
    : kernel(kernel), stencil(std::move(found)) {
  for (auto [loop, extent] : llvm::enumerate(stencil.loops)) {
    StringRef name = kTileParameters[stencil.loops.size() - 1 - loop];
    tile.push_back(std::max(parameterOf(kernel, name), stripAlong(loop)));
    tiles.push_back(llvm::divideCeilSigned(extent, tile.back()));
    strips.push_back(tile.back() / stripAlong(loop));
  }
  box = stencil.boxOf(tile);
}

/// A strip that would overhang its loop moves back, and stores some results a second time.
AffineExpr StencilEmitter::clamped(Code &code, AffineExpr counter, size_t loop) const {
  int64_t last = stencil.loops[loop] - stripAlong(loop);
  if (code.simplifier.rangeOf(counter).max <= last)
    return counter;
  Scope scope = code.scopeOf(counter);
  return code.variable(code.define(scope, "Index", false,
                                   formatv("lesser<Index>({0}, {1})", code.print(counter), last)),
                       last + 1, scope);
}

Indices StencilEmitter::originOfTile(Code &code) const {
  Indices origin =
      delinearize(code.variable({"Index(arch::block())"}, countOf(tiles), Scope::Outer), tiles);
  for (auto [loop, counter] : llvm::enumerate(origin))
    counter = clamped(code, code.simplifier.simplify(counter * tile[loop]), loop);
  return origin;
}

std::string StencilEmitter::emitRead() {
  Evaluator evaluator(kernel, box.width);
  Code &code = evaluator.code;
  Indices origin = originOfTile(code), guard;
  Indices at =
      delinearize(code.vectorVariable("vector", countOf(box.extents), Scope::Inner), box.extents);
  for (auto [index, axis, first] : llvm::zip(at, stencil.axes, box.first)) {
    index = code.simplifier.simplify(index + axis.at(origin) + first);
    guard.append({index - axis.valid.min, axis.valid.max - index});
  }
  Value source = stencil.view.getSource();
  TypedAttr fill = stencil.view.getFill().value_or(identityOf(Combiner::Add, elementOf(source)));
  Lanes lanes = evaluator.select(
      source, at, guard, [&] { return evaluator.evaluate(source, at); },
      [&] { return Lanes{literalOf(fill)}; });
  code.line(Scope::Inner, "return {0};",
            code.define(Scope::Inner, typeName(elementOf(source)), true, lanes.element()).name);
  std::string outer = code.take(Scope::Outer);
  return outer + evaluator.takeInner();
}

/// Element `source` of the view's source, if it is one of the taps of `point`.
std::optional<Lanes> StencilEmitter::readBox(Code &code, const Indices &source,
                                             const Indices &point, const Indices &inTile) {
  AffineExpr offset = getAffineConstantExpr(0, kernel.getContext());
  for (auto [position, index, axis] : llvm::enumerate(source, stencil.axes)) {
    auto tap = dyn_cast<AffineConstantExpr>(code.simplifier.simplify(index - axis.at(point)));
    if (!tap || tap.getValue() < axis.taps.min || tap.getValue() > axis.taps.max)
      return std::nullopt;
    int64_t stride = countOf(ArrayRef(box.extents).drop_front(position + 1));
    stride += boxRun > 0 ? stride / boxRun * boxGap : 0;
    offset = offset + (axis.at(inTile) + tap - box.first[position]) * stride;
  }
  offset = code.simplifier.simplify(offset);
  Lanes &element = boxElements[offset];
  if (element.name.empty())
    element = code.define(Scope::Inner, typeName(elementOf(stencil.view)), false,
                          formatv("loadOne(box + ({0}))", code.print(offset)));
  return element;
}

void StencilEmitter::emitStrip(Evaluator &evaluator) {
  Code &code = evaluator.code;
  Indices origin = originOfTile(code), point, inTile;
  // Gaps lie between planes, so threads then go through all planes before their next strips.
  size_t slowest = boxRun > 0 ? stripLoop : 0;
  Shape order = strips;
  std::rotate(order.begin(), &order[slowest], &order[slowest] + 1);
  Indices steps = delinearize(code.variable({"strip"}, countOf(strips), Scope::Inner), order);
  std::rotate(steps.begin(), steps.begin() + 1, &steps[slowest] + 1);
  for (auto [loop, first, step] : llvm::enumerate(origin, steps)) {
    AffineExpr counter = code.simplifier.simplify(first + step * stripAlong(loop));
    int64_t reach = code.simplifier.rangeOf(counter).max + 1, extent = stencil.loops[loop];
    if (reach > extent)
      code.line(Scope::Inner, "if ({0} >= {1}) return;", code.print(counter), extent);
    // A name of its own keeps the simplifier from mixing the digits of two loops.
    Scope scope = code.scopeOf(counter);
    counter = code.variable(code.define(scope, "Index", false, code.print(counter)),
                            std::min(reach, extent), scope);
    point.push_back(clamped(code, counter, loop));
    inTile.push_back(step * stripAlong(loop) + (point.back() - counter));
  }

  evaluator.staged = [&](ViewOp view, const Indices &source) {
    return hasBox && view == stencil.view ? readBox(code, source, point, inTile) : std::nullopt;
  };
  SmallVector<Indices> elements;
  for ([[maybe_unused]] int64_t step : llvm::seq(strip)) {
    elements.push_back({linearize(kernel.getContext(), point, stencil.loops)});
    for (unsigned result : llvm::seq(kernel.getNumResults()))
      evaluator.evaluateResult(result, elements.back());
    point[stripLoop] = point[stripLoop] + 1;
    inTile[stripLoop] = inTile[stripLoop] + 1;
  }
  evaluator.staged = nullptr;
  // Stores come last, so that no load has to wait for one.
  for (const Indices &element : elements)
    for (unsigned result : llvm::seq(kernel.getNumResults()))
      evaluator.store(result, element, Scope::Inner);
}

KernelText StencilEmitter::run() {
  KernelText text{.headers = {"skeletons/stencil.h"}, .ldsBytes = parameterOf(kernel, "lds_bytes")};
  text.addExtent("kStrips", countOf(strips));
  text.addExtent("kBox", countOf(box.extents));
  text.addExtent("kBoxWidth", box.width);
  Evaluator evaluator(kernel, 1);
  emitStrip(evaluator);
  text.body = evaluator.code.take(Scope::Outer);
  if (hasBox)
    text.body +=
        formatv("const {0} *box = stageBox<Config, {0}>([&](int vector) RX_LAMBDA {{\n{1}});\n",
                typeName(elementOf(stencil.view)), indented(emitRead()));
  text.body += formatv("forEachStrip<Config>([&](int strip) RX_LAMBDA {{\n{0}});\n",
                       indented(evaluator.takeInner()));
  return text;
}

} // namespace

KernelText emitStencil(KernelOp kernel, const Stencil &stencil) {
  return StencilEmitter(kernel, stencil).run();
}

} // namespace rx
