#include "rx/Emit/EmitHip.h"

#include "Scalars.h"
#include "Skeletons.h"
#include "rx/Analysis/Accesses.h"

#include "llvm/ADT/StringExtras.h"

namespace rx {
namespace {

using llvm::formatv;

/// Stands for the kernel's name until equal kernels have been merged.
constexpr StringLiteral kNameSlot = "@";
/// What comes before the slots in skeletons/team.h.
constexpr int64_t kExchangeHeaderBytes = 128;

/// Text from the IR becomes code only if it is a plain word.
bool isWord(StringRef text) {
  return !text.empty() && llvm::all_of(text, [](char c) { return llvm::isLower(c) || c == '_'; });
}

LogicalResult checkComputable(Block &block) {
  for (Operation &op : block.without_terminator()) {
    Type element = elementOf(op.getResult(0));
    bool isKnown = isElementwise(&op) ? !scalarExpression(&op, {}).empty()
                                      : isa<ViewOp, ConcatOp, ReduceOp, GatherOp, IotaOp>(op) ||
                                            isAnchor(&op) || splatOf(op.getResult(0));
    if (!isKnown || typeName(element).empty())
      return emitError(op.getLoc()) << "kernels cannot compute " << op.getName() << " on "
                                    << element << "; cast its operands to float32";
    if (op.getNumRegions() == 1 && failed(checkComputable(op.getRegion(0).front())))
      return failure();
  }
  return success();
}

LogicalResult checkPrintable(KernelOp kernel) {
  if (!kernel.getSchedule() || !kernel.getThreads())
    return kernel.emitOpError("has no schedule; run --rx-pipeline before --emit-hip");
  bool isPlain = isWord(kernel.getLabel()) &&
                 llvm::all_of(*kernel.getSchedule(), [](NamedAttribute parameter) {
                   auto value = dyn_cast<IntegerAttr>(parameter.getValue());
                   return isWord(parameter.getName()) && value && value.getInt() >= 0;
                 });
  auto isWidth = [&](StringRef name) {
    return parameterOf(kernel, name) >= 1 && parameterOf(kernel, name) <= 16;
  };
  if (kernel->hasAttr(kLiveAttr) && !Liveness::of(kernel))
    return kernel.emitOpError("has malformed live sizes");
  if (!isPlain || !isWidth("width") || !isWidth("interleave"))
    return kernel.emitOpError("has a malformed label or schedule");

  return checkComputable(*kernel.getBody());
}

std::string configOf(KernelOp kernel, const KernelText &text) {
  int64_t largest = *llvm::max_element(kernel.getDomain());
  for (auto matmul : kernel.getBody()->getOps<MatmulOp>())
    largest = std::max({largest * parameterOf(kernel, "interleave"), shapeOf(matmul.getLhs()[0])[2],
                        shapeOf(matmul.getRhs()[0])[1]});
  std::string config = formatv("using Index = {0};\n{1}static constexpr int kThreads = {2};\n",
                               indexType(largest), text.config, *kernel.getThreads());
  for (NamedAttribute parameter : kernel.getScheduleAttr())
    config += formatv("static constexpr int k{0} = {1};\n",
                      llvm::convertToCamelFromSnakeCase(parameter.getName(), true),
                      cast<IntegerAttr>(parameter.getValue()).getInt());
  return config;
}

std::string parametersOf(KernelOp kernel, bool reportsFaults, bool exchanges) {
  SmallVector<std::string> parameters;
  for (auto [index, input] : llvm::enumerate(kernel.getInputs()))
    parameters.push_back(
        formatv("const {0} *__restrict__ in{1}", typeName(elementOf(input)), index));
  for (auto [index, result] : llvm::enumerate(kernel.getResults()))
    parameters.push_back(formatv("{0} *__restrict__ out{1}", typeName(elementOf(result)), index));
  if (reportsFaults)
    parameters.push_back("int *__restrict__ fault");
  if (exchanges)
    parameters.push_back("U64 *exchange");
  parameters.append(liveParametersOf(kernel));
  return llvm::join(parameters, ",\n    ");
}

KernelText emitSkeleton(KernelOp kernel) {
  switch (kernel.getSkeleton()) {
  case Skeleton::Map:
    return emitMap(kernel);
  case Skeleton::Reduce:
    return emitReduce(kernel);
  case Skeleton::Scan:
    return emitScan(kernel);
  case Skeleton::Contract:
    return emitContract(kernel);
  case Skeleton::Attention:
    return emitAttention(kernel);
  case Skeleton::Recurrence:
    return emitRecurrence(kernel);
  case Skeleton::Indexed:
    return emitIndexed(kernel);
  }
  llvm_unreachable("unknown skeleton");
}

} // namespace

FailureOr<EmittedModule> emitHip(ModuleOp module) {
  const Target &target = targetOf(module);
  if (!module->hasAttr(kTargetAttr))
    return emitError(module.getLoc(), "the module has no kernels yet; add --rx-pipeline");
  EmittedModule emitted;
  const std::array<StringRef, 2> commonHeaders = {target.header, "math.h"};
  SetVector<StringRef> headers(llvm::from_range, commonHeaders);
  llvm::StringMap<size_t> indexByText;

  WalkResult result = module.walk([&](KernelOp kernel) {
    if (failed(checkPrintable(kernel)))
      return WalkResult::interrupt();
    KernelText text = emitSkeleton(kernel);
    SetVector<StringRef> ownHeaders(llvm::from_range, commonHeaders);
    ownHeaders.insert_range(text.headers);
    kernel.walk([&](Operation *op) {
      if (isa<math::MathDialect>(op->getDialect()) && elementOf(op->getResult(0)).isF64())
        ownHeaders.insert("math64.h");
    });
    headers.insert_range(ownHeaders);
    bool exchanges = text.exchangeSlots > 0;
    bool reportsFaults = exchanges || !kernel.getBody()->getOps<GatherOp>().empty();
    std::string code = formatv(
        "\nnamespace rx {{\nstruct {0}_config {{\n{1}};\nRX_{6}KERNEL({2}, {3}) {0}(\n    {4}) {{\n"
        "  using Config = {0}_config;\n  using Index = Config::Index;\n{5}}\n"
        "RX_EXPORT({0}, {2})\n} // namespace rx\n",
        kNameSlot, indented(configOf(kernel, text)), *kernel.getThreads(), text.residents,
        parametersOf(kernel, reportsFaults, exchanges),
        indented(livePrologueOf(kernel) + text.body), text.usesMatrixUnit ? "MATRIX_" : "");

    auto [entry, isNew] = indexByText.try_emplace(code, emitted.kernels.size());
    emitted.kernelIndex[kernel] = entry->second;
    if (isNew) {
      std::string name = formatv("{0}_{1}", kernel.getLabel(), entry->second);
      emitted.kernels.push_back({name, llvm::join(llvm::split(code, kNameSlot), name),
                                 static_cast<int64_t>(*kernel.getThreads()),
                                 target.isAmd ? 0 : text.ldsBytes, reportsFaults,
                                 exchanges ? kExchangeHeaderBytes + 8 * text.exchangeSlots : 0,
                                 text.linkedBlocks, ownHeaders.getArrayRef().vec()});
    }
    return WalkResult::advance();
  });
  if (result.wasInterrupted())
    return failure();
  emitted.headers.assign(headers.begin(), headers.end());
  emitted.prelude = deviceHeaderText(emitted.headers);
  return emitted;
}

} // namespace rx
