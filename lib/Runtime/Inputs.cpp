#include "rx/Runtime/Inputs.h"

#include <algorithm>
#include <array>

namespace rx {

std::string describeSize(const SizeExpr &size, std::span<const Dimension> dimensions) {
  using Op = SizeExpr::Op;
  constexpr std::array kFunctions = {"floordiv", "ceildiv", "mod", "min", "max"};
  struct Operand {
    std::string text;
    bool isSum = false;

    std::string asFactor() const { return isSum ? '(' + text + ')' : text; }
  };
  std::vector<Operand> pending;
  for (auto [op, value] : size.terms) {
    if (op == Op::Constant || op == Op::Dimension) {
      pending.push_back({op == Op::Constant ? toText(value) : dimensions[value].name});
      continue;
    }
    Operand rhs = pending.back();
    pending.pop_back();
    Operand &lhs = pending.back();
    if (op == Op::Add)
      lhs = {lhs.text + (rhs.text.starts_with('-') ? " - " + rhs.text.substr(1) : " + " + rhs.text),
             true};
    else if (op == Op::Mul)
      lhs = {lhs.asFactor() + " * " + rhs.asFactor()};
    else
      lhs = {toText(kFunctions[static_cast<int>(op) - static_cast<int>(Op::FloorDiv)], '(',
                    lhs.text, ", ", rhs.text, ')')};
  }
  return pending.front().text;
}

std::string describeType(const Port &port, std::span<const Dimension> dimensions) {
  auto describeExtent = [&](const SizeExpr &extent) { return describeSize(extent, dimensions); };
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

Result<std::vector<int64_t>> dimensionsFor(const Package &package,
                                           std::span<const std::vector<int64_t>> shapes) {
  if (shapes.size() != package.inputs.size())
    return fail(shapes.size(), " shapes were given for ", package.inputs.size(), " inputs");
  std::vector<int64_t> values;
  for (const Dimension &dimension : package.dimensions)
    values.push_back(dimension.min);
  std::vector<const Port *> sources(values.size());
  for (size_t i = 0; i < shapes.size(); ++i) {
    const Port &port = package.inputs[i];
    if (shapes[i].size() != port.shape.size())
      return wrongType(port.name, {port.element, shapes[i]},
                       describeType(port, package.dimensions));
    for (size_t axis = 0; axis < port.shape.size(); ++axis) {
      std::optional<int64_t> index = port.shape[axis].asDimension();
      if (!index)
        continue;
      const Dimension &dimension = package.dimensions[*index];
      int64_t size = shapes[i][axis];
      if (Result<> admitted = dimension.admit(size); !admitted)
        return fail("input '", port.name, "': ", admitted.error());
      if (sources[*index] && values[*index] != size)
        return fail("dimension '", dimension.name, "' is ", values[*index], " in input '",
                    sources[*index]->name, "', but ", size, " in input '", port.name,
                    "'; give it one size");
      values[*index] = size;
      sources[*index] = &port;
    }
  }
  for (size_t i = 0; i < shapes.size(); ++i)
    if (const Port &port = package.inputs[i]; shapes[i] != port.typeAt(values).shape)
      return wrongType(port.name, {port.element, shapes[i]}, port.typeAt(values));
  return values;
}

Result<std::vector<int64_t>> checkInputs(const Package &package, const NamedTensors &inputs) {
  RX_TRY(checkNames(package, inputs));
  std::vector<std::vector<int64_t>> shapes;
  for (const Port &port : package.inputs) {
    const HostType &given = inputs.at(port.name).type;
    if (given.element != port.element)
      return wrongType(port.name, given, describeType(port, package.dimensions));
    shapes.push_back(given.shape);
  }
  return dimensionsFor(package, shapes);
}

} // namespace rx
