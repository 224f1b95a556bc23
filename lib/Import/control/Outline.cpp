#include "Outline.h"

#include "rx/IR/Ranged.h"

#include "mlir/IR/IRMapping.h"

namespace rx::import {
namespace {

bool isBoundary(Operation &op) {
  return isa<IfOp, LoopOp>(op) || op.hasTrait<OpTrait::IsTerminator>();
}

class Outliner {
public:
  explicit Outliner(func::FuncOp main) : main(main) {
    main.walk<WalkOrder::PreOrder>([&](Operation *op) {
      if (op == main || isBoundary(*op))
        return WalkResult::advance();
      order[op] = work.size();
      work.push_back(op);
      if (llvm::all_of(op->getOperands(), [&](Value x) { return constant.contains(x); }))
        constant.insert(op->getResult(0));
      return WalkResult::skip();
    });
  }

  void run() {
    outline(main.front());
    for (Operation *op : llvm::reverse(work))
      op->erase();
    for (auto [index, call] : llvm::enumerate(llvm::reverse(calls))) {
      auto name = StringAttr::get(main.getContext(), "part" + Twine(index));
      call.second.setSymNameAttr(name);
      call.first.setCalleeAttr(FlatSymbolRefAttr::get(name));
    }
  }

private:
  /// Each function that needs one of these computes it anew. A view costs nothing, and work on
  /// weights is done at load.
  bool isRepeated(Value value) const {
    return constant.contains(value) || value.getDefiningOp<ViewOp>();
  }

  /// From the last stretch to the first, so that each knows what the later ones need of it.
  void outline(Block &block) {
    SmallVector<std::pair<SmallVector<Operation *>, Operation *>> stretches(1);
    for (Operation &op : block)
      if (isBoundary(op)) {
        stretches.back().second = &op;
        stretches.emplace_back();
      } else {
        stretches.back().first.push_back(&op);
      }
    stretches.pop_back();
    for (auto &[ops, boundary] : llvm::reverse(stretches)) {
      for (Region &region : llvm::reverse(boundary->getRegions()))
        outline(region.front());
      outline(ops, boundary);
    }
  }

  /// Puts a call before `boundary`, which gives each of its operands and all that later calls take.
  void outline(ArrayRef<Operation *> ops, Operation *boundary) {
    auto isCalledWith = [](OpOperand &use) { return isa<func::CallOp>(use.getOwner()); };
    SmallVector<Value> results(boundary->getOperands());
    for (Operation *op : ops)
      if (llvm::any_of(op->getUses(), isCalledWith))
        results.push_back(op->getResult(0));
    if (results.empty())
      return;

    DenseSet<Operation *> own(llvm::from_range, ops);
    SetVector<Value> needed(llvm::from_range, results);
    SmallVector<Value> arguments;
    SmallVector<Operation *> computed;
    for (size_t next = 0; next < needed.size(); ++next) {
      Value value = needed[next];
      if (Operation *op = value.getDefiningOp(); own.contains(op) || isRepeated(value)) {
        computed.push_back(op);
        needed.insert_range(op->getOperands());
      } else {
        arguments.push_back(value);
      }
    }
    llvm::sort(computed, [&](Operation *a, Operation *b) { return order.at(a) < order.at(b); });
    func::FuncOp function = buildFunction(arguments, computed, results, boundary->getLoc());
    describePorts(function, arguments, boundary);

    OpBuilder builder(boundary);
    auto call = func::CallOp::create(builder, boundary->getLoc(), function, arguments);
    calls.emplace_back(call, function);
    unsigned direct = boundary->getNumOperands();
    boundary->setOperands(call.getResults().take_front(direct));
    for (auto [value, result] : llvm::drop_begin(llvm::zip(results, call.getResults()), direct))
      value.replaceUsesWithIf(result, isCalledWith);
  }

  /// Repeats on `function` what `@main` says of the ranged sizes of its own arguments and results.
  void describePorts(func::FuncOp function, ArrayRef<Value> arguments, Operation *boundary) {
    for (auto [index, value] : llvm::enumerate(arguments))
      if (auto port = dyn_cast<BlockArgument>(value); port && port.getOwner() == &main.front())
        for (StringRef name : {kRangedShapeAttr, kHostSizeAttr})
          if (Attribute sizes = main.getArgAttr(port.getArgNumber(), name))
            function.setArgAttr(index, name, sizes);
    if (boundary == main.front().getTerminator())
      for (unsigned index : llvm::seq(main.getNumResults()))
        if (Attribute sizes = main.getResultAttr(index, kRangedShapeAttr))
          function.setResultAttr(index, kRangedShapeAttr, sizes);
  }

  func::FuncOp buildFunction(ValueRange arguments, ArrayRef<Operation *> computed,
                             ValueRange results, Location location) {
    auto builder = OpBuilder::atBlockBegin(main->getBlock());
    auto function =
        func::FuncOp::create(builder, location, "part",
                             builder.getFunctionType(arguments.getTypes(), results.getTypes()));
    builder.setInsertionPointToEnd(function.addEntryBlock());
    IRMapping copies;
    copies.map(arguments, function.getArguments());
    for (Operation *op : computed) {
      builder.clone(*op, copies);
      if (isa<GatherOp>(op) && constant.contains(op->getResult(0)) && op->getParentOp() != main)
        function->setAttr(kConditionalAttr, builder.getUnitAttr());
    }
    func::ReturnOp::create(builder, location,
                           llvm::map_to_vector(results, [&](Value x) { return copies.lookup(x); }));
    return function;
  }

  func::FuncOp main;
  /// All tensor work, in order.
  SmallVector<Operation *> work;
  DenseMap<Operation *, size_t> order;
  DenseSet<Value> constant;
  SmallVector<std::pair<func::CallOp, func::FuncOp>> calls;
};

} // namespace

void eraseUnusedOps(Block &block) {
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(block))) {
    if (op.use_empty() && !op.hasTrait<OpTrait::IsTerminator>())
      op.erase();
    else if (isBoundary(op))
      for (Region &region : op.getRegions())
        eraseUnusedOps(region.front());
  }
}

void outlineControl(func::FuncOp main) {
  if (llvm::none_of(main.front().without_terminator(), isBoundary))
    return;
  Outliner(main).run();
  Operation *terminator = main.front().getTerminator();
  OpBuilder builder(terminator);
  PassOp::create(builder, terminator->getLoc(), terminator->getOperands());
  terminator->erase();
  builder.setInsertionPoint(main);
  auto program = ProgramOp::create(builder, main.getLoc(), main.getName(), main.getFunctionType(),
                                   main.getArgAttrsAttr(), main.getResAttrsAttr());
  program.getBody().takeBody(main.getBody());
  main.erase();
}

} // namespace rx::import
