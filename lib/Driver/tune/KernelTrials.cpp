#include "KernelTrials.h"

#include "../RandomInputs.h"
#include "rx/Analysis/Uses.h"
#include "rx/IR/Overlay.h"
#include "rx/Import/HostTypes.h"
#include "rx/Passes/Spaces.h"

namespace rx {

constexpr int64_t kExchangeGuardBytes = 4096;

static bool holdsHalves(Value value) { return elementOf(value).isF16(); }

/// Whether `op` multiplies halves that stand for scaled or split floats, not for themselves.
static bool multipliesSplitHalves(Operation *op) {
  auto kernel = dyn_cast<KernelOp>(op);
  return kernel && llvm::any_of(*kernel.getBody(), [](Operation &inner) {
           auto matmul = dyn_cast<MatmulOp>(inner);
           return isa<RepairOp>(inner) || (matmul && matmul.getPacked().size() > 1);
         });
}

/// The product that reads halves which `op` packs. Two right kernels may split a value differently,
/// so only that can tell whether they agree. A model's own halves are compared as they are: two
/// right kernels may round one apart, which a product in fp32 would take for an error.
static Operation *readerOfHalves(Operation *op) {
  Operation *first = nullptr;
  for (Value result : llvm::make_filter_range(op->getResults(), holdsHalves))
    for (Operation *user : result.getUsers())
      if ((!first || user->isBeforeInBlock(first)) && multipliesSplitHalves(user))
        first = user;
  return first;
}

/// The op whose result `value` is a constant multiple of, in any layout.
static Operation *unscaled(Value value) {
  Operation *op = beneathViews(value).getDefiningOp();
  bool scales =
      isa_and_nonnull<arith::AddFOp>(op)
          ? op->getOperand(0) == op->getOperand(1)
          : isa_and_nonnull<arith::DivFOp, arith::MulFOp>(op) && splatOf(op->getOperand(1));
  return scales ? unscaled(op->getOperand(0)) : op;
}

/// Whether `result` is a multiple of `sum(x - mean)`, which a norm keeps to correct its mean.
static bool isResidue(OpResult result) {
  auto sumBehind = [](Value value) {
    auto sum = dyn_cast_or_null<ReduceOp>(unscaled(value));
    return sum && sum.getKind() == Combiner::Add ? sum : nullptr;
  };
  ReduceOp sum = sumBehind(storedIn(result));
  auto centred = sum ? beneathViews(sum.getSource()).getDefiningOp<arith::SubFOp>() : nullptr;
  return centred && sumBehind(centred.getRhs());
}

class KernelTrials::Kernel : public Contender {
public:
  /// Without `built` it is the model's own, at launch `index`.
  Kernel(KernelTrials &trials, std::optional<size_t> index, std::optional<LoneKernel> built)
      : trials(trials), rig(*trials.rig), index(index), built(std::move(built)) {}

  Result<std::optional<Flaw>> check(Contender &) override {
    if (!index)
      return Flaw{"it does not run on these inputs; give others with --input"};
    // The launches whose results are compared, and those results in order.
    std::vector<size_t> checked;
    std::vector<Rig::Pair> pairs;
    for (std::optional<size_t> at = index; at;) {
      checked.push_back(*at);
      Operation *op = trials.ops[*at], *reader = readerOfHalves(op);
      at = reader ? trials.launchOf(reader, *at) : std::nullopt;
      for (OpResult result : op->getResults()) {
        // Scales and losses, which are smaller, depend on the split as well.
        bool isPacked = at && llvm::any_of(op->getResults(), [&](Value other) {
                          return holdsHalves(other) &&
                                 (other == result || 2 * countOf(result) < countOf(other));
                        });
        HostType type = hostTypeOf(typeOf(result), DictionaryAttr::get(op->getContext()));
        Tolerance tolerance = Tolerance::scaled(defaultBound(type.element, trials.precision));
        pairs.push_back(
            {type, isPacked ? std::nullopt : std::optional(tolerance), isResidue(result)});
      }
    }
    RX_TRY(rig.lend(pairs));
    RX_TRY(runInto(trials.launches[*index], checked, pairs, &Rig::Pair::expected));
    RX_TRY(runInto(RX_TRY(launch()), checked, pairs, &Rig::Pair::actual));
    std::optional<Flaw> flaw = RX_TRY(takeFault());
    if (!flaw)
      flaw = RX_TRY(rig.compare(pairs));
    if (flaw || !built || !trials.isWary)
      return flaw;
    return checkAgain(ArrayRef(pairs).take_front(trials.ops[*index]->getNumResults()));
  }

  Result<std::vector<double>> time(int samples) override {
    KernelLaunch timed = RX_TRY(launch());
    std::vector<KernelLaunch::Argument> warm;
    for (OpOperand &input : trials.ops[*index]->getOpOperands())
      if (input.get().getDefiningOp() && !isa<WeightOp, PreparedOp>(input.get().getDefiningOp()))
        warm.push_back(timed.arguments[input.getOperandNumber()]);
    RX_TRY(trials.advanceTo(*index));
    return rig.time([&] { return rig.run({&timed, 1}); }, warm, samples);
  }

private:
  Result<std::optional<Flaw>> takeFault() {
    std::string clear(kFaultFlagBytes, 0), flags = clear;
    RX_TRY(rig.device->download(flags, trials.faultFlag.get()));
    if (flags == clear)
      return std::nullopt;
    RX_TRY(rig.device->upload(trials.faultFlag.get(), clear));
    return Flaw{"it reports an index out of range, or a stall"};
  }

  /// Runs it alone, so that its inputs then are as it left them.
  Result<std::optional<Flaw>> checkAgain(ArrayRef<Rig::Pair> results) {
    RX_TRY(runInto(RX_TRY(launch()), *index, results, &Rig::Pair::expected));
    if (exchange) {
      std::string zone(kExchangeGuardBytes, 0);
      RX_TRY(rig.device->download(zone, static_cast<char *>(exchange.get()) +
                                            built->emitted.exchangeBytes));
      if (zone.find_first_not_of('\xff') != std::string::npos)
        return Flaw{"it writes outside its exchange", /*strayed=*/true};
    }
    if (std::optional<Flaw> fault = RX_TRY(takeFault()))
      return fault;
    std::vector<Rig::Pair> bytes;
    for (const Rig::Pair &result : results)
      bytes.push_back({.type = {{NumberKind::Unsigned, 1}, {result.type.bytes()}},
                       .expected = result.actual,
                       .actual = result.expected});
    std::optional<Flaw> flaw = RX_TRY(rig.compare(bytes));
    if (!flaw || flaw->strayed)
      return flaw;
    return Flaw{"a second run gives other bits; the order of threads must not decide a result"};
  }

  Result<KernelLaunch> launch() {
    KernelLaunch launch = trials.launches[*index];
    if (!built)
      return launch;
    Device &device = *rig.device;
    const EmittedKernel &emitted = built->emitted;
    if (!function) {
      function = RX_TRY(device.loadKernels(built->program)).front();
      if (emitted.exchangeBytes > 0) {
        std::string start(emitted.exchangeBytes, 0);
        start.append(kExchangeGuardBytes, '\xff');
        exchange = RX_TRY(device.allocate(std::ssize(start)));
        RX_TRY(device.upload(exchange.get(), start));
      }
    }
    launch.kernel = &built->program.kernels.front();
    launch.function = function.get();
    launch.blocks = built->blocks;
    launch.exchanges = exchange != nullptr;
    Operation *op = trials.ops[*index];
    launch.arguments.resize(op->getNumOperands() + op->getNumResults());
    if (emitted.reportsFaults)
      launch.arguments.push_back(
          {reinterpret_cast<int64_t>(trials.faultFlag.get()), kFaultFlagBytes});
    if (exchange)
      launch.arguments.push_back(
          {reinterpret_cast<int64_t>(exchange.get()), emitted.exchangeBytes});
    return launch;
  }

  /// Runs from `first` to the last checked launch, with the results of those in one `side` of
  /// `pairs`, where later launches find them.
  Result<> runInto(const KernelLaunch &first, ArrayRef<size_t> checked, ArrayRef<Rig::Pair> pairs,
                   char *Rig::Pair::*side) {
    RX_TRY(trials.advanceTo(*index));
    DenseMap<Value, int64_t> moved;
    for (size_t at = *index; at <= checked.back(); ++at) {
      Operation *op = trials.ops[at];
      if (llvm::is_contained(checked, at))
        for (Value result : op->getResults())
          moved[result] = reinterpret_cast<int64_t>(pairs.consume_front().*side);
      KernelLaunch launch = at == *index ? first : trials.launches[at];
      SmallVector<Value> buffers(op->getOperands());
      llvm::append_range(buffers, op->getResults());
      for (auto [buffer, argument] : llvm::zip(buffers, launch.arguments))
        argument.value = moved.lookup_or(buffer, argument.value);
      RX_TRY(rig.run({&launch, 1}));
    }
    if (checked.size() > 1)
      trials.position = SIZE_MAX;
    return {};
  }

  KernelTrials &trials;
  Rig &rig;
  std::optional<size_t> index;
  std::optional<LoneKernel> built;
  DeviceHandle function, exchange;
};

Result<LoneKernel> buildCandidate(Workspace &workspace, const Site &site, const Config &config) {
  OwningOpRef<ModuleOp> module = RX_TRY(workspace.parse(site.standalone));
  if (!config.empty())
    setConfig(subjectOf(*module), config);
  return buildLoneKernel(workspace, *module, /*maySpill=*/config.empty());
}

KernelTrials::KernelTrials(std::shared_ptr<Rig> rig, ModuleOp fused, std::string precision)
    : rig(std::move(rig)), precision(std::move(precision)), kernels(kernelsPerCall(fused)) {}

Result<> KernelTrials::load(const Package &package, const NamedTensors &inputs, uint64_t seed) {
  session = RX_TRY(Session::create(package, rig->device));
  tensors = RX_TRY(stageRandomInputs(*session, inputs, seed));
  faultFlag = RX_TRY(rig->device->allocate(kFaultFlagBytes));
  RX_TRY(rig->device->upload(faultFlag.get(), std::string(kFaultFlagBytes, 0)));
  std::vector<const LaunchStep *> steps, planned = launchesOf(session->bucket().main);
  std::erase_if(planned, Rig::countsRuns);
  Result<Launches> traced = Rig::trace(*session, tensors.inputs, tensors.outputs, &steps);
  if (!traced)
    return fail("the untuned model does not run: ", traced.error(), ", or give some with --input");
  launches = std::move(*traced);
  if (planned.size() != kernels.size())
    return fail("internal error: the launch plan is not the model's kernels in order");
  DenseMap<const LaunchStep *, Operation *> opOfStep;
  for (auto [step, op] : llvm::zip_equal(planned, kernels))
    opOfStep[step] = op;
  for (const LaunchStep *step : steps)
    ops.push_back(opOfStep.at(step));
  return {};
}

std::optional<size_t> KernelTrials::launchOf(Operation *op, size_t start) const {
  auto found = std::find(ops.begin() + static_cast<ptrdiff_t>(start), ops.end(), op);
  return found == ops.end() ? std::nullopt : std::optional<size_t>(found - ops.begin());
}

Result<> KernelTrials::advanceTo(size_t index) {
  size_t start = position <= index ? position : 0;
  position = index;
  return rig->run(std::span(launches).subspan(start, index - start));
}

Result<std::shared_ptr<Contender>> KernelTrials::build(const Site &site, const Config &config) {
  std::optional<LoneKernel> built;
  if (!config.empty())
    built = RX_TRY(buildCandidate(*Workspace::create(), site, config));
  return contenderFor(site, std::move(built));
}

std::shared_ptr<Contender> KernelTrials::contenderFor(const Site &site,
                                                      std::optional<LoneKernel> built) {
  return std::make_shared<Kernel>(*this, launchOf(site), std::move(built));
}

std::optional<size_t> KernelTrials::launchOf(const Site &site) const {
  std::optional<size_t> index;
  for (Operation *op : site.ops)
    index = index ? index : launchOf(op);
  return index;
}

Result<> KernelTrials::redraw(const NamedTensors &given, const std::function<double()> &draw) {
  position = SIZE_MAX;
  for (auto [port, address] : llvm::zip(session->package().inputs, tensors.inputs)) {
    if (!port.element.isFloat() || port.element.isPacked() || given.contains(port.name))
      continue;
    auto upload = [&](int64_t offset, std::string_view tile) {
      return rig->device->upload(static_cast<char *>(address) + offset, tile);
    };
    auto tileOf = [&](int64_t count) {
      std::string bytes(count * port.element.bytes, 0);
      for (int64_t i = 0; i < count; ++i)
        port.element.store(draw(), &bytes[i * port.element.bytes]);
      return Bytes::own(std::move(bytes));
    };
    RX_TRY(fillWithTiles(port, port.typeAt(session->dimensions()).count(), tileOf, upload));
  }
  return {};
}

Result<std::string> KernelTrials::digestOfOperands(const Site &site) {
  constexpr int64_t kPieceBytes = 16 << 20;
  size_t index = *launchOf(site);
  RX_TRY(advanceTo(index));
  std::string digest, piece;
  for (auto [address, bytes] :
       ArrayRef(launches[index].arguments).take_front(ops[index]->getNumOperands()))
    for (int64_t offset = 0; offset < bytes; offset += kPieceBytes) {
      piece.resize(std::min(kPieceBytes, bytes - offset));
      RX_TRY(rig->device->download(piece, reinterpret_cast<const char *>(address) + offset));
      digest = digestOf(std::array<std::string_view, 2>{digest, piece});
    }
  return digest;
}

} // namespace rx
