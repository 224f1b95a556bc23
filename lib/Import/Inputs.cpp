#include "Inputs.h"

#include "rx/Support/Result.h"

#include "llvm/ADT/SetVector.h"

#include <set>

namespace rx::import {
namespace {

class Binder {
public:
  Binder(MLIRContext *context, const ImportOptions &options)
      : context(context), options(options), sizes(options.dimensions) {}

  /// Learns the sizes that a value given for `input` implies.
  void observe(const onnx::ValueInfoProto &input) {
    const HostTensor *value = given(input.name());
    for (auto [axis, dimension] : llvm::enumerate(input.type().tensor_type().shape().dim())) {
      if (isFixed(dimension))
        continue;
      names.insert(nameOf(input, axis));
      if (value && axis < value->type.shape.size())
        sizes.try_emplace(nameOf(input, axis), value->type.shape[axis]);
    }
  }

  void requireAllBound() const {
    std::set<StringRef> unknown(options.dimensions.keys().begin(), options.dimensions.keys().end());
    SmallVector<std::string> unbound, flags;
    for (const std::string &name : names) {
      unknown.erase(name);
      if (!sizes.contains(name)) {
        unbound.push_back("'" + name + "'");
        flags.push_back("--dim " + name + "=N");
      }
    }
    require(unknown.empty(), "--dim names {0}, but the inputs' open dimensions are: {1}",
            llvm::join(unknown, ", "), names.empty() ? "none" : llvm::join(names, ", "));
    require(unbound.empty(), "unbound dimensions: {0}; give their sizes with {1}",
            llvm::join(unbound, ", "), llvm::join(flags, " "));
  }

  Input bind(const onnx::ValueInfoProto &declared, const onnx::TensorProto *initializer) const {
    require(initializer || declared.type().has_tensor_type(), "only tensors are supported");
    const onnx::TypeProto::Tensor &tensor = declared.type().tensor_type();
    const HostTensor *value = given(declared.name());
    Shape shape;
    if (initializer)
      shape.assign(initializer->dims().begin(), initializer->dims().end());
    else if (tensor.has_shape())
      for (auto [axis, dimension] : llvm::enumerate(tensor.shape().dim()))
        shape.push_back(isFixed(dimension) ? dimension.dim_value()
                                           : sizes.at(nameOf(declared, axis)));
    else if (value)
      shape.assign(ArrayRef(value->type.shape));
    else
      refuse("its rank is unknown; export the model with input shapes");
    requireShape(shape);

    DataType type = initializer ? initializer->data_type() : tensor.elem_type();
    Input input{declared.name(), type, RankedTensorType::get(shape, storedTypeOf(context, type)),
                options.constants.contains(declared.name()) ? value : nullptr, initializer};
    if (value)
      requireFits(*value, input);
    return input;
  }

private:
  static bool isFixed(const onnx::TensorShapeProto::Dimension &dimension) {
    return dimension.has_dim_value() && dimension.dim_value() >= 0;
  }

  static std::string nameOf(const onnx::ValueInfoProto &input, size_t axis) {
    const std::string &name =
        input.type().tensor_type().shape().dim(static_cast<int>(axis)).dim_param();
    return name.empty() ? llvm::formatv("{0}:{1}", input.name(), axis).str() : name;
  }

  static void requireFits(const HostTensor &value, const Input &input) {
    HostType type = hostTypeOf(input.dataType, input.type.getShape());
    require(value.type == type, "the value given is {0}; give one that is {1}", toText(value.type),
            toText(type));
    require(std::ssize(value.data.view) == type.bytes(),
            "the value given has {0} bytes, which do not fit its shape", value.data.view.size());
  }

  const HostTensor *given(const std::string &name) const {
    for (const auto *values : {&options.constants, &options.samples})
      if (auto found = values->find(name); found != values->end())
        return &found->second;
    return nullptr;
  }

  MLIRContext *context;
  const ImportOptions &options;
  llvm::StringMap<int64_t> sizes;
  llvm::SetVector<std::string, std::vector<std::string>, std::set<std::string>> names;
};

} // namespace

llvm::StringMap<const onnx::TensorProto *> initializersOf(const onnx::GraphProto &graph) {
  llvm::StringMap<const onnx::TensorProto *> initializers;
  for (const onnx::TensorProto &initializer : graph.initializer())
    require(initializers.try_emplace(initializer.name(), &initializer).second,
            "initializer '{0}' is defined twice", initializer.name());
  return initializers;
}

SmallVector<Input> bindInputs(MLIRContext *context, const onnx::ModelProto &model,
                              const ImportOptions &options) {
  llvm::StringMap<const onnx::TensorProto *> initializers = initializersOf(model.graph());
  Binder binder(context, options);
  for (const onnx::ValueInfoProto &input : model.graph().input())
    if (!initializers.contains(input.name()))
      binder.observe(input);
  binder.requireAllBound();

  SmallVector<Input> inputs;
  auto fixed = llvm::make_first_range(options.constants);
  std::set<StringRef> unknown(fixed.begin(), fixed.end());
  for (const onnx::ValueInfoProto &input : model.graph().input()) {
    const onnx::TensorProto *initializer = initializers.lookup(input.name());
    // Before IR version 4, every initializer had to be listed as an input.
    if (initializer && model.ir_version() < 4)
      continue;
    inputs.push_back(concerning("input '" + input.name() + "'",
                                [&] { return binder.bind(input, initializer); }));
    unknown.erase(input.name());
  }
  require(unknown.empty(), "--const names {0}, but the inputs are: {1}", llvm::join(unknown, ", "),
          llvm::join(llvm::map_range(inputs, [](const Input &input) { return input.name; }), ", "));
  return inputs;
}

} // namespace rx::import
