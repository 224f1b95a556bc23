#include "Scalars.h"
#include "Skeletons.h"
#include "rx/Analysis/Accesses.h"
#include "rx/IR/Overlay.h"

namespace rx {
namespace {

using Scope = Code::Scope;
using llvm::formatv;

/// A product of fewer terms waits for memory's latency, and not for its bandwidth.
constexpr int64_t kMostWaitingTerms = 8 << 20;

int64_t parkedBytesOf(KernelOp kernel) {
  return kernel.getScheduleAttr().contains("parked_bytes") ? parameterOf(kernel, "parked_bytes")
                                                           : 0;
}

StringRef partialTypeOf(ReduceOp op) {
  return multipliesFloats(op) ? wideTypeName(elementOf(op)) : typeName(elementOf(op));
}

/// Prints one sweep of the row per level of dependent reductions.
class ReduceEmitter {
public:
  ReduceEmitter(KernelOp kernel, Evaluator &evaluator, Indices point, int64_t keep);
  std::string run(StringRef prologue);

private:
  struct Sweep {
    std::string before, body;
  };
  struct Carried {
    size_t sweep;
    Lanes value;
    std::optional<size_t> array;
  };
  /// Holds a value from the sweep that computes it to the last that reads it.
  struct Array {
    std::string name, type;
    size_t first, last;
    bool isParkable;
  };

  bool isPerRow(unsigned result) {
    AffineMap place = cast<AffineMapAttr>(kernel.getPlaces()[result]).getValue();
    return code.scopeOf(code.simplifier.apply(place, point)) == Scope::Outer;
  }
  void fetchAhead();
  void sweep(int level);
  std::string declareArrays();
  std::optional<Lanes> recall(const Evaluator::Element &element, Type type);

  KernelOp kernel;
  Evaluator &evaluator;
  Code &code = evaluator.code;
  Indices point;
  /// How many values a sweep may take from registers.
  int64_t keep;
  /// How many sweeps must finish before a value is known.
  DenseMap<Value, int> levels;
  SmallVector<Sweep> sweeps;
  std::map<Evaluator::Element, Carried> carried;
  SmallVector<Array> arrays;
  int64_t keptInThisSweep = 0;
};

ReduceEmitter::ReduceEmitter(KernelOp kernel, Evaluator &evaluator, Indices point, int64_t keep)
    : kernel(kernel), evaluator(evaluator), point(std::move(point)), keep(keep) {
  for (Operation &op : kernel.getBody()->without_terminator()) {
    int level = 0;
    for (Value operand : op.getOperands())
      level = std::max(level, levels.lookup(operand));
    levels[op.getResult(0)] = level + (op.hasAttr(kPlaceAttr) ? 1 : 0);
  }
  evaluator.recall = std::bind_front(&ReduceEmitter::recall, this);
  evaluator.computed = [this](const Evaluator::Element &element, const Lanes &value) {
    carried[element] = {sweeps.size(), value, {}};
  };
}

/// Keeps a value of an earlier sweep in registers, while there are enough.
std::optional<Lanes> ReduceEmitter::recall(const Evaluator::Element &element, Type type) {
  auto found = carried.find(element);
  if (found == carried.end() || keptInThisSweep == keep)
    return std::nullopt;
  ++keptInThisSweep;
  auto &[origin, value, array] = found->second;
  if (!array) {
    array = arrays.size();
    arrays.push_back({code.freshName("kept"), code.declare(typeName(type), value.isVector), origin,
                      origin, type.isF32() && (value.isVector || code.width == 1)});
    sweeps[origin].body += formatv("{0}.put(slot, {1});\n", arrays.back().name, value.name);
  }
  arrays[*array].last = sweeps.size();
  return Lanes{arrays[*array].name + "[slot]", value.isVector};
}

/// Arrays that are live one after another take turns at the LDS, if the schedule has any.
std::string ReduceEmitter::declareArrays() {
  std::string text;
  size_t freeFrom = 0;
  for (const Array &array : arrays) {
    bool parks = parkedBytesOf(kernel) > 0 && array.isParkable && array.first >= freeFrom;
    freeFrom = parks ? array.last : freeFrom;
    text +=
        formatv("auto {0} = row.{1}<{2}>();\n", array.name, parks ? "parked" : "kept", array.type);
  }
  return text;
}

/// Loads in the first sweep what later ones and the results need, so that it waits for memory once.
void ReduceEmitter::fetchAhead() {
  DenseSet<Value> seen;
  std::function<void(Value, const Indices &, bool)> fetch = [&](Value value, const Indices &at,
                                                                bool isPerRow) {
    Operation *op = value.getDefiningOp();
    if (!seen.insert(value).second)
      return;
    if (levels.lookup(value) == 0 && (isPerRow || keep > 1))
      evaluator.evaluate(value, at);
    else if (isElementwise(op))
      for (Value operand : op->getOperands())
        fetch(operand, at, isPerRow);
    else if (auto view = dyn_cast_or_null<ViewOp>(op); view && !view.getGuard())
      fetch(view.getSource(), code.simplifier.apply(view.getMap(), at), isPerRow);
  };
  for (OpResult result : kernel.getResults())
    if (isPerRow(result.getResultNumber()) && kernel.getBody()->getOps<GatherOp>().empty())
      fetch(storedIn(result), code.simplifier.apply(placeOfStored(result), point), true);
  for (auto reduce : kernel.getBody()->getOps<ReduceOp>())
    if (auto place = reduce->getAttrOfType<AffineMapAttr>(kPlaceAttr))
      fetch(reduce.getSource(), code.simplifier.apply(place.getValue(), point), false);
}

void ReduceEmitter::sweep(int level) {
  keptInThisSweep = 0;
  if (level == 0 && kernel.getLabel() == "gemv" && countOf(kernel.getDomain()) <= kMostWaitingTerms)
    fetchAhead();
  SmallVector<std::pair<ReduceOp, Lanes>> partials;
  for (auto reduce : kernel.getBody()->getOps<ReduceOp>()) {
    if (!isAnchor(reduce) || levels.lookup(reduce.getSource()) != level)
      continue;
    StringRef type = partialTypeOf(reduce);
    bool isWide = multipliesFloats(reduce);
    auto asPartial = [&](const std::string &x) {
      return isWide ? formatv("{0}::of({1})", type, x).str() : x;
    };
    Lanes partial =
        code.define(Scope::Outer, type, true,
                    asPartial(literalOf(identityOf(reduce.getKind(), elementOf(reduce)))));
    Indices indices =
        code.simplifier.apply(reduce->getAttrOfType<AffineMapAttr>(kPlaceAttr).getValue(), point);
    std::string next =
        isWide ? formatv("multiply({0}, {1})", partial.element(),
                         asPartial(evaluator.evaluate(reduce.getSource(), indices).element()))
               : accumulate(evaluator, reduce, indices, partial).name;
    code.line(Scope::Inner, "RX_EACH({0}) {1} = {2};", code.width, partial.element(), next);
    partials.push_back({reduce, partial});
  }
  for (OpOperand &result : kernel.getBody()->getTerminator()->getOpOperands())
    if (!isPerRow(result.getOperandNumber()) && levels.lookup(result.get()) == level)
      evaluator.store(result.getOperandNumber(), point, Scope::Inner);

  sweeps.push_back({std::exchange(code.text(Scope::Outer), {}), evaluator.takeInner()});
  for (auto &[reduce, partial] : partials) {
    std::string total = formatv("row.total({0}, {1}){2}", partial.name,
                                combinerOf(reduce.getKind(), partialTypeOf(reduce)),
                                multipliesFloats(reduce) ? ".value()" : "");
    evaluator.bind(reduce, code.define(Scope::Outer, typeName(elementOf(reduce)), false, total));
  }
}

std::string ReduceEmitter::run(StringRef prologue) {
  int last = llvm::max_element(levels, llvm::less_second())->second;
  for (int level = 0; level <= last; ++level)
    sweep(level);
  for (unsigned result : llvm::seq(kernel.getNumResults()))
    if (isPerRow(result))
      evaluator.store(result, point, Scope::Inner);

  std::string text = declareArrays();
  bool isBackward = false;
  for (const auto &[before, body] : sweeps) {
    text += before;
    if (body.empty())
      continue;
    text += formatv("row.sweep<{0}>([&](Index vector, Index slot) RX_LAMBDA {{\n{1}{2}});\n",
                    isBackward, indented(prologue), indented(body));
    isBackward = !isBackward && keep == 0;
  }
  text += code.take(Scope::Outer);
  if (std::string stores = evaluator.takeInner(); !stores.empty())
    text += "if (row.leads()) {\n" + indented(stores) + "}\n";
  return text;
}

} // namespace

std::string emitSweeps(KernelOp kernel, Evaluator &evaluator, const Indices &point, int64_t keep,
                       StringRef prologue) {
  return ReduceEmitter(kernel, evaluator, point, keep).run(prologue);
}

KernelText emitReduce(KernelOp kernel) {
  Evaluator evaluator(kernel, parameterOf(kernel, "width"));
  Indices point = {
      evaluator.live.spread(
          0, evaluator.code.variable({"row.index"}, kernel.getDomain()[0], Scope::Outer)),
      evaluator.code.vectorVariable("vector", kernel.getDomain()[1], Scope::Inner)};
  std::string ofGrid = formatv("::ofGrid({0});\n", lengthOf(kernel, 0, "kRows"));
  KernelText text{.headers = {"skeletons/reduce.h"},
                  .body = "const auto row = Row<Config>" + ofGrid,
                  .ldsBytes = static_cast<int64_t>(*kernel.getThreads() * sizeof(uint64_t)),
                  .residents = parameterOf(kernel, "residents")};
  int64_t posts = 0, widest = 0;
  for (auto reduce : kernel.getBody()->getOps<ReduceOp>()) {
    int64_t bytes = isAnchor(reduce) ? partialBytesOf(reduce) : 0;
    posts += bytes / 4;
    widest = std::max(widest, bytes);
  }
  if (widest > 8) {
    // Its totals spill over into the room that a team would park values in.
    text.body = "const auto row = Row<Config, 1, 8>" + ofGrid;
    text.ldsBytes *= 2;
  }
  if (int64_t team = parameterOf(kernel, "team"); team > 1) {
    text.headers = {"skeletons/team_row.h"};
    text.body = "auto row = TeamRow<Config>::join(exchange, fault);\n";
    text.addExtent("kPosts", posts);
    text.exchangeSlots = kernel.getDomain()[0] * team * posts;
    text.linkedBlocks = team;
    text.ldsBytes += parkedBytesOf(kernel) * static_cast<int64_t>(*kernel.getThreads());
  }
  text.body += emitSweeps(kernel, evaluator, point, parameterOf(kernel, "keep"), "");
  text.addExtent("kRows", kernel.getDomain()[0]);
  text.addExtent("kColumns", kernel.getDomain()[1]);
  return text;
}

} // namespace rx
