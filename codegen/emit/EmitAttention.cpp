#include "ContractFunctors.h"
#include "Functor.h"
#include "Scalars.h"
#include "Skeletons.h"
#include "rx/IR/Attention.h"

namespace rx {
namespace {

using llvm::formatv;
constexpr auto kInner = Code::Scope::Inner;

/// The skeletons discard the keys past their count, so no load need wait to be tested. But a
/// gather must not take padding for an index.
void assumeCounted(KernelOp kernel, AttentionOp op, Evaluator &evaluator, AffineExpr key) {
  if (op.getThin() || kernel.getBody()->getOps<GatherOp>().empty())
    evaluator.live.assumeBelow(hostSizeAttrOf(op.getKeyCount()), key);
}

std::string emitOperand(KernelOp kernel, AttentionOp op, StringRef name, Value operand,
                        StringRef width) {
  Evaluator evaluator(kernel, parameterOf(kernel, width));
  Code &code = evaluator.code;
  bool isQuery = name == "query";
  Indices point =
      livePointIn(evaluator, shapeOf(operand), "vector", isQuery ? std::optional(1) : std::nullopt);
  if (!isQuery)
    assumeCounted(kernel, op, evaluator, point[1]);
  // Widening would wait for the load, which is to stay in flight.
  if (!isQuery && !op.getThin() && parameterOf(kernel, "exact_halves") != 0) {
    for (; auto view = operand.getDefiningOp<ViewOp>(); operand = view.getSource())
      point = code.simplifier.apply(view.getMap(), point);
    operand = operand.getDefiningOp<arith::ExtFOp>().getIn();
  }
  Lanes lanes = evaluator.evaluate(operand, point);
  if (!lanes.isVector)
    lanes = code.define(kInner, typeName(elementOf(operand)), true, lanes.name);
  code.line(kInner, "return {0};", lanes.name);
  return defineFunctor(name, "Index vector", evaluator);
}

std::string emitScore(KernelOp kernel, AttentionOp op) {
  int64_t width = parameterOf(kernel, "score_width");
  Evaluator evaluator(kernel, width);
  Indices point = livePointIn(evaluator, op.getScoreShape(), "vector", 1);
  assumeCounted(kernel, op, evaluator, point[2]);
  ValueRange arguments = op.getBody()->getArguments();
  evaluator.bind(arguments.front(), {"dots", true});
  for (auto [argument, term] : llvm::zip_equal(arguments.drop_front(), op.getTerms()))
    evaluator.bind(argument, evaluator.evaluate(term, point));
  Lanes score = evaluator.evaluate(op.getScore(), point);
  evaluator.code.line(kInner, "RX_EACH({0}) dots[e] = {1};", width, score.element());
  return defineFunctor("score", formatv("Index vector, Vec<float, {0}> &dots", width), evaluator);
}

std::string emitEpilogue(KernelOp kernel, AttentionOp op) {
  int64_t width = parameterOf(kernel, "width");
  Evaluator evaluator(kernel, width);
  Indices point = livePointIn(evaluator, kernel.getDomain(), "vector", 1);
  evaluator.bind(op, {"sums", true});
  for (unsigned result : llvm::seq(kernel.getNumResults()))
    evaluator.store(result, point, kInner);
  return defineFunctor("epilogue", formatv("Index vector, const Vec<float, {0}> &sums", width),
                       evaluator);
}

std::string unitOf(KernelOp kernel, AttentionOp op) {
  if (op.getHalves() == 0)
    return "LaneUnit";
  if (targetOf(kernel).groupMatrix)
    return formatv("GroupUnit<arch::GroupMatrixFromRegistersF16, {0}>", op.getHalves());
  return formatv("TransposedUnit<arch::MatrixF16, {0}, {1}>", op.getHalves(),
                 parameterOf(kernel, "fragments"));
}

/// Defines `name` as the value of `scalar`, which is all of the keys if it is null.
std::string emitScalar(KernelOp kernel, StringRef name, Value scalar) {
  Evaluator evaluator(kernel, 1);
  std::string value = scalar ? evaluator.evaluate(scalar, {}).name : "Config::kKeys";
  evaluator.code.line(kInner, "return I64({0});", value);
  return defineLambda(name, "", evaluator);
}

void finishTiled(KernelOp kernel, AttentionOp op, KernelText &text) {
  text.headers = {"skeletons/attention.h"};
  text.usesMatrixUnit = op.getHalves() != 0;
  text.config +=
      formatv("using Unit = {0};\nstatic constexpr int kHalves = {1};\n"
              "static constexpr bool kHasScore = {2}, kSoftmax = {3};\n"
              "static constexpr float kSlope = {4};\n",
              unitOf(kernel, op), op.getHalves(), op.getScore() != op.getBody()->getArgument(0),
              op.getSoftmax(), literalOf(op.getSlopeAttr()));
  text.body +=
      formatv("attend<Config, Running{0}<Config>>(span, query, key, value, score, epilogue);\n",
              op.getSoftmax() ? "Softmax" : "Scale");
}

void finishThin(KernelOp kernel, AttentionOp op, KernelText &text) {
  text.headers = {"skeletons/thin_attention.h"};
  int64_t splits = parameterOf(kernel, "splits"), rows = parameterOf(kernel, "tile_rows");
  ArrayRef<int64_t> shape = shapeOf(op);
  if (splits > 1) {
    text.exchangeSlots =
        shape[0] * llvm::divideCeilSigned(shape[1], rows) * (1 + splits * rows * (shape[2] + 2));
    text.linkedBlocks = splits;
  }
  text.body += formatv("ThinAttention<Config> block(span, {0});\n"
                       "if (!block.isNeeded())\n  return;\n"
                       "block.start(query);\n"
                       "block.sweep(key, value, score);\n",
                       splits > 1 ? "exchange, fault" : "nullptr, nullptr");
  text.config += formatv("static constexpr bool kHasLast = {0};\n", !op.getLast().empty());
  if (!op.getLast().empty())
    text.body += emitOperand(kernel, op, "lastKey", op.getLast()[0], "depth_width") +
                 emitOperand(kernel, op, "lastValue", op.getLast()[1], "value_width") +
                 "block.takeLast(lastKey, lastValue, score);\n";
  text.body += "block.finish(epilogue);\n";
}

} // namespace

KernelText emitAttention(KernelOp kernel) {
  AttentionOp op = *kernel.getBody()->getOps<AttentionOp>().begin();
  KernelText text{.ldsBytes = parameterOf(kernel, "lds_bytes"),
                  .residents = parameterOf(kernel, "residents")};
  Shape scores = op.getScoreShape();
  bool hasBand = op.getLower() + scores[1] > 1 || op.getUpper() < scores[2] - 1 || op.getReach();
  text.config = formatv("static constexpr bool kZeroesNan = {0}, kHasBand = {1}, kHasReach = {2};\n"
                        "static constexpr bool kHasKeyCount = {3}, kHasLiveQueries = {4};\n"
                        "static constexpr float kScale = {5};\n",
                        op.getZeroesNan(), hasBand, bool(op.getReach()), bool(op.getKeyCount()),
                        liveExtentOf(kernel, 1).has_value(), literalOf(op.getScaleAttr()));
  text.addExtent("kBatches", scores[0]);
  text.addExtent("kQueries", scores[1]);
  text.addExtent("kKeys", scores[2]);
  text.addExtent("kDepth", shapeOf(op.getKeys())[2]);
  text.addExtent("kColumns", shapeOf(op.getValues())[2]);
  text.addExtent("kLower", op.getLower());
  text.addExtent("kUpper", op.getUpper());

  text.body = emitOperand(kernel, op, "query", op.getQueries(), "depth_width");
  text.body += emitOperand(kernel, op, "key", op.getKeys(), "depth_width");
  text.body += emitOperand(kernel, op, "value", op.getValues(), "value_width");
  text.body += emitScore(kernel, op);
  text.body += emitEpilogue(kernel, op);
  text.body += emitScalar(kernel, "keyCount", op.getKeyCount());
  text.body += emitScalar(kernel, "reach", op.getReach());
  text.body += formatv("const AttentionSpan<Config> span({0}, {1}, keyCount(), reach());\n",
                       lengthOf(kernel, 0, "kBatches"), lengthOf(kernel, 1, "kQueries"));
  (op.getThin() ? finishThin : finishTiled)(kernel, op, text);
  return text;
}

} // namespace rx
