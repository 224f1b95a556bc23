#include "rx/Runtime/Inputs.h"

#include <algorithm>

namespace rx {

std::string describeType(const Port &port, std::span<const Dimension> dimensions) {
  auto describeExtent = [&](const SizeExpr &extent) {
    if (std::optional<int64_t> index = extent.asDimension())
      return dimensions[*index].name;
    auto [min, max] = *extent.rangeOver(dimensions);
    return min == max ? toText(min) : toText(min, "..", max);
  };
  return toText(port.element.name(), '[', listOf(port.shape, describeExtent), ']');
}

static auto wrongType(const std::string &name, const HostType &given, const auto &expected) {
  return fail("input '", name, "' is ", given, ", but the model takes ", expected,
              "; convert the input, or compile the model for this shape");
}

static Result<> checkNames(const Package &package, const NamedTensors &inputs) {
  // An input's type is checked once the dimensions are known; a weight's is fixed.
  std::map<std::string_view, const HostType *> accepted;
  for (const Port &port : package.inputs)
    accepted[port.name] = nullptr;
  for (const PackageWeight &weight : package.weights)
    if (weight.replaceable)
      accepted[weight.name] = &weight.tensor.type;

  for (const auto &[name, tensor] : inputs) {
    auto found = accepted.find(name);
    if (found == accepted.end())
      return fail("the model has no input '", name, "'; its inputs are: ",
                  package.inputs.empty() ? "none" : listOf(package.inputs, &Port::name));
    if (found->second && *found->second != tensor.type)
      return wrongType(name, tensor.type, *found->second);
  }
  for (const Port &port : package.inputs)
    if (!inputs.contains(port.name))
      return fail("input '", port.name, "' (", describeType(port, package.dimensions),
                  ") is missing; give it as --input ", port.name, "=FILE.npy");
  return {};
}

Result<std::vector<int64_t>> checkInputs(const Package &package, const NamedTensors &inputs) {
  RX_TRY(checkNames(package, inputs));

  std::vector<int64_t> values;
  for (const Dimension &dimension : package.dimensions)
    values.push_back(dimension.min);
  for (const Port &port : package.inputs) {
    const std::vector<int64_t> &shape = inputs.at(port.name).type.shape;
    for (size_t axis = 0; axis < std::min(shape.size(), port.shape.size()); ++axis)
      if (std::optional<int64_t> index = port.shape[axis].asDimension()) {
        RX_TRY(package.dimensions[*index].admit(shape[axis]));
        values[*index] = shape[axis];
      }
  }
  for (const Port &port : package.inputs)
    if (const HostType &given = inputs.at(port.name).type; given != port.typeAt(values))
      return wrongType(port.name, given, port.typeAt(values));
  return values;
}

} // namespace rx
