#include "Draws.h"

#include "rx/IR/RunNumber.h"

namespace rx::import {
namespace {

/// The constants of SplitMix64 (Steele, Lea and Flood, 2014), with Stafford's 13th mixer.
constexpr uint64_t kGoldenGamma = 0x9e3779b97f4a7c15;
constexpr std::pair<int, uint64_t> kRounds[] = {
    {30, 0xbf58476d1ce4e5b9}, {27, 0x94d049bb133111eb}, {31, 1}};

uint64_t mix(uint64_t x) {
  for (auto [shift, factor] : kRounds)
    x = (x ^ x >> shift) * factor;
  return x;
}

Value word(Arithmetic &b, uint64_t value) {
  return b.splat({}, b.getI64IntegerAttr(static_cast<int64_t>(value)));
}

Value mix(Arithmetic &b, Value x) {
  for (auto [shift, factor] : kRounds) {
    x = b.binary<arith::XOrIOp>(x, b.binary<arith::ShRUIOp>(x, shift));
    if (factor != 1)
      x = b.mul(x, word(b, factor));
  }
  return x;
}

} // namespace

void Draws::start(func::FuncOp main, Constants &constants) {
  Builder b(main.getContext());
  unsigned index = main.getNumArguments();
  requireSuccess(main.getContext(), [&] {
    return main.insertArgument(index, RankedTensorType::get({}, b.getI64Type()),
                               b.getDictionaryAttr({{kRunNumberAttr, b.getUnitAttr()}}),
                               main.getLoc());
  });
  run = main.getArgument(index);
  constants.seal(run);
}

void Draws::finish(func::FuncOp main) {
  if (run.use_empty())
    return requireSuccess(main.getContext(),
                          [&] { return main.eraseArgument(run.getArgNumber()); });
  Arithmetic b(main.getLoc(), main);
  auto count =
      func::FuncOp::create(b, kCountRunFunction, b.getFunctionType(run.getType(), run.getType()));
  b.setInsertionPointToEnd(count.addEntryBlock());
  func::ReturnOp::create(b, b.add(count.getArgument(0), 1));
}

Value Draws::bits(Arithmetic &b, ArrayRef<int64_t> shape, uint64_t seed) const {
  // Each coordinate moves a 64-bit counter by an unrelated odd step of its own.
  uint64_t coordinates = 0, fixed = mix(seed);
  auto nextStep = [&] { return mix(++coordinates * kGoldenGamma) | 1; };
  Value counter = b.mul(run, word(b, nextStep()));
  for (Operand step : path)
    if (step.value)
      counter = b.add(counter, b.mul(step.value, word(b, nextStep())));
    else
      fixed += static_cast<uint64_t>(step.number) * nextStep();
  counter = b.stretch(b.add(counter, word(b, fixed)), shape);
  for (int64_t axis : llvm::seq(std::ssize(shape)))
    counter = b.add(counter, b.mul(b.positions(shape, axis), word(b, nextStep())));
  return mix(b, counter);
}

} // namespace rx::import
