#include "ContractFunctors.h"

#include "Functor.h"

#include "Scalars.h"
#include "rx/Analysis/Accesses.h"
#include "rx/Analysis/Uses.h"
#include "rx/IR/Builder.h"

namespace rx {
namespace {

constexpr auto kInner = Code::Scope::Inner;

/// The element of the largest input that `value[indices]` is computed from, if elementwise work and
/// views alone lead there; and the conditions under which it is used.
struct Stream {
  Value value;
  Indices indices, guard;
  /// Whether another operand, which some of those conditions do not cover, may read it too.
  bool mayBeShared = false;

  static Stream of(Value value, const Indices &indices, IndexSimplifier &simplifier) {
    Stream stream{value, indices, {}};
    bool hasForked = false;
    while (Operation *op = stream.value.getDefiningOp()) {
      hasForked |=
          llvm::count_if(op->getOperands(), [](Value operand) { return !splatOf(operand); }) > 1;
      if (auto view = dyn_cast<ViewOp>(op)) {
        if (view.getGuard()) {
          stream.guard.append(simplifier.apply(*view.getGuard(), stream.indices));
          stream.mayBeShared |= hasForked;
        }
        stream.indices = simplifier.apply(view.getMap(), stream.indices);
      } else if (!isElementwise(op)) {
        return {value, indices, {}};
      }
      stream.value = *llvm::max_element(
          op->getOperands(), [](Value a, Value b) { return sizeBeneath(a) < sizeBeneath(b); });
    }
    return elementOf(stream.value).isF32() ? stream : Stream{value, indices, {}};
  }

  static int64_t sizeBeneath(Value value) {
    value = beneathViews(value);
    return splatOf(value) ? 0 : countOf(value);
  }
};

void returnChunk(Code &code, const Lanes &lanes) {
  code.line(kInner, "return {0};",
            lanes.isVector ? lanes.name : code.define(kInner, "float", true, lanes.name).name);
}

Indices pointInFresh(Evaluator &evaluator, MatmulOp matmul) {
  Value fresh = matmul.getFresh();
  std::optional<int64_t> rowAxis;
  if (!matmul.getWindow())
    rowAxis = fresh == matmul.getLhs()[0] ? 1 : 2;
  return livePointIn(evaluator, shapeOf(fresh), "chunk", rowAxis);
}

/// How many elements of `buffer` may be read whatever the sizes.
int64_t safeCountOf(Evaluator &evaluator, BlockArgument buffer) {
  std::optional<LiveIndices::DenseSize> dense = evaluator.live.denseSizeOf(buffer.getArgNumber());
  return !dense ? countOf(buffer) : dense->mayBeEmpty ? 0 : dense->rowLength;
}

/// Neighbouring elements of a kernel input, or zeros where a condition fails.
struct DirectRead : Access {
  Indices guard;
};

/// Matches where all lanes of `value[indices]` are one aligned read of that kind.
std::optional<DirectRead> matchDirectRead(Evaluator &evaluator, Value value, Indices indices) {
  Code &code = evaluator.code;
  Indices guard;
  while (auto view = value.getDefiningOp<ViewOp>()) {
    if (view.getGuard()) {
      if (*view.getFill() != identityOf(Combiner::Add, elementOf(view)))
        return std::nullopt;
      guard.append(code.simplifier.apply(*view.getGuard(), indices));
    }
    indices = code.simplifier.apply(view.getMap(), indices);
    value = view.getSource();
  }
  auto buffer = dyn_cast<BlockArgument>(value);
  if (!buffer || safeCountOf(evaluator, buffer) < code.width)
    return std::nullopt;

  guard = guardOfVector(guard, code.lane, code.width, code.simplifier);
  guard.append(guardOfVector(evaluator.live.guardOf(buffer.getArgNumber(), indices), code.lane,
                             code.width, code.simplifier));
  if (llvm::any_of(guard, [&](AffineExpr condition) { return code.variesByLane(condition); }))
    return std::nullopt;
  AffineExpr first = firstOfVector(evaluator.live.offsetOf(buffer.getArgNumber(), indices),
                                   code.lane, code.width, code.simplifier);
  return first ? std::optional(DirectRead{{buffer, first}, guard}) : std::nullopt;
}

/// Loads with nothing that waits for them, so that they are in flight during the products.
std::string emitFetch(KernelOp kernel, MatmulOp matmul) {
  Evaluator evaluator(kernel, 8);
  Code &code = evaluator.code;
  Stream stream = Stream::of(matmul.getFresh(), pointInFresh(evaluator, matmul), code.simplifier);
  auto buffer = dyn_cast<BlockArgument>(stream.value);
  if (!buffer) {
    returnChunk(code, evaluator.evaluate(stream.value, stream.indices));
    return defineFunctor("fetch", "Index chunk", evaluator);
  }
  // Only a dense buffer lacks the memory for elements that are not live.
  if (evaluator.live.denseSizeOf(buffer.getArgNumber()))
    stream.guard.append(evaluator.live.guardOf(buffer.getArgNumber(), stream.indices));
  Indices guard = guardOfVector(stream.guard, code.lane, code.width, code.simplifier);
  AffineExpr offset = evaluator.live.offsetOf(buffer.getArgNumber(), stream.indices);
  int64_t stride = LinearForm::of(offset).factorOf(code.lane);
  AffineExpr first = code.simplifier.simplify(offset - code.lane * stride);
  if (!stream.mayBeShared && stride > 1 && stride * 7 < safeCountOf(evaluator, buffer) &&
      !code.variesByLane(first) &&
      llvm::none_of(guard, [&](AffineExpr condition) { return code.variesByLane(condition); }))
    code.line(kInner, "return loadEvery<{0}, {1}>(in{2}, {4}, {3});", stride, countOf(buffer),
              buffer.getArgNumber(), code.printGuard(guard).name, code.print(first));
  else
    returnChunk(code, evaluator.load(buffer, stream.indices));
  return defineFunctor("fetch", "Index chunk", evaluator);
}

std::string emitFinish(KernelOp kernel, MatmulOp matmul) {
  Value fresh = matmul.getFresh();
  Evaluator evaluator(kernel, 8);
  Indices point = pointInFresh(evaluator, matmul);
  Stream stream = Stream::of(fresh, point, evaluator.code.simplifier);
  auto isStream = [&](const Evaluator::Element &element) {
    return element.first == stream.value.getAsOpaquePointer() &&
           llvm::equal(element.second, llvm::map_range(stream.indices, [](AffineExpr index) {
                         return index.getAsOpaquePointer();
                       }));
  };
  Lanes fetched{"fetched", true};
  if (auto buffer = dyn_cast<BlockArgument>(stream.value))
    fetched = evaluator.keepLive(buffer, stream.indices, [&] { return fetched; });
  evaluator.recall = [&](const Evaluator::Element &element, Type) {
    return isStream(element) ? std::optional(fetched) : std::nullopt;
  };
  evaluator.computed = [](const Evaluator::Element &, const Lanes &) {};
  returnChunk(evaluator.code, stream.value == fresh ? fetched : evaluator.evaluate(fresh, point));
  return defineFunctor("finish", "Index chunk, const Eight &fetched", evaluator);
}

std::string emitWindow(KernelOp kernel, MatmulOp matmul) {
  Code code(kernel.getContext(), 1);
  Indices at = {
      code.variable({"index"}, std::max(kernel.getDomain()[1], kernel.getDomain()[2]), kInner),
      code.variable({"tap"}, matmul.getTaps(), kInner)};
  AffineExpr position =
      matmul.getWindow() ? code.simplifier.apply(*matmul.getWindow(), at)[0] : at[0];
  code.line(kInner, "return Index({0});", code.print(position));
  std::string body = code.take(Code::Scope::Outer);
  return "auto window = [](Index index, Index tap) RX_LAMBDA {\n" +
         indented(body + code.take(kInner)) + "};\n";
}

} // namespace

std::string defineFunctor(StringRef name, const Twine &parameters, Evaluator &evaluator) {
  return defineLambda(name, "Index batch, Index row, " + parameters, evaluator);
}

Indices pointIn(Code &code, ArrayRef<int64_t> shape, StringRef last) {
  return code.simplifier.simplify({code.variable({"batch"}, shape[0], kInner),
                                   code.variable({"row"}, shape[1], kInner),
                                   code.vectorVariable(last, shape[2], kInner)});
}

Indices livePointIn(Evaluator &evaluator, ArrayRef<int64_t> shape, StringRef last,
                    std::optional<int64_t> rowAxis) {
  Indices point = pointIn(evaluator.code, shape, last);
  point[0] = evaluator.live.spread(0, point[0]);
  if (rowAxis)
    point[1] = evaluator.live.spread(*rowAxis, point[1]);
  return point;
}

std::string emitOperand(KernelOp kernel, StringRef name, ValueRange planes, int64_t rowAxis) {
  Evaluator evaluator(kernel, 16 / bytesOf(elementOf(planes[0])));
  Code &code = evaluator.code;
  Indices point = livePointIn(evaluator, shapeOf(planes[0]), "chunk", rowAxis);
  for (auto [index, plane] : llvm::enumerate(planes)) {
    if (auto read = matchDirectRead(evaluator, plane, point)) {
      code.line(kInner, "sink.copy({0}, in{1}, {2}, {3});", index, read->buffer.getArgNumber(),
                code.print(read->offset), code.printGuard(read->guard).name);
      continue;
    }
    Lanes lanes = evaluator.evaluate(plane, point);
    if (!lanes.isVector)
      lanes = code.define(kInner, typeName(elementOf(plane)), true, lanes.name);
    code.line(kInner, "sink.put({0}, {1});", index, lanes.name);
  }
  return defineFunctor(name, "Index chunk, auto &sink", evaluator);
}

std::string emitFreshOperand(KernelOp kernel, MatmulOp matmul) {
  return emitFetch(kernel, matmul) + emitFinish(kernel, matmul) + emitWindow(kernel, matmul);
}

} // namespace rx
