#include "compare-ranges.h"

#include "rx/IR/Control.h"
#include "rx/IR/Ranged.h"
#include "rx/Import/ImportOnnx.h"
#include "rx/Reference/Model.h"

#include "mlir/AsmParser/AsmParser.h"
#include "mlir/IR/Verifier.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/ScopedPrinter.h"

#include <random>

namespace rx {
namespace {
using reference::Tensor;
using Dimensions = std::map<std::string, SizeRange>;

constexpr int kTrials = 7;

bool isClose(const Tensor &got, const Tensor &wanted) {
  return got.type == wanted.type && got.ints == wanted.ints &&
         llvm::equal(got.floats, wanted.floats, [](double a, double b) {
           return a == b || (std::isnan(a) && std::isnan(b)) ||
                  (std::isfinite(b) && std::abs(a - b) <= 1e-6 * (1 + std::abs(b)));
         });
}

class Comparison {
public:
  Comparison(StringRef path, Dimensions ranges) : file(path), ranges(std::move(ranges)) {}

  std::string run() {
    OwningOpRef<ModuleOp> ranged = import(context, ranges);
    if (!ranged)
      return "refused " + message;
    if (failed(verify(*ranged)))
      return "wrong IR: " + message;
    int equal = 0, lenient = 0;
    std::string strict;
    for (int trial : llvm::seq(kTrials)) {
      Dimensions sizes = drawSizes(trial);
      std::vector<Tensor> inputs = drawInputs(mainOf(*ranged), sizes);
      FailureOr<std::vector<Tensor>> wanted = runExactly(sizes, inputs);
      auto got = reference::evaluateModel(*ranged, inputs);
      std::string where =
          listOf(sizes, [](auto &size) { return toText(size.first, "=", size.second.max); });
      if (succeeded(wanted) && succeeded(got) && !llvm::equal(*got, *wanted, isClose))
        return "wrong at " + where;
      if (succeeded(wanted) && failed(got))
        strict = "failed at " + where + ": " + message;
      equal += succeeded(wanted) && succeeded(got) ? 1 : 0;
      lenient += failed(wanted) && succeeded(got) ? 1 : 0;
    }
    return strict.empty() ? toText("equal ", equal, " lenient ", lenient) : strict;
  }

private:
  OwningOpRef<ModuleOp> import(MLIRContext &into, const Dimensions &sizes) {
    into.getDiagEngine().registerHandler([&](Diagnostic &error) { message = error.str(); });
    ImportOptions options;
    for (const auto &[name, range] : sizes)
      options.dimensions[name] = range;
    return importOnnx(&into, file, options);
  }

  FailureOr<std::vector<Tensor>> runExactly(const Dimensions &sizes, std::vector<Tensor> inputs) {
    // A context holds the weights of one import.
    MLIRContext own(MLIRContext::Threading::DISABLED);
    auto moveTo = [](MLIRContext &to, std::vector<Tensor> &tensors) {
      for (Tensor &tensor : tensors)
        tensor.type = cast<RankedTensorType>(parseType(llvm::to_string(tensor.type), &to));
    };
    OwningOpRef<ModuleOp> exact = import(own, sizes);
    if (!exact)
      return failure();
    moveTo(own, inputs);
    auto outputs = reference::evaluateModel(*exact, inputs);
    if (succeeded(outputs))
      moveTo(context, *outputs);
    return outputs;
  }

  /// The smallest sizes, the largest, and then any.
  Dimensions drawSizes(int trial) {
    Dimensions sizes = ranges;
    for (SizeRange &range : llvm::make_second_range(sizes)) {
      auto any = range.min + static_cast<int64_t>(random() % (range.max - range.min + 1));
      range.min = range.max = trial == 0 ? range.min : trial == 1 ? range.max : any;
    }
    return sizes;
  }

  /// Integers are 0 or 1, so that they suit most uses.
  std::vector<Tensor> drawInputs(FunctionOpInterface main, const Dimensions &sizes) {
    std::vector<Tensor> inputs;
    for (auto [index, type] : llvm::enumerate(main.getArgumentTypes())) {
      if (main.getArgAttr(index, kHostSizeAttr))
        continue;
      Tensor &input = inputs.emplace_back(cast<RankedTensorType>(type));
      if (auto shape = main.getArgAttrOfType<ExtentsAttr>(index, kRangedShapeAttr)) {
        auto symbols = llvm::map_to_vector(shape.getDimensions(), [&](DimensionAttr dimension) {
          return getAffineConstantExpr(sizes.at(dimension.getName().str()).max, &context);
        });
        input.type = input.type.clone(shape.getSizes()
                                          .getValue()
                                          .replaceDimsAndSymbols({}, symbols, 0, 0)
                                          .getConstantResults());
      }
      for (int64_t left = input.type.getNumElements(); left > 0; --left)
        if (input.isFloat())
          input.floats.push_back(static_cast<double>(random() % 256) / 64 - 2);
        else
          input.ints.push_back(static_cast<int64_t>(random() % 2));
    }
    return inputs;
  }

  MLIRContext context{MLIRContext::Threading::DISABLED};
  OnnxFile file;
  Dimensions ranges;
  std::string message;
  std::mt19937 random{0};
};

} // namespace

std::string compareRanges(StringRef line) {
  SmallVector<StringRef> words(llvm::split(line, '\t'));
  Dimensions ranges;
  for (StringRef word : llvm::drop_begin(words))
    ranges[word.rsplit('=').first.str()] = SizeRange::parse(word.rsplit('=').second).value();
  return Comparison(words.front(), ranges).run();
}

} // namespace rx
