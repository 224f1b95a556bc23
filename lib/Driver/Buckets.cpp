#include "Buckets.h"

#include "Parallel.h"
#include "rx/Analysis/Cost.h"
#include "rx/Analysis/WeightOnly.h"
#include "rx/IR/Append.h"
#include "rx/IR/Control.h"

#include "mlir/AsmParser/AsmParser.h"

#include "llvm/Support/ScopedPrinter.h"

namespace rx {
namespace {
using Import = std::shared_ptr<ImportedModule>;

Result<Import> importFor(const SizeRanges &ranges, const OnnxFile &file, ModelOptions options,
                         const NamedTensors &samples = {}) {
  std::shared_ptr<Workspace> workspace = Workspace::create();
  SmallVector<Attribute> dimensions;
  for (const auto &[name, range] : ranges) {
    options.dimensions[name] = range;
    dimensions.push_back(DimensionAttr::get(workspace->context(), name, range.min, range.max));
  }
  OwningOpRef<ModuleOp> module = RX_TRY(workspace->import(file, options, samples));
  if (!ranges.empty())
    (*module)->setAttr(kBucketAttr, ArrayAttr::get(workspace->context(), dimensions));
  return std::make_shared<ImportedModule>(ImportedModule{workspace, std::move(module), ranges});
}

/// Null where the importer refuses: a part of the ranges may hold no size that suits the model.
std::vector<Import> importEach(ArrayRef<SizeRanges> parts, const OnnxFile &file,
                               const ModelOptions &options) {
  return *mapInParallel<Import>("Importing", parts.size(), [&](size_t index) -> Result<Import> {
    return importFor(parts[index], file, options).value_or(nullptr);
  });
}

/// The arithmetic of the products that have a weight as an operand.
double weightFlopsOf(ModuleOp module) {
  double flops = 0;
  for (auto function : module.getOps<func::FuncOp>()) {
    WeightOnly weightOnly(function);
    for (ContractOp product : function.getOps<ContractOp>())
      if (llvm::any_of(product->getOperands(), [&](Value in) { return weightOnly.contains(in); }))
        flops += static_cast<double>(flopsOf(product));
  }
  return flops;
}

/// Those of `ranges` that the products with weights grow with. One that only sets the length of a
/// cache or a mask hardly changes which kernels are best.
SizeRanges rangesWorthCutting(const SizeRanges &ranges, double flops, const OnnxFile &file,
                              const ModelOptions &options) {
  if (flops == 0 || ranges.size() == 1)
    return ranges;
  std::vector<SizeRanges> halved(ranges.size(), ranges);
  for (auto [probe, entry] : llvm::zip_equal(halved, ranges))
    probe[entry.first].max = entry.second.min + (entry.second.max - entry.second.min) / 2;
  SizeRanges worthCutting;
  for (auto [probe, entry] : llvm::zip_equal(importEach(halved, file, options), ranges))
    if (probe && weightFlopsOf(*probe->module) < flops)
      worthCutting.insert(entry);
  return worthCutting;
}

/// For each output, the dimensions in its shape that are read back from the GPU.
std::vector<std::set<std::string>> sizesReadBackBy(ModuleOp module, const SizeRanges &ranges) {
  FunctionOpInterface main = mainOf(module);
  std::vector<std::set<std::string>> names(outputCountOf(main));
  for (auto [index, ofOutput] : llvm::enumerate(names))
    if (auto shape = main.getResultAttrOfType<ExtentsAttr>(index, kTrueShapeAttr))
      for (auto [position, dimension] : llvm::enumerate(shape.getDimensions()))
        if (shape.getSizes().getValue().isFunctionOfSymbol(position) &&
            !ranges.contains(dimension.getName().str()))
          ofOutput.insert(dimension.getName().str());
  return names;
}

/// `sizes` over the dimensions as they are in `ranges`.
ExtentsAttr narrowed(ExtentsAttr sizes, const SizeRanges &ranges) {
  MLIRContext *context = sizes.getContext();
  SmallVector<DimensionAttr> dimensions;
  SmallVector<AffineExpr> symbols;
  for (DimensionAttr dimension : sizes.getDimensions()) {
    const SizeRange &range = ranges.at(dimension.getName().str());
    symbols.push_back(range.isFixed() ? getAffineConstantExpr(range.min, context)
                                      : getAffineSymbolExpr(dimensions.size(), context));
    if (!range.isFixed())
      dimensions.push_back(DimensionAttr::get(context, dimension.getName(), range.min, range.max));
  }
  AffineMap map =
      sizes.getSizes().getValue().replaceDimsAndSymbols({}, symbols, 0, dimensions.size());
  return ExtentsAttr::get(context, AffineMapAttr::get(map), dimensions);
}

/// The outputs' shapes hold only for sizes that `whole` takes. A bucket may take more, as where
/// one of its sizes is just 1, and broadcasts.
void inheritRequirements(ModuleOp whole, ImportedModule &bucket) {
  Attribute inherited = whole->getAttr(kRequiresAttr);
  if (!inherited)
    return;
  ModuleOp module = *bucket.module;
  Builder builder(module);
  SetVector<Attribute> checks;
  auto copy = cast<ArrayAttr>(parseAttribute(llvm::to_string(inherited), module.getContext()));
  for (ArrayAttr check : copy.getAsRange<ArrayAttr>())
    checks.insert(
        builder.getArrayAttr({narrowed(cast<ExtentsAttr>(check[0]), bucket.ranges), check[1]}));
  if (auto own = module->getAttrOfType<ArrayAttr>(kRequiresAttr))
    checks.insert_range(own);
  module->setAttr(kRequiresAttr, builder.getArrayAttr(checks.getArrayRef()));
}

} // namespace

SizeRanges rangesOf(const ModelOptions &options) {
  SizeRanges ranges = options.dimensions;
  std::erase_if(ranges, [](const auto &entry) { return entry.second.isFixed(); });
  return ranges;
}

Result<ImportedModel> importInBuckets(const OnnxFile &file, const ModelOptions &options,
                                      const NamedTensors &samples) {
  SizeRanges ranges = rangesOf(options);
  Import whole =
      RX_TRY(importFor(ranges, file, options, ranges.empty() ? samples : NamedTensors()));
  if (ranges.empty() || options.mostBuckets == 1)
    return ImportedModel{whole, {whole}};
  double flops = weightFlopsOf(*whole->module);
  SizeRanges cut = rangesWorthCutting(ranges, flops, file, options);
  // A cache has one capacity.
  std::erase_if(cut, [&](const auto &entry) { return isGrowing(*whole->module, entry.first); });
  std::vector<SizeRanges> parts = cutIntoBuckets(cut, flops, options.mostBuckets);
  if (parts.size() == 1)
    return ImportedModel{whole, {whole}};
  for (SizeRanges &part : parts)
    part.insert(ranges.begin(), ranges.end());

  ImportedModel model{whole, importEach(parts, file, options)};
  // A bucket must tell the runtime every size that the ports' shapes are written in.
  auto readBack = sizesReadBackBy(*whole->module, ranges);
  size_t unfit = std::erase_if(model.buckets, [&](const Import &bucket) {
    return !bucket || sizesReadBackBy(*bucket->module, ranges) != readBack;
  });
  for (const Import &bucket : model.buckets)
    inheritRequirements(*whole->module, *bucket);
  if (unfit > 0)
    model.buckets.push_back(whole);
  return model;
}

} // namespace rx
