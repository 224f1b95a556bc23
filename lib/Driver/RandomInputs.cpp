#include "RandomInputs.h"

namespace rx {

Bytes randomElements(const Port &port, int64_t count, std::mt19937_64 &generator) {
  std::normal_distribution<double> floats;
  std::uniform_int_distribution<int64_t> integers(port.sampleMin, port.sampleMax);
  // A mask that is mostly set, and set at its start, seldom hides a whole row.
  std::bernoulli_distribution isSet(0.75);
  bool isMask = port.sampleMin == 0 && port.sampleMax == 1;

  std::string bytes(count * port.element.bytes, 0);
  for (int64_t i = 0; i < count; ++i) {
    char *element = &bytes[i * port.element.bytes];
    if (port.element.isFloat())
      port.element.store(floats(generator), element);
    else if (isMask)
      port.element.store(i == 0 || isSet(generator) ? 1 : 0, element);
    else
      port.element.store(integers(generator), element);
  }
  return Bytes::own(port.element.isPacked() ? packCodes(bytes, port.element.bits())
                                            : std::move(bytes));
}

Result<> fillRandomly(const Port &port, int64_t count, std::mt19937_64 &generator,
                      const std::function<Result<>(int64_t, std::string_view)> &write) {
  auto tileOf = [&](int64_t elements) { return randomElements(port, elements, generator); };
  return fillWithTiles(port, count, tileOf, write);
}

Result<> fillWithTiles(const Port &port, int64_t count, const std::function<Bytes(int64_t)> &tileOf,
                       const std::function<Result<>(int64_t, std::string_view)> &write) {
  // A prime, so that rows do not repeat with it.
  constexpr int64_t kTileElements = 1048573;
  Bytes tile = tileOf(std::min(count, kTileElements));
  int64_t bytes = HostType{port.element, {count}}.bytes();
  for (int64_t offset = 0; offset < bytes; offset += std::ssize(tile.view))
    RX_TRY(write(offset, tile.view.substr(0, bytes - offset)));
  return {};
}

NamedTensors withAllInputs(const Package &package, NamedTensors given, const Sizes &sizes) {
  std::vector<int64_t> dimensions = largestBut(package, sizes);
  for (const Port &port : package.inputs)
    given.try_emplace(port.name, HostTensor{port.typeAt(dimensions)});
  return given;
}

Result<DeviceTensors> stageRandomInputs(Session &session, const NamedTensors &given, uint64_t seed,
                                        const Sizes &sizes) {
  const Package &package = session.package();
  NamedTensors inputs = withAllInputs(package, given, sizes);
  DeviceTensors tensors = RX_TRY(session.stage(inputs));
  std::mt19937_64 generator(seed);
  for (size_t index = 0; index < package.inputs.size(); ++index) {
    const Port &port = package.inputs[index];
    auto upload = [&](int64_t offset, std::string_view tile) {
      return session.device().upload(static_cast<char *>(tensors.inputs[index]) + offset, tile);
    };
    if (!given.contains(port.name))
      RX_TRY(fillRandomly(port, inputs.at(port.name).type.count(), generator, upload));
  }
  return tensors;
}

} // namespace rx
