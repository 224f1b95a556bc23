#include "ContractFunctors.h"
#include "Scalars.h"
#include "Skeletons.h"
#include "rx/Analysis/Accesses.h"
#include "rx/Analysis/HiddenSums.h"
#include "rx/Analysis/Relayout.h"
#include "rx/Analysis/Uses.h"
#include "rx/IR/DepthSpans.h"
#include "rx/IR/MatrixUnit.h"

namespace rx {
namespace {

using llvm::formatv;
constexpr std::array<int64_t, 2> kSingleElement = {1, 1};
/// The depth between carries, in chunks of 8.
constexpr int kRunChunks = 16, kShortRunChunks = 4;
constexpr auto kInner = Code::Scope::Inner;

/// The point of the domain at a lane of `vector` of a line, which the skeleton calls its row.
Indices pointInLine(Evaluator &evaluator, KernelOp kernel) {
  ArrayRef<int64_t> domain = kernel.getDomain();
  int64_t rows = parameterOf(kernel, "interleave");
  Indices at = pointIn(evaluator.code, {domain[0], domain[1] / rows, domain[2] * rows}, "vector");
  return evaluator.live.spread({at[0], at[1] * rows + at[2] % rows, at[2].floorDiv(rows)});
}

std::string emitEstimate(KernelOp kernel, MatmulOp matmul, RepairOp repair) {
  Evaluator evaluator(kernel, parameterOf(kernel, "width"));
  Code &code = evaluator.code;
  Indices point = pointInLine(evaluator, kernel);
  evaluator.bind(matmul, {"sums", true});
  Lanes doubtful = evaluator.evaluate(repair.getDoubtful(), point);
  Lanes estimate = evaluator.evaluate(repair.getEstimate(), point);
  code.line(kInner, "RX_EACH({0}) doubtful[e] = {1};", code.width, doubtful.element());
  code.line(kInner, "RX_EACH({0}) sums[e] = {1};", code.width, estimate.element());
  return defineFunctor(
      "estimate",
      formatv("Index vector, Vec<float, {0}> &sums, Vec<bool, {0}> &doubtful", code.width),
      evaluator);
}

/// What `repair` compares magnitudes with, where it also doubts all that is not finite; else null.
Value thresholdOf(RepairOp repair) {
  auto either = repair.getDoubtful().getDefiningOp<arith::OrIOp>();
  if (!either)
    return {};
  for (Value test : either->getOperands())
    if (auto compare = test.getDefiningOp<arith::CmpFOp>();
        compare && compare.getPredicate() == arith::CmpFPredicate::OLT)
      return compare.getRhs();
  return {};
}

std::string emitThreshold(KernelOp kernel, RepairOp repair) {
  Evaluator evaluator(kernel, parameterOf(kernel, "width"));
  Code &code = evaluator.code;
  Value threshold = thresholdOf(repair);
  Lanes lanes =
      threshold ? evaluator.evaluate(threshold, pointInLine(evaluator, kernel)) : Lanes{"0.0f"};
  code.line(kInner, "return {0};", code.define(kInner, "float", true, lanes.element()).name);
  return defineFunctor("threshold", "Index vector", evaluator);
}

/// The stored values that `repair`'s are added to, where that is their only use; else zeros.
std::string emitAddend(KernelOp kernel, RepairOp repair) {
  Evaluator evaluator(kernel, parameterOf(kernel, "width"));
  Code &code = evaluator.code;
  Indices at = pointInLine(evaluator, kernel);
  Lanes lanes{"0.0f"};
  for (Value value = repair; value.hasOneUse();) {
    OpOperand &use = *value.use_begin();
    if (auto sum = dyn_cast<arith::AddFOp>(use.getOwner())) {
      Value other = sum->getOperand(1 - use.getOperandNumber()), source = beneathViews(other);
      if (isa<BlockArgument>(source) || splatOf(source))
        lanes = evaluator.evaluate(other, at);
      break;
    }
    auto view = dyn_cast<ViewOp>(use.getOwner());
    std::optional<AffineMap> inverse = view ? invertRelayout(view) : std::nullopt;
    if (!inverse)
      break;
    at = code.simplifier.apply(*inverse, at);
    value = view;
  }
  code.line(kInner, "return {0};", code.define(kInner, "float", true, lanes.element()).name);
  return defineFunctor("addend", "Index vector", evaluator);
}

std::string emitTerm(KernelOp kernel, RepairOp repair) {
  Evaluator evaluator(kernel, 1);
  Code &code = evaluator.code;
  Indices lhs = livePointIn(evaluator, shapeOf(repair.getLhs()), "k", 1), rhs = lhs;
  rhs[1] = evaluator.live.spread(2, code.variable({"column"}, kernel.getDomain()[2], kInner));
  Lanes a = evaluator.evaluate(repair.getLhs(), lhs), b = evaluator.evaluate(repair.getRhs(), rhs);
  Indices mask;
  if (repair.getMask())
    mask = code.simplifier.simplifyGuard(code.simplifier.apply(*repair.getMask(), lhs));
  code.line(kInner, "return {0} ? {1} * {2} : 0.0f;", code.printGuard(mask).name, a.name, b.name);
  return defineFunctor("term", "Index column, Index k", evaluator);
}

/// The skeleton hands over integer sums as the bits of floats.
void bindSums(Evaluator &evaluator, Value sums) {
  std::string integers = formatv("bitCast<Vec<I32, {0}>>(sums)", evaluator.code.width);
  evaluator.bind(sums, {elementOf(sums).isF32() ? "sums" : integers, true});
}

std::string emitEpilogue(KernelOp kernel, Value sums) {
  Evaluator evaluator(kernel, parameterOf(kernel, "width"));
  Indices point = pointInLine(evaluator, kernel);
  bindSums(evaluator, sums);
  for (unsigned result : llvm::seq(kernel.getNumResults()))
    evaluator.store(result, point, kInner);
  return defineFunctor("epilogue",
                       formatv("Index vector, const Vec<float, {0}> &sums", evaluator.code.width),
                       evaluator);
}

/// An epilogue that runs each cell as a row of the reduce skeleton.
std::string emitCells(KernelOp kernel, Value sums) {
  ArrayRef<int64_t> domain = kernel.getDomain(), cell = *kernel.getCell();
  Evaluator evaluator(kernel, parameterOf(kernel, "width"));
  Code &code = evaluator.code;
  auto outer = [&](const char *name, int64_t extent) {
    return code.variable({name}, extent, Code::Scope::Outer);
  };
  AffineExpr element = code.vectorVariable("vector", countOf(cell), kInner);
  Indices point = {outer("batch", domain[0]),
                   outer("cellRow", domain[1] / cell[0]) * cell[0] + element.floorDiv(cell[1]),
                   outer("cellColumn", domain[2] / cell[1]) * cell[1] + element % cell[1]};
  bindSums(evaluator, sums);
  return "auto epilogue = [&](Index batch, Index cellRow, Index cellColumn,\n"
         "                    const Row<Cell<Config>> &row, auto read) RX_LAMBDA {\n" +
         indented(emitSweeps(kernel, evaluator, evaluator.live.spread(point),
                             parameterOf(kernel, "cell_keep"), "const auto sums = read(vector);")) +
         "};\n";
}

/// What `TileProduct` takes after its operands.
std::string emitSpans(KernelOp kernel, MatmulOp matmul) {
  ArrayRef<int64_t> spans = spansOf(matmul);
  if (spans.empty() || liveExtentOf(kernel, 1))
    return "";
  std::string text = formatv(", Spans<{0}", kernel.getDomain()[1] * 2 / std::ssize(spans));
  for (int64_t k : spans)
    text += formatv(", {0}", k * bytesOf(elementOf(matmul.getLhs()[0])) / 16);
  return text + ">{}";
}

} // namespace

KernelText emitContract(KernelOp kernel) {
  MatmulOp matmul = *kernel.getBody()->getOps<MatmulOp>().begin();
  Value packed = matmul.getPacked()[0], fresh = matmul.getFresh(), sums = sumsOf(kernel);
  auto unit = static_cast<MatrixUnit>(parameterOf(kernel, "unit"));
  bool isWindow = unit == MatrixUnit::Window;
  auto [header, product] = isWindow ? std::pair("skeletons/window.h", "WindowProduct")
                           : fresh  ? std::pair("skeletons/patch_product.h", "PatchProduct")
                                    : std::pair("skeletons/tile_product.h", "TileProduct");
  KernelText text{.headers = {header, "skeletons/contract.h"},
                  .ldsBytes = parameterOf(kernel, "lds_bytes"),
                  .residents = parameterOf(kernel, "residents"),
                  .usesMatrixUnit = !isWindow};
  if (unit == MatrixUnit::Group)
    text.config = formatv("using Matrix = arch::GroupMatrix{0}F16<{1}>;\n",
                          fresh ? "FromRegisters" : "", parameterOf(kernel, "group_columns"));
  else if (!isWindow)
    text.config = formatv("using Matrix = arch::Matrix{0};\n",
                          elementOf(packed).isF32() ? "F32" : typeName(elementOf(packed)));
  ArrayRef<int64_t> cell = kernel.getCell().value_or(ArrayRef(kSingleElement));
  text.config +=
      formatv("static constexpr int kPlanes = {0}, kCellRows = {1}, kCellColumns = {2};\n",
              matmul.getPacked().size(), cell[0], cell[1]);
  text.config += formatv("static constexpr int kRunChunks = {0};\n",
                         matmul->hasAttr(kShortRunsAttr) ? kShortRunChunks : kRunChunks);
  text.config += formatv("static constexpr bool kRowsRange = {0}, kColumnsRange = {1};\n",
                         liveExtentOf(kernel, 1).has_value(), liveExtentOf(kernel, 2).has_value());
  Edge edge = edgeOf(kernel);
  text.config +=
      formatv("static constexpr I64 kEdgePerRow = {0}, kEdgePerColumn = {1}, kEdgeOffset = {2};\n",
              edge.perRow, edge.perColumn, edge.offset);
  text.addExtent("kBatches", kernel.getDomain()[0]);
  text.addExtent("kRows", kernel.getDomain()[1]);
  text.addExtent("kColumns", kernel.getDomain()[2]);
  text.addExtent("kDepthChunks",
                 shapeOf(packed)[2] / matmul.getTaps() * bytesOf(elementOf(packed)) / 16);

  if (fresh) {
    text.addExtent("kPositions", shapeOf(fresh)[1]);
    text.config +=
        formatv("static constexpr bool kHasWindow = {0};\n", matmul.getWindow().has_value());
    text.config += formatv("static constexpr int kTaps = {0};\nstatic constexpr bool kFreshIsRhs = "
                           "{1}, kScales = {2};\n",
                           matmul.getTaps(), fresh == matmul.getRhs()[0],
                           !kernel.getBody()->getOps<RepairOp>().empty());
    text.body = emitFreshOperand(kernel, matmul) + emitOperand(kernel, "packed", matmul.getPacked(),
                                                               fresh == matmul.getRhs()[0] ? 1 : 2);
  } else {
    text.body = emitOperand(kernel, "lhs", matmul.getLhs(), 1) +
                emitOperand(kernel, "rhs", matmul.getRhs(), 2);
  }
  std::string check = "NoRepair{}";
  for (auto repair : kernel.getBody()->getOps<RepairOp>()) {
    text.body += emitEstimate(kernel, matmul, repair);
    text.body += emitThreshold(kernel, repair);
    text.body += emitAddend(kernel, repair);
    text.body += emitTerm(kernel, repair);
    check =
        formatv("makeRepair<{0}>(estimate, threshold, addend, term)", shapeOf(repair.getLhs())[2]);
  }
  text.body += kernel.getCell() ? emitCells(kernel, sums) : emitEpilogue(kernel, sums);
  text.body += formatv(
      "Contraction<Config, {0}<Config>{4}> tile({5}, {6}, {7});\ntile.multiply({1});\n"
      "tile.{2}({3}, epilogue);\n",
      product,
      fresh ? "makeFresh(fetch, finish, window), packed" : "lhs, rhs" + emitSpans(kernel, matmul),
      kernel.getCell() ? "finishCells" : "finish", check,
      kernel.getScheduleAttr().contains("band") ? ", Config::kBand" : "",
      lengthOf(kernel, 0, "kBatches"), lengthOf(kernel, 1, "kRows"),
      lengthOf(kernel, 2, "kColumns"));
  return text;
}

} // namespace rx
