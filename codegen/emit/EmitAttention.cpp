#include "ContractFunctors.h"
#include "Scalars.h"
#include "Skeletons.h"
#include "rx/IR/Attention.h"

namespace rx {
namespace {

using llvm::formatv;
constexpr auto kInner = Code::Scope::Inner;

std::string emitOperand(KernelOp kernel, StringRef name, Value operand, int64_t width) {
  Evaluator evaluator(kernel, width);
  Code &code = evaluator.code;
  Lanes lanes = evaluator.evaluate(operand, pointIn(code, shapeOf(operand), "vector"));
  if (!lanes.isVector)
    lanes = code.define(kInner, "float", true, lanes.name);
  code.line(kInner, "return {0};", lanes.name);
  return defineFunctor(name, "Index vector", evaluator);
}

std::string emitScore(KernelOp kernel, AttentionOp op) {
  int64_t width = parameterOf(kernel, "score_width");
  Evaluator evaluator(kernel, width);
  Indices point = pointIn(evaluator.code, op.getScoreShape(), "vector");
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
  Indices point = pointIn(evaluator.code, kernel.getDomain(), "vector");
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

} // namespace

KernelText emitAttention(KernelOp kernel) {
  AttentionOp op = *kernel.getBody()->getOps<AttentionOp>().begin();
  KernelText text{.headers = {"skeletons/attention.h"},
                  .ldsBytes = parameterOf(kernel, "lds_bytes"),
                  .residents = parameterOf(kernel, "residents"),
                  .usesMatrixUnit = op.getHalves() != 0};
  text.config =
      formatv("using Unit = {0};\nstatic constexpr int kHalves = {1};\n"
              "static constexpr bool kHasScore = {2}, kSoftmax = {3}, kZeroesNan = {4};\n"
              "static constexpr float kScale = {5}, kSlope = {6};\n",
              unitOf(kernel, op), op.getHalves(), op.getScore() != op.getBody()->getArgument(0),
              op.getSoftmax(), op.getZeroesNan(), literalOf(op.getScaleAttr()),
              literalOf(op.getSlopeAttr()));
  Shape scores = op.getScoreShape();
  text.addExtent("kBatches", scores[0]);
  text.addExtent("kQueries", scores[1]);
  text.addExtent("kKeys", scores[2]);
  text.addExtent("kDepth", shapeOf(op.getKeys())[2]);
  text.addExtent("kColumns", shapeOf(op.getValues())[2]);
  text.addExtent("kLower", op.getLower());
  text.addExtent("kUpper", op.getUpper());

  text.body = emitOperand(kernel, "query", op.getQueries(), parameterOf(kernel, "depth_width"));
  text.body += emitOperand(kernel, "key", op.getKeys(), parameterOf(kernel, "depth_width"));
  text.body += emitOperand(kernel, "value", op.getValues(), 1);
  text.body += emitScore(kernel, op);
  text.body += emitEpilogue(kernel, op);
  text.body += formatv("attend<Config, Running{0}<Config>>(query, key, value, score, epilogue);\n",
                       op.getSoftmax() ? "Softmax" : "Scale");
  return text;
}

} // namespace rx
