#include "TrialSizes.h"

#include <algorithm>
#include <set>

namespace rx {

Result<Sizes> chosenSizes(const Package &package, const NamedTensors &given, Sizes at) {
  for (const Port &port : package.inputs)
    if (auto input = given.find(port.name); input != given.end()) {
      const std::vector<int64_t> &shape = input->second.type.shape;
      for (size_t axis = 0; axis < std::min(shape.size(), port.shape.size()); ++axis)
        if (std::optional<int64_t> index = port.shape[axis].asDimension())
          at.try_emplace(package.dimensions[*index].name, shape[axis]);
    }
  std::vector<Dimension> ranged;
  for (int64_t index : package.inputDimensions())
    ranged.push_back(package.dimensions[index]);
  for (const auto &[name, size] : at) {
    auto dimension = std::ranges::find(ranged, name, &Dimension::name);
    if (dimension == ranged.end())
      return fail("a size is given for '", name, "', but the dimensions that have a range are: ",
                  ranged.empty() ? "none" : listOf(ranged, &Dimension::name));
    RX_TRY(dimension->admit(size));
  }
  return at;
}

std::vector<int64_t> largestBut(const Package &package, const Sizes &sizes) {
  std::vector<int64_t> values;
  for (const Dimension &dimension : package.dimensions)
    values.push_back(sizes.contains(dimension.name) ? sizes.at(dimension.name) : dimension.max);
  return values;
}

Sizes withRoomInCaches(const Package &package, Sizes sizes, const Sizes &chosen) {
  for (const Port &input : package.inputs) {
    auto index = input.cache ? input.shape[input.cache->axis].asDimension() : std::nullopt;
    if (!index || chosen.contains(package.dimensions[*index].name))
      continue;
    const Dimension &length = package.dimensions[*index];
    std::vector<int64_t> values = largestBut(package, sizes);
    int64_t wanted = std::exchange(values[*index], length.min);
    int64_t least = package.outputs[input.cache->partner].shape[input.cache->axis].evaluate(values);
    sizes[length.name] = std::min(wanted, length.min + input.cache->capacity - least);
  }
  return sizes;
}

bool holds(const SizeRanges &ranges, const Sizes &sizes) {
  return std::ranges::all_of(sizes, [&](const auto &size) {
    const SizeRange &range = ranges.at(size.first);
    return size.second >= range.min && size.second <= range.max;
  });
}

std::vector<Sizes> sizesToCheck(std::span<const SizeRanges> buckets, const Sizes &chosen,
                                std::mt19937_64 &generator) {
  std::set<Sizes> all;
  for (const SizeRanges &bucket : buckets) {
    Sizes least = chosen, largest = chosen, random = chosen;
    for (const auto &[name, range] : bucket) {
      least.try_emplace(name, range.min);
      largest.try_emplace(name, range.max);
      random.try_emplace(name, std::uniform_int_distribution(range.min, range.max)(generator));
    }
    if (holds(bucket, chosen))
      all.insert({least, largest, random});
  }
  return {all.begin(), all.end()};
}

} // namespace rx
