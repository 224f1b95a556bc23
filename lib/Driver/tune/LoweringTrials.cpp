#include "LoweringTrials.h"

#include "../RandomInputs.h"
#include "rx/Passes/Spaces.h"

namespace rx {

/// A final's contestants.
constexpr size_t kMostSessions = 5;
/// Small enough that deep sums do not saturate the functions after them.
constexpr float kWeightScale = 1.0f / 32;

static SmallVector<void *> addressesOf(ArrayRef<Rig::Pair> pairs, char *Rig::Pair::*side) {
  return llvm::map_to_vector(pairs, [&](const Rig::Pair &pair) -> void * { return pair.*side; });
}

class LoweringTrials::Lowering : public Contender {
public:
  Lowering(LoweringTrials &trials, Package package)
      : trials(trials), package(std::make_shared<Package>(std::move(package))) {}

  Result<std::optional<Flaw>> check(Contender &untuned) override {
    std::vector<Rig::Pair> pairs = RX_TRY(lendOutputs());
    RX_TRY(static_cast<Lowering &>(untuned).runInto(pairs, &Rig::Pair::expected));
    RX_TRY(runInto(pairs, &Rig::Pair::actual));
    return trials.rig->compare(pairs);
  }

  Result<std::vector<double>> time(int samples) override {
    return trials.time(RX_TRY(runInto(RX_TRY(lendOutputs()), &Rig::Pair::actual)), samples);
  }

private:
  Result<std::vector<Rig::Pair>> lendOutputs() { return trials.lendOutputs(*package, 1); }

  Result<Launches> runInto(ArrayRef<Rig::Pair> pairs, char *Rig::Pair::*side) {
    std::vector<void *> inputs(package->inputs.size(), trials.input.get());
    return Rig::trace(*RX_TRY(trials.sessionOf(package)), inputs, addressesOf(pairs, side));
  }

  LoweringTrials &trials;
  std::shared_ptr<const Package> package;
};

Result<> LoweringTrials::load(ArrayRef<Site> sites, uint64_t seed) {
  int64_t inputs = 1, weights = 1;
  std::shared_ptr<Workspace> workspace = Workspace::create();
  for (const Site &site : sites)
    RX_TRY(workspace->parse(site.standalone))->walk([&](Operation *op) {
      for (Value operand : op->getOperands())
        if (isa<BlockArgument>(operand))
          inputs = std::max(inputs, countOf(operand));
        else if (operand.getDefiningOp<WeightOp>())
          weights = std::max(weights, countOf(operand));
    });
  std::mt19937_64 generator(seed);
  std::vector<float> values(weights);
  RX_TRY(fillRandomly(Port(), weights, generator, [&](int64_t offset, std::string_view tile) {
    std::ranges::copy(tile, reinterpret_cast<char *>(values.data()) + offset);
    return Result<>();
  }));
  for (float &value : values)
    value *= kWeightScale;
  weight = Bytes::own(std::move(values));

  input = RX_TRY(rig->device->allocate(inputs * std::int64_t{sizeof(float)}));
  return fillRandomly(Port(), inputs, generator, [&](int64_t offset, std::string_view tile) {
    return rig->device->upload(static_cast<char *>(input.get()) + offset, tile);
  });
}

Result<std::shared_ptr<Contender>> LoweringTrials::build(const Site &site, const Config &config) {
  std::shared_ptr<Workspace> workspace = Workspace::create();
  OwningOpRef<ModuleOp> module = RX_TRY(workspace->parse(site.standalone));
  module->walk([&](WeightOp op) {
    weightsOf(workspace->context())
        .add(op.getKey(), {weight.view.data(), static_cast<size_t>(bytesOf(op))}, weight.owner);
  });
  if (!config.empty())
    setConfig(subjectOf(*module), config);
  OwningOpRef<ModuleOp> fused = RX_TRY(workspace->transform(
      *module, [&](OpPassManager &passes) { buildFusionStage(passes, options); }));
  return std::make_shared<Lowering>(
      *this,
      RX_TRY(packageKernels(*workspace, *module, *fused, precision, /*buildsCode=*/true)).package);
}

Result<Session *> LoweringTrials::sessionOf(const std::shared_ptr<const Package> &package) {
  auto found = llvm::find_if(sessions, [&](const auto &entry) { return entry.first == package; });
  if (found != sessions.end()) {
    sessions.splice(sessions.begin(), sessions, found);
  } else {
    // One that only this list still holds has lost.
    sessions.remove_if([](const auto &entry) { return entry.first.use_count() == 1; });
    if (sessions.size() == kMostSessions)
      sessions.pop_back();
    sessions.emplace_front(package, RX_TRY(Session::create(*package, rig->device)));
  }
  return sessions.front().second.get();
}

Result<std::vector<double>> LoweringTrials::time(const Launches &launches, int samples) {
  Device &device = *rig->device;
  if (!device.isGpu())
    return rig->time([&] { return rig->run(launches); }, {}, samples);
  // Models run as graphs, where a further launch costs less. The first replay is slow.
  DeviceHandle graph = RX_TRY(device.buildGraph(launches));
  auto replay = [&] { return device.replay(graph, nullptr); };
  RX_TRY(replay());
  return rig->time(replay, {}, samples);
}

Result<std::vector<Rig::Pair>> LoweringTrials::lendOutputs(const Package &package, double slack) {
  std::vector<Rig::Pair> pairs;
  for (const Port &port : package.outputs)
    pairs.push_back({port.largestType(package.dimensions),
                     Tolerance::scaled(slack * defaultBound(port.element, precision))});
  RX_TRY(rig->lend(pairs));
  return pairs;
}

Result<LoweringTrials::Comparison> LoweringTrials::compare(const Package &before,
                                                           const Package &after,
                                                           const NamedTensors &inputs,
                                                           uint64_t seed) {
  constexpr int kRounds = 3, kSamples = 3;
  sessions.clear();
  input.reset();
  std::array models = {RX_TRY(Session::create(before, rig->device)),
                       RX_TRY(Session::create(after, rig->device))};
  DeviceTensors tensors = RX_TRY(stageRandomInputs(*models[0], inputs, seed));
  RX_TRY(models[1]->adaptTo(withAllInputs(after, inputs)));
  // Two right models may each be the whole bound from the truth.
  std::vector<Rig::Pair> pairs = RX_TRY(lendOutputs(before, 2));
  std::array launches = {
      RX_TRY(Rig::trace(*models[0], tensors.inputs, addressesOf(pairs, &Rig::Pair::expected))),
      RX_TRY(Rig::trace(*models[1], tensors.inputs, addressesOf(pairs, &Rig::Pair::actual)))};
  if (std::optional<Contender::Flaw> flaw = RX_TRY(rig->compare(pairs)))
    return Comparison{flaw};
  std::array<std::vector<double>, 2> samples;
  for (int round = 0; round < kRounds; ++round)
    for (auto [model, times] : llvm::zip_equal(launches, samples))
      llvm::append_range(times, RX_TRY(time(model, kSamples)));
  return Comparison{std::nullopt,
                    Timing::of(samples[0]).microseconds / Timing::of(samples[1]).microseconds};
}

} // namespace rx
