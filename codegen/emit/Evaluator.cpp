#include "Evaluator.h"

#include "Scalars.h"
#include "rx/Analysis/Accesses.h"
#include "rx/Analysis/Relayout.h"
#include "rx/IR/Builder.h"
#include "rx/IR/Overlay.h"

#include "llvm/ADT/StringExtras.h"

namespace rx {

using llvm::formatv;

static Evaluator::Element elementAt(const void *tensor, ArrayRef<AffineExpr> indices) {
  return {tensor,
          llvm::map_to_vector<6>(indices, [](AffineExpr e) { return e.getAsOpaquePointer(); })};
}

Lanes Evaluator::evaluate(Value value, const Indices &indices) {
  if (TypedAttr splat = splatOf(value))
    return {literalOf(splat)};
  if (auto anchor = anchors.find(value); anchor != anchors.end())
    return anchor->second;

  Scope scope = code.scopeOf(indices);
  Element element = elementAt(value.getAsOpaquePointer(), indices);
  auto &inScope = known[static_cast<size_t>(scope)];
  if (auto found = inScope.find(element); found != inScope.end())
    return found->second;
  bool canCarry = scope == Scope::Inner && recall && !value.getDefiningOp<ViewOp>();
  if (canCarry)
    if (std::optional<Lanes> carried = recall(element, elementOf(value)))
      return inScope[element] = *carried;
  Lanes result = compute(value, indices);
  if (canCarry)
    computed(element, result);
  return inScope[element] = result;
}

Lanes Evaluator::compute(Value value, const Indices &indices) {
  Operation *op = value.getDefiningOp();
  if (auto buffer = dyn_cast<BlockArgument>(value))
    return keepLive(buffer, indices, [&] { return load(buffer, indices); });
  if (auto view = dyn_cast<ViewOp>(op)) {
    Indices source = code.simplifier.apply(view.getMap(), indices);
    if (std::optional<Lanes> element = staged ? staged(view, source) : std::nullopt)
      return *element;
    auto inside = [&] { return evaluate(view.getSource(), source); };
    if (!view.getGuard())
      return inside();
    return select(value, indices, code.simplifier.apply(*view.getGuard(), indices), inside,
                  [&] { return Lanes{literalOf(*view.getFill())}; });
  }
  if (auto concat = dyn_cast<ConcatOp>(op))
    return concatenate(concat, indices, 0, 0);
  if (auto reduce = dyn_cast<ReduceOp>(op))
    return unrollReduction(reduce, indices);
  if (auto picking = dyn_cast<GatherOp>(op))
    return gather(picking, indices);
  Scope scope = code.scopeOf(indices);
  if (isa<IotaOp>(op))
    return code.define(scope, "I64", code.variesByLane(indices[0]), code.print(indices[0]));

  SmallVector<std::string> operands;
  bool isVector = false;
  for (Value operand : op->getOperands()) {
    Lanes lanes = evaluate(operand, indices);
    operands.push_back(lanes.element());
    isVector |= lanes.isVector;
  }
  return code.define(scope, typeName(elementOf(value)), isVector, scalarExpression(op, operands));
}

/// Both sides are computed, without branches, so that all loads are in flight together.
Lanes Evaluator::select(Value like, const Indices &indices, ArrayRef<AffineExpr> guard,
                        function_ref<Lanes()> inside, function_ref<Lanes()> outside) {
  Indices open = guardOfVector(guard, code.lane, code.width, code.simplifier);
  if (open.empty())
    return inside();
  if (isa<AffineConstantExpr>(open[0]))
    return outside();
  Lanes holds = code.printGuard(open);
  conditions.push_back({holds, code.scopeOf(open)});
  Lanes yes = inside();
  conditions.back().first.name.insert(0, "!");
  Lanes no = outside();
  conditions.pop_back();
  return code.define(code.scopeOf(indices), typeName(elementOf(like)),
                     holds.isVector || yes.isVector || no.isVector,
                     formatv("{0} ? {1} : {2}", holds.element(), yes.element(), no.element()));
}

Lanes Evaluator::concatenate(ConcatOp op, const Indices &indices, size_t source, int64_t start) {
  Value part = op.getSources()[source];
  int64_t end = start + shapeOf(part)[op.getAxis()];
  auto inside = [&] {
    if (countOf(part) == 0)
      return Lanes{literalOf(identityOf(Combiner::Add, elementOf(part)))};
    Indices shifted = indices;
    shifted[op.getAxis()] = code.simplifier.simplify(indices[op.getAxis()] - start);
    return evaluate(part, shifted);
  };
  if (source + 1 == op.getSources().size())
    return inside();
  return select(op, indices, end - 1 - indices[op.getAxis()], inside,
                [&] { return concatenate(op, indices, source + 1, end); });
}

std::string combinerOf(Combiner kind, StringRef type) {
  return formatv("[]({0} a, {0} b) RX_LAMBDA {{ return {1}(a, b); }", type, combinerName(kind));
}

Lanes accumulate(Evaluator &evaluator, ReduceOp op, const Indices &indices, const Lanes &total) {
  auto product = op.getSource().getDefiningOp<arith::MulFOp>();
  if (product && op.getKind() == Combiner::Add) {
    Lanes a = evaluator.evaluate(product.getLhs(), indices);
    Lanes b = evaluator.evaluate(product.getRhs(), indices);
    return {formatv("rx::fma({0}, {1}, {2})", a.element(), b.element(), total.element()),
            a.isVector || b.isVector || total.isVector};
  }
  Lanes next = evaluator.evaluate(op.getSource(), indices);
  return {formatv("{0}({1}, {2})", combinerName(op.getKind()), total.element(), next.element()),
          next.isVector || total.isVector};
}

Lanes Evaluator::unrollReduction(ReduceOp op, const Indices &indices) {
  Lanes total{literalOf(identityOf(op.getKind(), elementOf(op)))};
  for (int64_t step : llvm::seq(op.getReducedCount())) {
    Indices at = reducedElement(op, indices, getAffineConstantExpr(step, op.getContext()));
    Lanes next = accumulate(*this, op, at, total);
    total = code.define(code.scopeOf(indices), typeName(elementOf(op)), next.isVector, next.name);
  }
  return total;
}

Lanes Evaluator::gather(GatherOp op, const Indices &indices) {
  Scope scope = code.scopeOf(indices);
  Lanes index = evaluate(op.getIndices(), indices);
  std::string matters = "true";
  for (auto &[condition, itsScope] : conditions)
    if (condition.name != "true" && itsScope <= scope && (index.isVector || !condition.isVector))
      matters += " && " + condition.element();
  int64_t extent = shapeOf(op.getSource()).back();
  Lanes checked =
      code.define(scope, indexType(extent), index.isVector,
                  formatv("checkIndex({0}, {1}, {2}, fault)", index.element(), extent, matters));
  Indices at = indices;
  at.push_back(code.variable(checked, extent, scope));
  return extent == 0 ? Lanes{literalOf(identityOf(Combiner::Add, elementOf(op)))}
                     : evaluate(op.getSource(), at);
}

/// Calls `function` on `size` elements. Under a guard, an offset may be anywhere.
std::string Evaluator::read(StringRef function, BlockArgument buffer, AffineExpr offset,
                            int64_t size) {
  unsigned index = buffer.getArgNumber();
  if (std::optional<LiveIndices::DenseSize> dense = live.denseSizeOf(index)) {
    std::string call = formatv("{0}(in{1} + within({2}, {3} * {4} - {5}))", function, index,
                               code.print(offset), dense->rows, dense->rowLength, size - 1);
    return dense->mayBeEmpty ? formatv("{0} > 0 ? {1} : decltype({2}(in{3})){{}", dense->rows, call,
                                       function, index)
                             : call;
  }
  Interval range = code.simplifier.rangeOf(offset);
  int64_t limit = countOf(buffer) - size + 1;
  if (range.min >= 0 && range.max < limit)
    return formatv("{0}(in{1} + ({2}))", function, index, code.print(offset));
  return formatv("{0}(in{1} + within({2}, {3}))", function, index, code.print(offset), limit);
}

/// Reads the lanes out of aligned vectors of `size`, if few enough of those cover them. A sliding
/// window then shares its loads.
std::optional<Lanes> Evaluator::loadVectors(BlockArgument buffer, AffineExpr offset, int64_t size) {
  MLIRContext *context = buffer.getContext();
  if (auto dense = live.denseSizeOf(buffer.getArgNumber()); dense && dense->rowLength % size != 0)
    return std::nullopt;
  SmallVector<std::pair<AffineExpr, int64_t>> picks;
  SetVector<AffineExpr> starts;
  for (int64_t lane : llvm::seq(code.width)) {
    LinearForm form = LinearForm::of(
        code.simplifier.simplify(offset.replace(code.lane, getAffineConstantExpr(lane, context))));
    int64_t position = llvm::mod(form.constant, size);
    form.constant -= position;
    picks.push_back({form.toExpr(context), position});
    starts.insert(picks.back().first);
    if (llvm::any_of(form.terms, [&](LinearForm::Term term) { return term.factor % size != 0; }))
      return std::nullopt;
    // The last vector of a ragged buffer would reach past its end.
    if (countOf(buffer) % size != 0 &&
        code.simplifier.rangeOf(picks.back().first).max + size > countOf(buffer))
      return std::nullopt;
  }
  if (std::ssize(starts) > std::min(2 * code.width / size + 1, code.width - 1))
    return std::nullopt;

  SmallVector<std::string> elements;
  bool isWhole = size == code.width && starts.size() == 1;
  std::string vector;
  for (auto [start, position] : picks) {
    Scope scope = code.scopeOf(start);
    Element key = elementAt(buffer.getAsOpaquePointer(), start);
    key.second.append(size, nullptr);
    Lanes &loaded = known[static_cast<size_t>(scope)][key];
    if (loaded.name.empty())
      loaded = code.define(scope, "auto", false,
                           read(formatv("load<{0}>", size).str(), buffer, start, size));
    isWhole &= position == std::ssize(elements);
    vector = loaded.name;
    elements.push_back(formatv("{0}[{1}]", vector, position));
  }
  if (!isWhole)
    vector = code.define(Scope::Inner, code.declare(typeName(elementOf(buffer)), true), false,
                         "{{" + llvm::join(elements, ", ") + "}}")
                 .name;
  return Lanes{vector, true};
}

Lanes Evaluator::load(BlockArgument buffer, const Indices &indices) {
  AffineExpr offset = live.offsetOf(buffer.getArgNumber(), indices);
  bool isVector = code.variesByLane(offset);
  if (isVector && !code.variesByData(offset))
    for (int64_t size = code.width; size > 1; size /= 2)
      if (std::optional<Lanes> lanes = loadVectors(buffer, offset, size))
        return *lanes;
  return code.define(code.scopeOf(offset), typeName(elementOf(buffer)), isVector,
                     read("loadOne", buffer, offset, 1));
}

Lanes Evaluator::keepLive(BlockArgument buffer, const Indices &indices,
                          function_ref<Lanes()> loaded) {
  return select(buffer, indices, live.guardOf(buffer.getArgNumber(), indices), loaded,
                [&] { return Lanes{typeName(elementOf(buffer)).str() + "{}"}; });
}

/// The conditions under which `indices` are inside `value`, if the kernel's domain overhangs it.
Indices Evaluator::overhangGuard(Value value, const Indices &indices) {
  int64_t points = countOf(kernel.getDomain());
  if (kernel.getSkeleton() != Skeleton::Contract || countOf(value) == points)
    return {};
  Indices guard;
  for (auto [index, extent] : llvm::zip(indices, shapeOf(value)))
    guard.append({index, extent - 1 - index});
  return guardOfVector(guard, code.lane, code.width, code.simplifier);
}

void Evaluator::evaluateResult(unsigned index, const Indices &point) {
  OpResult result = kernel->getResult(index);
  evaluate(storedIn(result), code.simplifier.apply(placeOfStored(result), point));
}

void Evaluator::store(unsigned index, const Indices &point, Scope scope) {
  OpResult result = kernel->getResult(index);
  Value value = storedIn(result);
  Indices place =
      code.simplifier.apply(cast<AffineMapAttr>(kernel.getPlaces()[index]).getValue(), point);
  Indices indices = code.simplifier.apply(placeOfStored(result), point);
  Indices guard = overhangGuard(value, indices);
  unsigned buffer = kernel.getNumOperands() + index;
  if (live.denseSizeOf(buffer))
    guard.append(
        guardOfVector(live.guardOf(buffer, place), code.lane, code.width, code.simplifier));
  Lanes inside = code.printGuard(guard);
  conditions.push_back({inside, code.scopeOf(guard)});
  Lanes lanes = evaluate(value, indices);
  conditions.pop_back();

  std::string test = guard.empty() ? "" : "if (" + inside.element() + ") ";
  AffineExpr offset = live.offsetOf(buffer, place);
  AffineExpr first = firstOfVector(offset, code.lane, code.width, code.simplifier);
  if (AffineExpr mirrored = offset.replace(code.lane, code.width - 1 - code.lane);
      !first && !inside.isVector) {
    first = firstOfVector(mirrored, code.lane, code.width, code.simplifier);
    if (first && lanes.isVector)
      lanes = code.define(scope, typeName(elementOf(value)), true,
                          formatv("{0}[{1} - e]", lanes.name, code.width - 1));
  }
  if (!code.variesByLane(offset)) {
    code.line(scope, "{0}storeOne(out{1} + ({2}), {3});", test, index, code.print(offset),
              lanes.isVector ? lanes.name + "[0]" : lanes.name);
  } else if (first && !inside.isVector) {
    if (!lanes.isVector)
      lanes = code.define(scope, typeName(elementOf(value)), true, lanes.name);
    code.line(scope, "{0}store(out{1} + ({2}), {3});", test, index, code.print(first), lanes.name);
  } else {
    code.line(scope, "RX_EACH({0}) {1}storeOne(out{2} + ({3}), {4});", code.width, test, index,
              code.print(offset), lanes.element());
  }
}

std::string Evaluator::takeInner() {
  known[static_cast<size_t>(Scope::Inner)].clear();
  return code.take(Scope::Inner);
}

} // namespace rx
