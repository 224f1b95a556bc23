// rx-interpret MODEL [INPUT.pb...]: runs the importer and the reference, with no compiler between
// them. Each output is printed as a line with its type, followed by its bytes.
//
// With no arguments, it answers each line of its input as compare-ranges.h says.

#include "compare-ranges.h"
#include "rx/IR/Control.h"
#include "rx/Import/ImportOnnx.h"
#include "rx/Reference/Model.h"

#include "mlir/IR/Verifier.h"
#include "llvm/Support/InterleavedRange.h"

#include <iostream>

using namespace rx;

constexpr int kFailed = 1, kRefused = 2;

int main(int argc, char **argv) {
  if (argc == 1) {
    for (std::string line; std::getline(std::cin, line);)
      std::cout << compareRanges(line) << '\n' << std::flush;
    return 0;
  }
  MLIRContext context(MLIRContext::Threading::DISABLED);
  FailureOr<OnnxInterface> interface = readOnnxInterface(&context, argv[1]);
  if (failed(interface))
    return kRefused;
  ImportOptions options;
  for (auto [name, path] : llvm::zip(interface->inputs, ArrayRef(argv + 2, argv + argc))) {
    FailureOr<TensorFile> file = readTensorProto(&context, path);
    if (failed(file))
      return kRefused;
    options.samples[name] = file->tensor;
  }
  OwningOpRef<ModuleOp> module = importOnnx(&context, argv[1], options);
  if (!module)
    return kRefused;
  if (failed(verify(*module)))
    return kFailed;

  FunctionOpInterface function = mainOf(*module);
  reference::Options fed;
  for (const auto &[name, sample] : options.samples)
    fed.overrides[name] =
        reference::Tensor::fromBytes(irTypeOf(&context, sample.type), bytesIn(sample));
  std::vector<reference::Tensor> inputs;
  for (unsigned index : llvm::seq(function.getNumArguments()))
    inputs.push_back(fed.overrides.at(function.getArgAttrOfType<StringAttr>(index, kNameAttr)));
  FailureOr<std::vector<reference::Tensor>> outputs =
      reference::evaluateModel(*module, inputs, fed);
  if (failed(outputs))
    return kFailed;
  for (auto [index, output] : llvm::enumerate(*outputs)) {
    std::vector<char> bytes = output.toBytes();
    llvm::outs() << (function.getResultAttr(index, kUnsignedAttr) ? "u" : "")
                 << output.type.getElementType() << ' '
                 << llvm::interleaved(output.type.getShape(), " ") << '\n'
                 << StringRef(bytes.data(), bytes.size());
  }
}
