#include "Model.h"

#include "../support/Testing.h"
#include "Compare.h"
#include "RandomInputs.h"
#include "rx/Import/HostTypes.h"
#include "rx/Reference/Reference.h"

#include <onnx/defs/parser.h>

#include <fstream>

namespace rx {

std::string readInput(const std::string &name) {
  return std::string(orThrow(mapFile(Path(RX_INPUTS) / name)).view);
}

static void addWeights(onnx::GraphProto &graph, std::mt19937_64 &random) {
  for (int index = graph.input_size() - 1; index >= 0; --index) {
    const onnx::ValueInfoProto &input = graph.input(index);
    if (!input.name().starts_with("w_"))
      continue;
    onnx::TensorProto &weight = *graph.add_initializer();
    weight.set_name(input.name());
    weight.set_data_type(onnx::TensorProto::FLOAT);
    int64_t count = 1;
    for (const auto &axis : input.type().tensor_type().shape().dim()) {
      weight.add_dims(axis.dim_value());
      count *= axis.dim_value();
    }
    while (weight.float_data_size() < count)
      weight.add_float_data(std::normal_distribution<float>(0, 0.1)(random));
    graph.mutable_input()->DeleteSubrange(index, 1);
  }
}

Model::Model(const std::string &text, PipelineOptions given) : options(given) {
  onnx::ModelProto model;
  if (auto status = onnx::OnnxParser::Parse(model, text.c_str()); !status.IsOK())
    throw std::runtime_error(status.ErrorMessage());
  addWeights(*model.mutable_graph(), random);
  TemporaryFolder folder;
  std::ofstream(folder.path / "model.onnx") << model.SerializeAsString();
  imported = orThrow(workspace->import(folder.path / "model.onnx", {}));
  rewritten = orThrow(workspace->transform(
      *imported, [&](OpPassManager &passes) { buildRewriteStage(passes, options); }));
  options.force = false;
}

Module Model::fuse(ModuleOp module) {
  return orThrow(workspace->transform(
      module, [&](OpPassManager &passes) { buildFusionStage(passes, options); }));
}

Module Model::schedule(ModuleOp module) {
  return orThrow(workspace->transform(module, buildScheduleStage));
}

EmittedModule Model::emit(ModuleOp scheduled) {
  return orThrow(workspace->check(emitHip(scheduled)));
}

Package Model::package(ModuleOp scheduled) {
  return orThrow(packageKernels(*workspace, *imported, scheduled, precisionName(),
                                /*buildsCode=*/false))
      .package;
}

/// Sets an element near the end, which is in the last tile of every axis.
static void replaceElement(HostTensor &tensor, int64_t fromEnd, double value) {
  if (!tensor.type.element.isFloat())
    return;
  std::string bytes(tensor.data.view);
  tensor.type.element.store(value, &bytes[bytes.size() - fromEnd * tensor.type.element.bytes]);
  tensor.data = Bytes::own(std::move(bytes));
}

Model::Run Model::prepareRun(const Package &package, bool isAwkward) {
  Run run;
  for (const Port &port : package.inputs) {
    HostType type = port.typeAt({});
    run.inputs[port.name] = {type, randomElements(port, type.count(), random)};
  }
  if (isAwkward) {
    replaceElement(run.inputs[package.inputs.front().name], 1, NAN);
    replaceElement(run.inputs[package.inputs.back().name], 2, 200);
  }
  std::vector<reference::Tensor> arguments;
  for (const Port &port : package.inputs) {
    const HostTensor &input = run.inputs[port.name];
    arguments.push_back(
        reference::Tensor::fromBytes(irTypeOf(workspace->context(), input.type), bytesIn(input)));
  }
  auto results = orThrow(workspace->check(
      reference::evaluate(imported->lookupSymbol<func::FuncOp>(kMainFunction), arguments)));
  for (auto [port, result] : llvm::zip_equal(package.outputs, results))
    run.expected.push_back({port.typeAt({}), Bytes::own(result.toBytes())});
  return run;
}

Result<> Model::check(const Package &package, std::shared_ptr<Device> device) {
  if (runs.empty())
    runs = {prepareRun(package, /*isAwkward=*/false), prepareRun(package, /*isAwkward=*/true)};
  std::unique_ptr<Session> session = RX_TRY(Session::create(package, std::move(device)));
  for (auto [number, run] : llvm::enumerate(runs)) {
    std::vector<HostTensor> actual = RX_TRY(session->runOnHost(run.inputs));
    for (auto [port, got, wanted] : llvm::zip_equal(package.outputs, actual, run.expected))
      if (Result<> agrees =
              compare(got, wanted, Tolerance::scaled(defaultBound(port.element, precisionName())));
          !agrees)
        return fail("run ", number, ", output ", port.name, ": ", agrees.error());
  }
  return {};
}

} // namespace rx
