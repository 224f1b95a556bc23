#include "Sites.h"

#include "rx/Analysis/Uses.h"
#include "rx/Analysis/WeightOnly.h"
#include "rx/IR/RunNumber.h"
#include "rx/Passes/Spaces.h"
#include "rx/Support/Bytes.h"
#include "rx/Support/Result.h"

#include "mlir/IR/IRMapping.h"
#include "llvm/ADT/MapVector.h"

namespace rx {
namespace {

constexpr size_t kMostFollowers = 64;

/// Leaves out locations, which hold the names of nodes.
std::string textOf(ModuleOp module) {
  std::string text;
  llvm::raw_string_ostream stream(text);
  module.print(stream, OpPrintingFlags().assumeVerified());
  return text;
}

/// A mask counts on the zeros that pad the parts of a concatenation, which may be of folded
/// weights.
bool mayHavePadding(Value value) {
  auto rounded = value.getDefiningOp<arith::TruncFOp>();
  Value parts = rounded && elementOf(value).isF32() ? rounded.getIn() : value;
  return parts.getDefiningOp<ConcatOp>() != nullptr;
}

/// Builds a module from copies of some ops, and what they read.
class Extractor {
public:
  explicit Extractor(Operation *subject)
      : builder(subject->getContext()), module(ModuleOp::create(builder.getUnknownLoc())) {
    (*module)->setAttr(kTargetAttr, builder.getStringAttr(targetOf(subject).name));
    builder.setInsertionPointToStart(module->getBody());
    main = func::FuncOp::create(builder, builder.getUnknownLoc(), kMainFunction,
                                builder.getFunctionType({}, {}));
    builder.setInsertionPointToStart(main.addEntryBlock());
  }

  /// With `weightOnly`, views and constants are copied too, and weights stay weights.
  void copy(Operation *op, const WeightOnly *weightOnly = nullptr) {
    for (Value operand : op->getOperands()) {
      if (copies.contains(operand))
        continue;
      if (weightOnly && (operand.getDefiningOp<ViewOp>() || splatOf(operand) ||
                         (mayHavePadding(operand) && weightOnly->contains(operand))))
        copy(operand.getDefiningOp(), weightOnly);
      else if (weightOnly && factorTypeOf(operand) && bytesOf(factorTypeOf(operand)) == 2)
        copies.map(operand, roundedLike(operand, standIn(operand, weightOnly)));
      else
        copies.map(operand, standIn(operand, weightOnly));
    }
    builder.clone(*op, copies);
  }

  std::string finish(ArrayRef<Value> results) {
    auto returned = llvm::map_to_vector(results, [&](Value value) { return copies.lookup(value); });
    func::ReturnOp::create(builder, main.getLoc(), returned);
    main.setType(builder.getFunctionType(main.front().getArgumentTypes(), ValueRange(returned)));
    for (unsigned i : llvm::seq(main.getNumArguments()))
      main.setArgAttr(i, kNameAttr, builder.getStringAttr(toText("in", i)));
    for (unsigned i : llvm::seq(main.getNumResults()))
      main.setResultAttr(i, kNameAttr, builder.getStringAttr(toText("out", i)));
    return textOf(*module);
  }

private:
  Value standIn(Value value, const WeightOnly *weightOnly) {
    if (!weightOnly || !weightOnly->contains(value))
      return main.front().addArgument(value.getType(), main.getLoc());
    // A trial's random weights are fp32.
    TensorBuilder inner(main.getLoc(), builder);
    Value weight = inner.make<WeightOp>(typeOf(value).clone(inner.getF32Type()),
                                        inner.getStringAttr(toText("w", weights++)));
    return inner.convertFloat(weight, elementOf(value));
  }

  /// `value` rounded as `factor` was: a product of 16-bit factors has lowerings of its own, which
  /// depend on whether they are in memory already.
  Value roundedLike(Value factor, Value value) {
    TensorBuilder inner(main.getLoc(), builder);
    Value narrow = inner.convertFloat(value, factorTypeOf(factor));
    bool isStored =
        isa<BlockArgument>(value) && !factorBeneath(factor).getDefiningOp<arith::TruncFOp>();
    return widenFactor(inner, isStored ? inner.make<MaterializeOp>(narrow) : narrow);
  }

  OpBuilder builder;
  OwningOpRef<ModuleOp> module;
  func::FuncOp main;
  IRMapping copies;
  int weights = 0;
};

/// Random numbers must be able to stand in for what a standalone contraction reads.
bool acceptsRandomData(Value value) {
  return elementOf(value).isF32() || splatOf(beneathViews(value));
}

/// `contraction`, then the elementwise work, views and reductions that need nothing newer.
SetVector<Operation *> withFollowers(ContractOp contraction, const WeightOnly &weightOnly) {
  SetVector<Operation *> ops;
  ops.insert(contraction);
  auto isAtHand = [&](Value operand) {
    Operation *maker = beneathViews(operand).getDefiningOp();
    return ops.contains(operand.getDefiningOp()) ||
           (acceptsRandomData(operand) && !ops.contains(maker) &&
            (!maker || splatOf(beneathViews(operand)) || weightOnly.contains(operand) ||
             maker->isBeforeInBlock(contraction)));
  };
  for (size_t next = 0; next < ops.size(); ++next) {
    // The order of uses depends on how the IR came about, which must not change the site.
    auto users = llvm::to_vector(ops[next]->getUsers());
    llvm::sort(users, [](Operation *a, Operation *b) { return a->isBeforeInBlock(b); });
    for (Operation *user : users)
      if (ops.size() < kMostFollowers && (isElementwise(user) || isa<ViewOp, ReduceOp>(user)) &&
          llvm::all_of(user->getOperands(), isAtHand))
        ops.insert(user);
  }
  // A view that nothing here reads belongs to the next kernel.
  for (Operation *op : llvm::to_vector(llvm::reverse(ops)))
    if (isa<ViewOp>(op) &&
        llvm::none_of(op->getUsers(), [&](Operation *user) { return ops.contains(user); }))
      ops.remove(op);
  return ops;
}

class SiteList {
public:
  /// `context` is whatever else decides the code.
  void add(Operation *op, std::string standalone, const std::string &context, StringRef label,
           ArrayRef<int64_t> shape) {
    std::string digest = shortDigestOf(context + standalone);
    auto [entry, isNew] = indexByDigest.try_emplace(digest, sites.size());
    if (isNew) {
      Record record{.key = {.site = digest, .target = std::string(targetOf(op).name)},
                    .name = toText(label.str(), " [", listOf(shape, std::identity()), "]"),
                    .sizes = shape.vec()};
      std::string kind = toText(context, label.str(), shape.size());
      for (Value operand : op->getOperands()) {
        llvm::raw_string_ostream(kind) << elementOf(operand);
        record.sizes.push_back(countOf(operand));
      }
      record.family = shortDigestOf(kind);
      sites.push_back({std::move(record), std::move(standalone)});
    }
    sites[entry->second].ops.push_back(op);
  }

  std::vector<Site> sites;

private:
  llvm::StringMap<size_t> indexByDigest;
};

} // namespace

std::vector<Site> contractionSites(ModuleOp rewritten, Precision precision) {
  SiteList list;
  for (auto function : rewritten.getOps<func::FuncOp>()) {
    WeightOnly weightOnly(function);
    for (auto op : function.getOps<ContractOp>()) {
      if (weightOnly.contains(op) || !llvm::all_of(op->getOperands(), acceptsRandomData))
        continue;
      SetVector<Operation *> ops = withFollowers(op, weightOnly);
      Extractor extractor(op);
      SmallVector<Value> results;
      for (Operation *each : ops) {
        extractor.copy(each, &weightOnly);
        if (llvm::any_of(each->getUsers(), [&](Operation *user) { return !ops.contains(user); }))
          results.push_back(each->getResult(0));
      }
      list.add(op, extractor.finish(results), toText(static_cast<int>(precision)), "lowering",
               shapeOf(op));
    }
  }
  return std::move(list.sites);
}

std::vector<Operation *> kernelsPerCall(ModuleOp fused) {
  std::vector<Operation *> kernels;
  fused.walk([&](KernelOp kernel) {
    if (StringRef function = kernel->getParentOfType<func::FuncOp>().getName();
        function != kPrepareFunction && function != kCountRunFunction)
      kernels.push_back(kernel);
  });
  return kernels;
}

std::vector<Site> kernelSites(ModuleOp fused) {
  SiteList list;
  for (Operation *op : kernelsPerCall(fused)) {
    auto kernel = cast<KernelOp>(op);
    if (countOf(kernel.getDomain()) == 0)
      continue;
    Extractor extractor(op);
    extractor.copy(op);
    list.add(op, extractor.finish(SmallVector<Value>(op->getResults())), "", kernel.getLabel(),
             kernel.getDomain());
  }
  return std::move(list.sites);
}

std::vector<Candidate> spaceOf(const Site &site, const PipelineOptions &options) {
  if (auto kernel = dyn_cast<KernelOp>(site.ops.front()))
    return spaceOf(kernel, *options.target);
  return spaceOf(cast<ContractOp>(site.ops.front()), options);
}

std::string shortDigestOf(std::string_view text) { return digestOf({&text, 1}).substr(0, 20); }

std::string digestOfModule(ModuleOp module) { return shortDigestOf(textOf(module)); }

Operation *subjectOf(ModuleOp standalone) {
  Operation *subject = nullptr;
  standalone.walk<WalkOrder::PreOrder>([&](Operation *op) {
    subject = op;
    return isa<KernelOp, ContractOp>(op) ? WalkResult::interrupt() : WalkResult::advance();
  });
  return subject;
}

} // namespace rx
