#include "Variant.h"

#include "rocm_graph.h"
#include "rx/Support/Process.h"

#include <algorithm>
#include <set>

namespace rx::ort {
namespace {

void check(bool failed) {
  if (failed)
    throw std::runtime_error(rocm_graph_last_error());
}

class CompiledVariant final : public Variant {
public:
  CompiledVariant(const Path &package, Gpu &gpu)
      : gpu(gpu), session(gpu.number ? rocm_graph_load(package.c_str(), *gpu.number)
                                     : rocm_graph_load_emulated(package.c_str(), gpu.target.c_str(),
                                                                compilerPath().c_str()),
                          rocm_graph_free) {
    check(!session);
    sizes.resize(rocm_graph_range_count(session.get()));
    inputs.resize(rocm_graph_input_count(session.get()));
    outputs.resize(rocm_graph_output_count(session.get()));
    rocm_graph_tensor tensor;
    for (int i = 0; i < std::ssize(inputs); ++i) {
      check(rocm_graph_input(session.get(), i, &tensor));
      inputRanks.push_back(tensor.rank);
    }
    for (int i = 0; i < std::ssize(outputs); ++i) {
      check(rocm_graph_output(session.get(), i, &tensor));
      results.push_back(
          {.shape = Shape(tensor.rank), .elementType = *ElementType::named(tensor.type)});
    }
  }

  bool adaptTo(const std::vector<Shape> &shapes) override {
    if (shapes == adapted)
      return true;
    std::vector<const int64_t *> extents;
    for (const Shape &shape : shapes)
      extents.push_back(shape.data());
    adapted.reset();
    if (!std::ranges::equal(shapes, inputRanks, {}, &Shape::size) ||
        rocm_graph_find_sizes(session.get(), extents.data(), sizes.data()))
      return false;
    for (int i = 0; Output &result : results) {
      rocm_graph_layout layout{.shape = result.shape.data()};
      // Sizes within their ranges may still break a rule, such as that neither of two broadcasts.
      if (rocm_graph_output_layout(session.get(), sizes.data(), i++, &layout))
        return false;
      result.bytes = layout.bytes;
      result.dependsOnData = layout.depends_on_data;
    }
    adapted = shapes;
    return true;
  }

  void run(Ort::KernelContext context) override {
    for (size_t i = 0; i < inputs.size(); ++i)
      inputs[i] = context.GetInput(i).GetTensorRawData();
    // ONNX Runtime allocates an output at its true shape, so one that data decides is copied.
    std::vector<DeviceHandle> borrowed;
    for (size_t i = 0; i < outputs.size(); ++i)
      outputs[i] = results[i].dependsOnData
                       ? borrowed.emplace_back(gpu.borrow(results[i].bytes)).get()
                       : roomFor(context, i, results[i].shape);
    auto fails = [&] {
      return rocm_graph_run_sized(session.get(), nullptr, sizes.data(), inputs.data(),
                                  outputs.data());
    };
    // The arena may have had to grow.
    check(fails() && (!gpu.emptyPool() || fails()));
    check(rocm_graph_wait(session.get(), nullptr));
    for (int i = 0; i < std::ssize(outputs); ++i)
      if (results[i].dependsOnData) {
        HostType type{results[i].elementType, results[i].shape};
        check(rocm_graph_output_shape(session.get(), i, type.shape.data()));
        gpu.copy(roomFor(context, i, type.shape), outputs[i], type.bytes());
      }
  }

private:
  struct Output {
    Shape shape;
    ElementType elementType;
    int64_t bytes = 0;
    bool dependsOnData = false;
  };

  static void *roomFor(Ort::KernelContext context, size_t output, const Shape &shape) {
    return context.GetOutput(output, shape).GetTensorMutableRawData();
  }

  Gpu &gpu;
  std::unique_ptr<rocm_graph_session, void (*)(rocm_graph_session *)> session;
  std::vector<size_t> inputRanks;
  std::optional<std::vector<Shape>> adapted;
  std::vector<int64_t> sizes;
  std::vector<Output> results;
  std::vector<const void *> inputs;
  std::vector<void *> outputs;
};

class NestedVariant final : public Variant {
public:
  NestedVariant(const Subgraph &subgraph, const Path &model, std::vector<Shape> shapes,
                const Settings &settings)
      : gpu(*settings.gpu), shapes(std::move(shapes)) {
    std::vector<Ort::ConstEpDevice> devices = environment.GetEpDevices();
    std::erase_if(devices, [&](Ort::ConstEpDevice device) {
      return device.GetMemoryInfo(OrtDeviceMemoryType_DEFAULT) != gpu.Info(&gpu);
    });
    Ort::SessionOptions options;
    // Its rewrites would lose the marks on nodes.
    options.SetGraphOptimizationLevel(ORT_DISABLE_ALL);
    options.AppendExecutionProvider_V2(environment, devices,
                                       {{"precision", settings.precision}, {"nested", "1"}});
    session = Ort::Session(environment, model.c_str(), options);
    for (const Subgraph::Port &input : subgraph.inputs)
      inputNames.push_back(input.name.c_str());
    for (const Subgraph::Port &output : subgraph.outputs)
      outputNames.push_back(output.name.c_str());
  }

  bool adaptTo(const std::vector<Shape> &given) override { return given == shapes; }

  void run(Ort::KernelContext context) override {
    std::vector<const OrtValue *> inputs;
    for (size_t i = 0; i < inputNames.size(); ++i)
      inputs.push_back(context.GetInput(i));
    std::vector<OrtValue *> made(outputNames.size());
    Ort::ThrowOnError(Ort::GetApi().Run(session, nullptr, inputNames.data(), inputs.data(),
                                        inputs.size(), outputNames.data(), made.size(),
                                        made.data()));
    // They are on the host.
    std::vector<Ort::Value> outputs(made.begin(), made.end());
    for (size_t i = 0; const Ort::Value &output : outputs) {
      Ort::UnownedValue room =
          context.GetOutput(i++, output.GetTensorTypeAndShapeInfo().GetShape());
      gpu.upload(room.GetTensorMutableRawData(), output.GetTensorRawData(),
                 output.GetTensorSizeInBytes());
    }
  }

private:
  Gpu &gpu;
  std::vector<Shape> shapes;
  /// A process has one, so this is the program's own, with this library registered in it.
  Ort::Env environment;
  Ort::Session session{nullptr};
  std::vector<const char *> inputNames, outputNames;
};

} // namespace

Subgraph::Extents extentsOf(const std::vector<Shape> &shapes) {
  Subgraph::Extents extents;
  for (const Shape &shape : shapes)
    extents.emplace_back(shape.begin(), shape.end());
  return extents;
}

Result<std::unique_ptr<Variant>> compileVariant(const Subgraph &subgraph,
                                                const Subgraph::Extents &shapes,
                                                std::span<const std::string> flags,
                                                const Settings &settings) {
  Path package = subgraph.folder() / "model.rxp";
  std::vector<std::string> command = {compilerPath(),
                                      "compile",
                                      subgraph.write(shapes),
                                      "--output=" + package.string(),
                                      "--target=" + settings.gpu->target,
                                      "--precision=" + settings.precision};
  command.insert(command.end(), flags.begin(), flags.end());
  RX_TRY(outputOf(std::move(command)));
  settings.gpu->emptyPool();
  auto variant = std::make_unique<CompiledVariant>(package, *settings.gpu);
  std::filesystem::remove(package);
  return variant;
}

std::unique_ptr<Variant> nestVariant(const Subgraph &subgraph, const std::vector<Shape> &shapes,
                                     const std::string &refusal, const Settings &settings) {
  auto isNamed = [&](const Subgraph::Node &node) {
    return refusal.find("node '" + node.name + "'") != std::string::npos;
  };
  std::set<std::string> namedTypes;
  for (const Subgraph::Node &node : subgraph.nodes)
    if (isNamed(node))
      namedTypes.insert(node.type);
  // A refusal names one node. From the second on its whole type goes, which bounds the nesting.
  std::vector<bool> marked;
  for (const Subgraph::Node &node : subgraph.nodes)
    marked.push_back(namedTypes.empty() ||
                     (settings.isNested ? namedTypes.contains(node.type) : isNamed(node)));
  say(settings.logger, ORT_LOGGING_LEVEL_WARNING,
      toText("leaves ", std::ranges::count(marked, true), " of ", marked.size(),
             " nodes to ONNX Runtime: ", refusal));
  return std::make_unique<NestedVariant>(subgraph, subgraph.write(extentsOf(shapes), marked),
                                         shapes, settings);
}

} // namespace rx::ort
