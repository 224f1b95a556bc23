#include "Caches.h"

#include "rx/IR/Append.h"
#include "rx/IR/Ranged.h"

namespace rx::import {
namespace {

/// What `x` is a copy of, perhaps in a wider type.
Value originOf(Value x) {
  while (Operation *op = x.getDefiningOp()) {
    auto view = dyn_cast<ViewOp>(op);
    bool isCopy = view && !view.getGuard() && view.getMap().isIdentity() &&
                  view.getType() == view.getSource().getType();
    if (!isCopy && !isa<arith::ExtFOp>(op))
      break;
    x = op->getOperand(0);
  }
  return x;
}

func::FuncOp functionOf(BlockArgument argument) {
  return dyn_cast<func::FuncOp>(argument.getOwner()->getParentOp());
}

StringRef nameOf(BlockArgument input) {
  return functionOf(input).getArgAttrOfType<StringAttr>(input.getArgNumber(), kNameAttr);
}

SetVector<Attribute> dimensionsIn(ExtentsAttr sizes) {
  SetVector<Attribute> names;
  for (auto [symbol, dimension] : llvm::enumerate(sizes.getDimensions()))
    if (sizes.getSizes().getValue().isFunctionOfSymbol(symbol))
      names.insert(StringAttr::get(sizes.getContext(), dimension.getName()));
  return names;
}

} // namespace

llvm::StringSet<> findCacheNames(const onnx::GraphProto &graph) {
  llvm::StringSet<> outputs, names;
  for (const onnx::ValueInfoProto &output : graph.output())
    outputs.insert(output.name());
  auto isOutput = [&](const std::string &name) { return outputs.contains(name); };
  for (const onnx::NodeProto &node : graph.node())
    if (node.op_type() == "Concat" && node.input_size() == 2 &&
        llvm::any_of(node.output(), isOutput))
      names.insert(node.input(0));
    else if (StringRef(node.op_type()).ends_with("Attention") && node.output_size() >= 3 &&
             isOutput(node.output(1)) && isOutput(node.output(2)))
      names.insert_range(node.input());
  return names;
}

bool isCache(const TrueSizes &sizes, Value x) {
  auto input = dyn_cast<BlockArgument>(originOf(x));
  return input && functionOf(input) && sizes.isBounded(x) &&
         sizes.cacheNames.contains(nameOf(input));
}

Value appendInPlace(SizedBuilder &n, Value head, Value tail, int64_t axis) {
  if (!isCache(n.sizes, head))
    return {};
  auto cache = cast<BlockArgument>(originOf(head));
  Sizes sizes = n.sizes.of(head);
  HostSizes &host = n.sizes.host;
  std::optional<Formula> start = n.sizes.formulaOf(sizes[axis]),
                         count = n.sizes.formulaOf(n.sizes.of(tail)[axis]);
  // Only the batch, which comes first, may range beside the length.
  for (auto [other, size] : llvm::enumerate(sizes))
    if (size.value && other != 0 && std::cmp_not_equal(other, axis))
      return {};
  if (!start || !count || n.sizes.hasDigits(tail))
    return {};

  int64_t capacity = shapeOf(cache)[axis];
  Value length = host.argumentFor(*start + *count);
  n.sizes.expectOnHost(n, n.less(length, static_cast<double>(capacity + 1)),
                       "cache '" + nameOf(cache) + "' has room for " + Twine(capacity) +
                           " positions, and the new ones do not fit");
  host.formulas.assumeAtMost(*start + *count, capacity);
  sizes[axis] = Size(capacity, length);
  Value whole = n.make<AppendOp>(cache, n.convert(tail, elementOf(cache)), host.argumentFor(*start),
                                 count->constant() ? Value() : host.argumentFor(*count), axis);
  return n.sizes.own(n.convert(whole, elementOf(head)), sizes);
}

void declareCaches(func::FuncOp main) {
  Builder b(main.getContext());
  auto sizeOf = [&](Value size) {
    return main.getArgAttrOfType<ExtentsAttr>(cast<BlockArgument>(size).getArgNumber(),
                                              kHostSizeAttr);
  };
  SetVector<Attribute> growing, stepped;
  for (OpOperand &result : main.front().getTerminator()->getOpOperands()) {
    auto narrow = result.get().getDefiningOp<arith::TruncFOp>();
    auto append = originOf(narrow ? narrow.getIn() : result.get()).getDefiningOp<AppendOp>();
    if (!append || append.getType() != result.get().getType())
      continue;
    unsigned input = cast<BlockArgument>(append.getCache()).getArgNumber();
    if (main.getArgAttr(input, kCacheAttr))
      continue;
    result.set(append);
    int64_t axis = append.getAxisAttr().getInt();
    main.setArgAttr(input, kCacheAttr, b.getDenseI64ArrayAttr({axis, result.getOperandNumber()}));
    main.setResultAttr(result.getOperandNumber(), kCacheAttr,
                       b.getDenseI64ArrayAttr({axis, input}));
    growing.set_union(dimensionsIn(sizeOf(append.getStart())));
    stepped.set_union(dimensionsIn(shapeInMemory(main.getArgAttrDict(input), shapeOf(append))));
    if (append.getCount())
      stepped.set_union(dimensionsIn(sizeOf(append.getCount())));
  }
  for (AppendOp append : main.getOps<AppendOp>())
    require(llvm::count_if(append->getUsers(), llvm::IsaPred<func::ReturnOp>) == 1,
            "input '{0}' must grow into just one output to be kept in place; leave out "
            "--cache-in-place",
            nameOf(cast<BlockArgument>(append.getCache())));
  require(!growing.empty(),
          "--cache-in-place found no output that is an input with more rows and room to grow "
          "again; give the length of the cache a range with --dim NAME=0..N, where N is its "
          "capacity and holds two steps or more");

  // So does a dimension that is tied to those, such as the length of a mask.
  Operation *module = main->getParentOp();
  if (auto checks = module->getAttrOfType<ArrayAttr>(kRequiresAttr))
    for (ArrayAttr check : checks.getAsRange<ArrayAttr>())
      if (SetVector<Attribute> tied = dimensionsIn(cast<ExtentsAttr>(check[0]));
          llvm::any_of(tied, [&](Attribute name) { return growing.contains(name); })) {
        tied.set_subtract(stepped);
        growing.set_union(tied);
      }
  module->setAttr(kGrowingAttr, b.getArrayAttr(growing.getArrayRef()));
}

} // namespace rx::import
