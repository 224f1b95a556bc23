// The input is a model. Its metadata stand for options: `--cache-in-place`, `--bound NAME`, and
// otherwise the name of a dimension.
#include "Harness.h"
#include "rx/Import/ImportOnnx.h"

#include "mlir/IR/Verifier.h"
#include "onnx/onnx_pb.h"

using namespace rx;
using namespace rx::fuzz;

/// MLIR's allocator would poison memory here that its uninstrumented half then hands out.
extern "C" const char *__asan_default_options() { return "allow_user_poisoning=0"; }

static ImportOptions optionsOf(const onnx::ModelProto &model) {
  ImportOptions options;
  for (const onnx::StringStringEntryProto &entry : model.metadata_props()) {
    StringRef name = entry.key();
    Result<SizeRange> range = SizeRange::parse(entry.value());
    if (name == "--cache-in-place")
      options.cacheInPlace = true;
    else if (range && name.consume_front("--bound "))
      options.bounds[name] = range->max;
    else if (range)
      options.dimensions[name] = *range;
  }
  return options;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  onnx::ModelProto model;
  model.ParseFromArray(data, static_cast<int>(size));
  MLIRContext context(MLIRContext::Threading::DISABLED);
  std::vector<std::string> errors;
  ScopedDiagnosticHandler handler(&context,
                                  [&](Diagnostic &error) { errors.push_back(error.str()); });
  Path path = scratchFile("model.onnx", textOf(data, size));
  OwningOpRef<ModuleOp> module = importOnnx(&context, path.string(), optionsOf(model));
  if (!module) {
    expect(errors.size() == 1, "a refusal has one message");
    // Keeps it out of the corpus, where its mutations would mostly stop at the same place.
    return -1;
  }
  ++acceptedCount;
  bool isValid = succeeded(mlir::verify(*module));
  expect(isValid, "the IR is valid: " + listOf(errors, std::identity()));
  return 0;
}
