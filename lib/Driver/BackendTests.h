#pragma once

#include "Compare.h"
#include "Workspace.h"

namespace rx {

inline constexpr const char *kBackendTestModel = "model.onnx";

/// One `test_data_set_N` folder of an ONNX backend test.
struct DataSet {
  NamedTensors inputs;
  /// The lengths of the inputs that are sequences, and which optionals are empty.
  std::map<std::string, SizeRange> dimensions;
  std::vector<TensorFile> outputs;
};

/// The folders at or under `root` that hold a model and a data set, sorted.
Result<std::vector<Path>> findBackendTests(const Path &root);

std::vector<Path> dataSetsOf(const Path &test);
Result<DataSet> readDataSet(Workspace &workspace, const Path &folder);

/// What ONNX's own runner allows an output of this type: its defaults, or those in `data.json`.
Result<Tolerance> readTolerance(const Path &test, ElementType element);

} // namespace rx
