// RX_SPACE_DRAWS and RX_SPACE_SEED draw more points, or others.
#include "rx/Passes/Spaces.h"
#include "../support/Testing.h"
#include "Compare.h"
#include "Compiler.h"
#include "Machine.h"
#include "RandomInputs.h"
#include "rx/Emit/EmitHip.h"
#include "rx/Import/HostTypes.h"
#include "rx/Reference/Reference.h"

#include "llvm/Support/ScopedPrinter.h"
#include <onnx/defs/parser.h>

#include <fstream>
#include <set>

namespace rx {
namespace {

int settingOr(const char *name, int usual) {
  const char *text = std::getenv(name);
  return text ? std::stoi(text) : usual;
}

std::string textOf(Operation *op) {
  std::string text;
  llvm::raw_string_ostream stream(text);
  op->print(stream, OpPrintingFlags().enableDebugInfo());
  return text;
}

/// Inputs whose names start with "w_" become random weights.
void addWeights(onnx::GraphProto &graph, std::mt19937_64 &random) {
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

struct Case {
  const char *model, *target;
  Precision precision = Precision::Fp32;
  /// Small attentions are fused only by force.
  bool force = false;
};

class Spaces : public testing::TestWithParam<Case> {
protected:
  using Module = OwningOpRef<ModuleOp>;

  void SetUp() override {
    Result<Bytes> text = mapFile(Path(RX_INPUTS) / toText(GetParam().model, ".onnxtxt"));
    ASSERT_TRUE(succeeds(text));
    onnx::ModelProto model;
    auto status = onnx::OnnxParser::Parse(model, std::string(text->view).c_str());
    ASSERT_TRUE(status.IsOK()) << status.ErrorMessage();
    addWeights(*model.mutable_graph(), random);
    TemporaryFolder folder;
    std::ofstream(folder.path / "model.onnx") << model.SerializeAsString();
    imported = orThrow(workspace->import(folder.path / "model.onnx", {}));
    rewritten = orThrow(workspace->transform(
        *imported, [&](OpPassManager &passes) { buildRewriteStage(passes, options); }));
    // Forcing would narrow the lowerings.
    options.force = false;
  }

  template <class T>
  static T orThrow(Result<T> result) {
    if (!result)
      throw std::runtime_error(result.error());
    return std::move(*result);
  }

  std::string precisionName() const {
    return options.precision == Precision::Fp32 ? "fp32" : "tf32";
  }

  Module fuse(ModuleOp module) {
    return orThrow(workspace->transform(
        module, [&](OpPassManager &passes) { buildFusionStage(passes, options); }));
  }
  Module schedule(ModuleOp module) {
    return orThrow(workspace->transform(module, buildScheduleStage));
  }
  std::string hipOf(ModuleOp unscheduled) {
    std::string text;
    for (const EmittedKernel &kernel :
         orThrow(workspace->check(emitHip(*schedule(unscheduled)))).kernels)
      text += kernel.text;
    return text;
  }

  std::vector<Candidate> pointsOf(ContractOp op) { return spaceOf(op, options); }
  std::vector<Candidate> pointsOf(KernelOp op) { return spaceOf(op, *options.target); }

  /// A copy of `module` in which each `Op` has the point that `choose` takes of so many.
  template <class Op>
  Module configure(ModuleOp module, function_ref<size_t(size_t)> choose) {
    Module copy = module.clone();
    copy->walk([&](Op op) {
      std::vector<Candidate> space = pointsOf(op);
      setConfig(op, space[choose(space.size())].config);
      configs += toText(op->getName().getStringRef().str(), ' ',
                        llvm::to_string(op->getAttr(kConfigAttr)), '\n');
    });
    return copy;
  }

  template <class Op>
  void checkSpaces(ModuleOp module, size_t most) {
    std::string before = textOf(module);
    module.walk([&](Op op) {
      std::vector<Candidate> space = pointsOf(op);
      std::set<Config> distinct;
      for (const Candidate &point : space) {
        distinct.insert(point.config);
        EXPECT_TRUE(point.modelledSeconds > 0 && std::isfinite(point.modelledSeconds));
      }
      EXPECT_EQ(distinct.size(), space.size());
      EXPECT_LE(space.size(), most);
      EXPECT_TRUE(
          std::ranges::equal(space, pointsOf(op), {}, &Candidate::config, &Candidate::config));
    });
    EXPECT_EQ(textOf(module), before);
  }

  /// Runs `package` on random inputs, on the emulator and on the reference interpreter.
  void expectRightValues(const Package &package) {
    NamedTensors inputs;
    std::vector<reference::Tensor> arguments;
    for (const Port &port : package.inputs) {
      HostType type = port.typeAt({});
      HostTensor &input = inputs[port.name] = {type, randomElements(port, type.count(), random)};
      arguments.push_back(
          reference::Tensor::fromBytes(irTypeOf(workspace->context(), type), bytesIn(input)));
    }
    auto expected = orThrow(workspace->check(
        reference::evaluate(imported->lookupSymbol<func::FuncOp>(kMainFunction), arguments)));
    auto actual = Machine{nullptr, GetParam().target}.runOnce(package, inputs);
    ASSERT_TRUE(succeeds(actual));
    for (auto [port, got, wanted] : llvm::zip_equal(package.outputs, *actual, expected)) {
      double bound = defaultBound(port.element, precisionName());
      EXPECT_TRUE(succeeds(
          compare(got, {got.type, Bytes::own(wanted.toBytes())}, Tolerance::scaled(bound))))
          << port.name;
    }
  }

  std::mt19937_64 random{static_cast<uint64_t>(settingOr("RX_SPACE_SEED", 0))};
  PipelineOptions options{findTarget(GetParam().target), GetParam().precision, GetParam().force};
  std::shared_ptr<Workspace> workspace = Workspace::create();
  Module imported, rewritten;
  /// What `configure` has chosen.
  std::string configs;
};

TEST_P(Spaces, AreDistinctBoundedAndRepeatable) {
  checkSpaces<ContractOp>(*rewritten, 12);
  checkSpaces<KernelOp>(*fuse(*rewritten), 128);
}

TEST_P(Spaces, StartWithWhatNoConfigGives) {
  auto first = [](size_t /*count*/) { return size_t{0}; };
  auto last = [](size_t count) { return count - 1; };
  Module fused = fuse(*rewritten);
  std::string usual = hipOf(*fused);
  EXPECT_EQ(hipOf(*configure<KernelOp>(*fuse(*configure<ContractOp>(*rewritten, first)), first)),
            usual);
  EXPECT_NE(hipOf(*configure<KernelOp>(*fused, last)), usual);
}

TEST_P(Spaces, GiveEachPointAScheduleOfItsOwn) {
  constexpr size_t kPoints = 6;
  Module fused = fuse(*rewritten);
  std::vector<size_t> counts;
  std::vector<std::set<std::string>> schedules;
  for (size_t point : llvm::seq(kPoints)) {
    counts.clear();
    Module scheduled = schedule(*configure<KernelOp>(
        *fused, [&](size_t count) { return point % counts.emplace_back(count); }));
    schedules.resize(counts.size());
    auto own = schedules.begin();
    scheduled->walk([&](KernelOp kernel) {
      kernel->removeAttr(kConfigAttr);
      (own++)->insert(llvm::to_string(kernel->getAttrDictionary()));
    });
  }
  for (auto [count, distinct] : llvm::zip_equal(counts, schedules))
    EXPECT_EQ(distinct.size(), std::min(count, kPoints));
}

class EmulatedSpaces : public Spaces {};

TEST_P(EmulatedSpaces, HoldOnlyRightKernels) {
  auto any = [&](size_t count) { return random() % count; };
  for (int draw = settingOr("RX_SPACE_DRAWS", 1); draw > 0; --draw) {
    configs.clear();
    Module fused = configure<KernelOp>(*fuse(*configure<ContractOp>(*rewritten, any)), any);
    SCOPED_TRACE(configs);
    Compilation compilation = orThrow(
        packageKernels(*workspace, *imported, *fused, precisionName(), /*buildsCode=*/false));
    expectRightValues(compilation.package);
  }
}

std::string nameOf(const testing::TestParamInfo<Case> &info) {
  return toText(info.param.model, '_', info.param.target);
}

INSTANTIATE_TEST_SUITE_P(, Spaces,
                         testing::Values(Case{"streams", "sm_90"}, Case{"products", "sm_90"},
                                         Case{"products", "gfx942", Precision::Tf32},
                                         Case{"sequences", "gfx1100", Precision::Fp32, true}),
                         nameOf);
INSTANTIATE_TEST_SUITE_P(, EmulatedSpaces,
                         testing::Values(Case{"streams", "gfx942"}, Case{"streams", "gfx1100"},
                                         Case{"products", "gfx942"},
                                         Case{"products", "gfx1100", Precision::Tf32},
                                         Case{"sequences", "gfx942", Precision::Fp32, true},
                                         Case{"sequences", "gfx1100", Precision::Tf32, true}),
                         nameOf);

} // namespace
} // namespace rx
